"""The judge's process. It holds the checks and the seed, and runs none of the student's code."""

import ast
import contextlib
import importlib
import json
import os
import pickle
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import IO, Any

from tapelab.course._checking.answers import is_a_blank, reason
from tapelab.course._checking.exercise import Exercise, without_clues
from tapelab.course._checking.inputs import inputs_of, unseen_inputs
from tapelab.course._checking.trial import BadShares
from tapelab.course._grading.results import ExerciseResult, Result, Status
from tapelab.course._marking.job import Job
from tapelab.course._marking.judges_link import JudgesLink, RemoteTrial
from tapelab.course._marking.link import engines
from tapelab.course._marking.link.channel import Channel, LinkLost
from tapelab.course._marking.link.errors import TimeUp
from tapelab.course._marking.plan import Attempt, Plan

SECONDS_TO_START = 120
_SECONDS_TO_STOP = 5
_SECONDS_WORTH_REPEATING = 2
_SHARE_OF_A_CELL = 0.25  # so that one endless loop leaves time for the other exercises
_MOST_CHARACTERS = 10_000
_TOO_LONG = ExerciseResult("timed out", message="It was still running when its time was up.")
_CUT_SHORT = "The exercises after that point have no marks."


class _OutOfTime(LinkLost):
    pass


class Judge:
    """After every change it writes the Result so far, which stands if this process is stopped."""

    def __init__(
        self, job: Job, exercises: Sequence[Exercise], link: JudgesLink, reports: IO[str]
    ) -> None:
        self._job, self._exercises, self._link, self._reports = job, exercises, link, reports
        self._results = [ExerciseResult("not reached")] * len(job.tasks)
        self._was_interrupted = False

    def mark(self) -> None:
        self._link.command("run", SECONDS_TO_START, "")
        self._deadline = time.monotonic() + self._job.seconds
        self._report("crashed", _CUT_SHORT)
        try:
            with self._timed():
                self._plan = Plan(self._job)
                cells = self._plan.cells_to_run()
            self._begin_with_what_is_missing()
            for cell in cells:
                error = "" if cell.syntax_error else self._run(cell.source)
                for attempt in (x for x in self._plan.attempts if x.after is cell):
                    self._consider(attempt, error)
                    self._report("crashed", _CUT_SHORT)
        except LinkLost as lost:
            self._report("timed out" if isinstance(lost, _OutOfTime) else "crashed", _CUT_SHORT)
        else:
            self._conclude()

    def _begin_with_what_is_missing(self) -> None:
        attempted = {attempt.task for attempt in self._plan.attempts}
        for index, task in enumerate(self._job.tasks):
            if index not in attempted:
                names = ", ".join(f"`{ast.unparse(answer)}`" for answer in task.answers)
                said = f"The notebook does not define {names}."
                self._results[index] = ExerciseResult("unattempted", message=said)

    def _conclude(self) -> None:
        broken = [cell for cell in self._plan.cells if cell.syntax_error and not cell.is_unchanged]
        if self._plan.seems_unrelated and not any(one.share for one in self._results):
            self._results = []
            self._report("another assignment", "It has none of this assignment's exercises.")
        elif self._was_interrupted:
            said = "Something ran too long and was interrupted. The rest was marked."
            self._report("timed out", said)
        elif broken and any(one.status != "correct" for one in self._results):
            start = broken[0].source.strip().splitlines()[0][:60]
            said = f"The cell that begins `{start}` could not run. {broken[0].syntax_error}"
            self._report("syntax error", f"{said} The rest was marked.")
        else:
            self._report("marked")

    def _run(self, source: str) -> str:
        """What the cell raised, if anything."""
        try:
            with self._timed() as seconds:
                self._link.command("run", seconds, source)
        except TimeUp:
            self._was_interrupted = True
            return _TOO_LONG.message
        except Exception as error:
            return "" if is_a_blank(error) else f"Its cell raised {type(error).__name__}: {error}"
        return ""

    def _consider(self, attempt: Attempt, cell_error: str) -> None:
        before = self._results[attempt.task]
        is_first = before.status in ("not reached", "unattempted")
        if not (is_first or attempt.is_certain):
            return
        if attempt.after.syntax_error:  # it ran nothing, so an earlier answer stands
            said = f"SyntaxError. {attempt.after.syntax_error}"
            result = None if before.share else ExerciseResult("syntax error", message=said)
        else:
            result = self._try(attempt, cell_error, is_first)
        if result and (is_first or result.status != "unattempted"):
            self._results[attempt.task] = replace(result, code=attempt.code[:_MOST_CHARACTERS])

    def _try(self, attempt: Attempt, cell_error: str, is_first: bool) -> ExerciseResult | None:
        """None if the name no longer holds an answer at all."""
        began = time.monotonic()
        try:
            with self._timed() as seconds:
                trial, answers = self._trial(attempt, seconds, records=False)
        except TimeUp:
            self._was_interrupted = True
            return replace(_TOO_LONG, failing_input=self._link.last_call)
        is_code = any(map(callable, answers))
        if not (is_first or is_code) and self._plan.is_defined_as(attempt.task, ast.FunctionDef):
            return None
        exercise, error = self._exercises[attempt.task], trial.error
        if error is not None and not answers:
            return _without_an_answer(exercise, trial, cell_error)
        reasons = []
        if error is not None and not is_a_blank(error):
            reasons = [without_clues(error)]
            if all(map(callable, answers)):
                line = getattr(error, "students_line", None)
                is_quick = time.monotonic() - began < _SECONDS_WORTH_REPEATING
                reasons = [reason(error, line), self._finding(attempt) if is_quick else ""]
        verdict = exercise.verdict(trial, *reasons)
        assert verdict.status != "unchecked"
        shown = "" if verdict.status == "unattempted" else trial.failing_input[:_MOST_CHARACTERS]
        message = verdict.message[:_MOST_CHARACTERS]
        return ExerciseResult(verdict.status, verdict.share, message, failing_input=shown)

    def _trial(self, attempt: Attempt, seconds: float, records: bool) -> tuple[RemoteTrial, Any]:
        exercise, link = self._exercises[attempt.task], self._link
        trial, answers = RemoteTrial(link), ()
        names = [*map(ast.unparse, attempt.answers)]
        has_classes = self._plan.is_defined_as(attempt.task, ast.ClassDef)
        with unseen_inputs(self._job.seed), inputs_of(exercise.check.__name__), trial.running():
            answers = tuple(link.command("answers", seconds, names, exercise.tape, records))
            link.name_answers(answers, names, has_classes)
            try:
                with engines.functions_run_eagerly(link.holds_stand_ins):
                    exercise.check(*answers)
            except BadShares as error:  # an answer may have caused it, so the class goes on
                trial.earned, trial.error = 0, error
        return trial, answers

    def _finding(self, attempt: Attempt) -> str:
        """The check runs once more, while the student's process records. Only words come of it."""
        if not self._link.is_self_contained:  # a finding about half of a recording could be false
            return ""
        with contextlib.suppress(TimeUp), self._timed() as seconds:
            self._trial(attempt, seconds, records=True)
        with contextlib.suppress(TimeUp, Exception), self._timed() as seconds:
            finding = self._link.command("finding", seconds)
            return finding if type(finding) is str else ""
        return ""

    @contextlib.contextmanager
    def _timed(self) -> Iterator[float]:
        """The student's process is asked to stop after so many seconds, and given up soon after."""
        seconds = min(self._deadline - time.monotonic(), _SHARE_OF_A_CELL * self._job.seconds)
        if seconds <= 0:
            raise _OutOfTime
        signal.setitimer(signal.ITIMER_REAL, seconds + _SECONDS_TO_STOP)
        try:
            yield seconds
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)

    def _report(self, status: Status, detail: str = "") -> None:
        text = json.dumps(Result(status, detail, self._results).to_json(), ensure_ascii=False)
        print(text, file=self._reports, flush=True)


def _without_an_answer(exercise: Exercise, trial: RemoteTrial, cell_error: str) -> ExerciseResult:
    """The check never began, since the answer is `...` or could not be had."""
    assert trial.error is not None
    if cell_error == _TOO_LONG.message:
        return _TOO_LONG
    if cell_error and not is_a_blank(trial.error):
        return ExerciseResult("wrong", message=cell_error)
    if isinstance(trial.error, NameError):
        return ExerciseResult("unattempted", message=f"The notebook has no answer: {trial.error}.")
    verdict = exercise.verdict(trial, reason(trial.error, None))
    return ExerciseResult("unattempted" if is_a_blank(trial.error) else "wrong", 0, verdict.message)


def _give_up(*arguments: object) -> None:
    raise _OutOfTime


def main() -> None:
    # A check may print, and a student's text may hold what UTF-8 cannot.
    reports = os.fdopen(os.dup(1), "w", encoding="utf-8", errors="replace")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    signal.signal(signal.SIGALRM, _give_up)
    link = JudgesLink(Channel(int(sys.argv.pop())))
    job: Job = pickle.load(sys.stdin.buffer)
    checkers = [getattr(importlib.import_module(task.module), task.name) for task in job.tasks]
    Judge(job, [checker.exercise for checker in checkers], link, reports).mark()
    os._exit(0)  # TensorFlow takes a second to shut down
