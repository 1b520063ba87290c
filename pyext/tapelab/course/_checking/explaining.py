"""The finding that explains a wrong answer."""

import inspect
import traceback
from collections.abc import Mapping, Sequence
from itertools import dropwhile, takewhile
from types import FrameType
from typing import Any

from tapelab.recording.recorder import Options, Recorder
from tapelab.source.program import Program
from tapelab.trace.faults import Faults


class Explainer:
    """It records from when it is made until `stop`."""

    def __init__(self, top: FrameType | None) -> None:
        self._recorder = Recorder(Options(), top=top)
        self._recorder.run.start()

    def stop(self, error: Exception | None) -> None:
        self._recorder.run.stop(error)

    def finding(self, answers: Sequence[Any], file: str, names: Mapping[str, Any]) -> str:
        """The first problem whose cause lies in `file`, the student's own code."""
        if not file:
            return ""
        program = Program(lambda name: "another cell")
        main = program.set_main(file)
        results = self._recorder.results(program, main, {**_modules_of(answers), **names}, Faults())
        for finding in results.report.findings:
            context = finding.evidence.context
            was_asked = context is None or context.call.by_code
            site = finding.evidence.site or (context and context.site)
            is_theirs = bool(context and context.site and context.site.file is main)
            # A tensor that the check made is still the student's to watch.
            is_theirs_to_mend = (site and site.file is main) or (
                is_theirs and finding.kind == "not-watched"
            )
            if was_asked and finding.severity == "problem" and is_theirs_to_mend:
                # A gradient that the check asked for would mean nothing to the student by name.
                worded = finding.worded(with_symptom=is_theirs).detached()
                return f"{worded.message} {worded.fix}"
        return ""


def names_in_the_check(error: Exception) -> dict[str, Any]:
    """The check's local names serve for the tensors that it made."""

    def is_ours(frame: FrameType) -> bool:
        return frame.f_globals.get("__package__") == __package__

    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    checks = takewhile(
        lambda frame: frame.f_code.co_name != "expect",
        dropwhile(lambda frame: is_ours(frame) or frame.f_code.co_name == "__exit__", frames),
    )
    return {name: value for frame in checks for name, value in frame.f_locals.items()}


def _modules_of(answers: Sequence[Any]) -> dict[str, Any]:
    """What the student has imported, for a fix that offers code."""
    scopes = [getattr(inspect.unwrap(a), "__globals__", {}) for a in answers if callable(a)]
    return {name: x for scope in scopes for name, x in scope.items() if inspect.ismodule(x)}
