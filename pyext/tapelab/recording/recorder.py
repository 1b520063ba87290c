"""Making a recording. `record()`, `%%tape` and the exercises all give their options here."""

import math
import sys
import time
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import FrameType, TracebackType
from typing import Any

from tapelab.backends.backend import CellOptions
from tapelab.backends.registry import analysing
from tapelab.backends.run import Run
from tapelab.experiments.step.allowance import Progress, TimeLimit
from tapelab.recording.recording import Recording
from tapelab.recording.results import LiveResults
from tapelab.report import Report
from tapelab.rules.registry import kinds_named
from tapelab.source.program import File, Program
from tapelab.trace.faults import Faults
from tapelab.trace.training.requests import StepRequest, step_requests
from tapelab.trace.values import Value

VIEWS = ("training", "graph", "gradients", "persistence", "flow")


@dataclass
class Options:
    """What is chosen before the code runs. An unknown kind in `ignore` raises ValueError."""

    check: bool = False
    ignore: Iterable[str] = ()
    view: str | None = None  # the tab that opens. None leaves that to the run
    persistent: bool = False
    experiments: float | None = None  # the seconds that they may take
    practice: bool = False  # the output hides the gradients, and asks for them
    has_tape: bool = True  # code that opens no tape is recorded on one of ours
    before_step: Callable[[], None] | None = None
    progress: Progress | None = None  # of the experiments
    examine: Sequence[StepRequest] = ()

    def __post_init__(self) -> None:
        self.ignore = kinds_named([self.ignore] if isinstance(self.ignore, str) else self.ignore)
        if self.experiments is not None and not 0 <= self.experiments < math.inf:
            raise ValueError(f"experiments is a number of seconds, and not {self.experiments}.")


class Recorder:
    """Start and stop its `run`, and then ask for the results.

    Call stacks end at the frame `top`. `bind_tape` is given the tape of a cell that names it.
    """

    def __init__(
        self,
        options: Options,
        top: FrameType | None = None,
        bind_tape: Callable[[Any], None] | None = None,
    ) -> None:
        self._options, self._began = options, time.perf_counter()
        cell = CellOptions(
            options.persistent,
            bind_tape is not None,
            top,
            options.has_tape,
            options.before_step,
            options.examine,
        )
        self.run = Run(cell, bind_tape)

    @analysing()
    def results(
        self,
        program: Program,
        main: File,
        namespace: Mapping[str, Any],
        faults: Faults,
        *,
        target: Value | None = None,
        default_target: Value | None = None,
        sources: list[Value] | None = None,
    ) -> LiveResults:
        """`default_target` is only for code with no tape of its own. `target` is for any code."""
        check, ignore = self._options.check, frozenset(self._options.ignore)
        seconds = time.perf_counter() - self._began
        time_limit = TimeLimit(self._options.experiments, seconds, self._options.progress)
        captured = self.run.finish(
            program,
            main,
            namespace,
            faults,
            target=target or default_target,
            sources=sources,
            whole=check,
        )
        report = Report(
            captured.trace,
            captured.replayer,
            faults,
            target=target,
            sources=sources,
            check=check,
            ignore=ignore,
            time_limit=time_limit,
            requests=self._options.examine,
        )
        results = LiveResults(captured, report, self._options.view, self._options.practice)
        weakref.finalize(results, _release, weakref.ref(report))
        return results


def _release(reference: weakref.ref[Report]) -> None:
    """A report ends with its results. Its parts refer back to it, so its arrays would otherwise
    stay until Python next collects, and the collector counts objects and not bytes."""
    if (report := reference()) is not None:
        vars(report).clear()


class RecordedBlock:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._open: list[tuple[FrameType, Recorder, Recording]] = []

    def __enter__(self) -> Recording:
        frame, recording = sys._getframe(1), Recording()
        recorder = Recorder(self._options, top=frame)
        self._open.append((frame, recorder, recording))
        recorder.run.start()
        return recording

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.close(error)

    def close(self, error: BaseException | None) -> Recording:
        frame, recorder, recording = self._open.pop()
        recorder.run.stop(error)
        program, faults = Program(), Faults()
        main = program.set_main(frame.f_code.co_filename)
        with faults.contained("the whole recording"):
            namespace = {**frame.f_globals, **frame.f_locals}
            recording.results = recorder.results(program, main, namespace, faults)
        return recording


def record(
    *,
    check: bool = False,
    ignore: str | Iterable[str] = (),
    experiments: float | None = None,
    examine: int | str | Iterable[int | str] = (),
    practice: bool = False,
) -> RecordedBlock:
    """Record a `with` block as `%%tape` records a cell.

    `check` adds finite differences. Findings of the kinds in `ignore` are left out.
    `experiments` is how many seconds those on a model that learns badly may take; 0 for none.
    `examine` names training steps to keep in full, counted from 1: 120, or "3:17" for epoch 3,
    batch 17. With `practice`, it shows no gradient or finding, and asks for the backward pass.
    """
    steps = step_requests(examine)
    return RecordedBlock(
        Options(check, ignore, experiments=experiments, practice=practice, examine=steps)
    )
