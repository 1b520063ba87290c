"""Marking one submission: its cells run in order, and each check after its own cell."""

import ast
import json
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event

from nbformat import NotebookNode

from tapelab.common.bad_input import BadInput
from tapelab.course._checking.verdict import Verdict
from tapelab.course._files import read, write_new
from tapelab.course._grading.kernel import Stopped, TimedKernel, fresh_kernel
from tapelab.course._grading.results import ExerciseResult, Result, Status
from tapelab.course._homework import Homework, calls_in, tree_of

_RUNNER, _OUTCOME = "_tapelab_runner", "_tapelab_outcome"


@dataclass
class _Progress:
    status: Status = "marked"
    detail: str = ""
    verdicts: dict[int, Verdict] = field(default_factory=dict)  # by the task's position


class Marker:
    """Several threads may call `mark` at once."""

    def __init__(
        self,
        homework: Homework,
        seed: int,
        seconds: float,
        data: Sequence[Path] = (),
        *,
        confined: bool = True,
    ) -> None:
        self.homework, self.seed, self.seconds, self.data = homework, seed, seconds, data
        self.tasks = homework.tasks()

    def mark(self, file: Path, cancel: Event | None = None) -> Result:
        try:
            notebook = read(file)
        except BadInput as error:
            return Result("not a notebook", str(error).replace(str(file), file.name))
        except OSError as error:
            return Result("not a notebook", f"{file.name}: {error.strerror}.")
        result = _Progress()
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
            self._copy_files_to(folder := Path(name))
            with fresh_kernel(folder, self.seconds) as kernel:
                self._load_checks(kernel)
                try:
                    self._run(notebook, kernel, result)
                except Stopped as stopped:
                    result.status = "crashed" if str(stopped) == "crashed" else "timed out"
                    result.detail = "The exercises after that point have no marks."
        exercises = [
            ExerciseResult("not reached")
            if v is None
            else ExerciseResult(v.status, float(bool(v)), v.message)
            for v in map(result.verdicts.get, range(len(self.tasks)))
        ]
        return Result(result.status, result.detail, exercises)

    def _copy_files_to(self, folder: Path) -> None:
        for path in self.data:
            (shutil.copytree if path.is_dir() else shutil.copy)(path, folder / path.resolve().name)
        write_new(self.homework.companions(folder))

    def _load_checks(self, kernel: TimedKernel) -> None:
        checks = [(task.module, task.name) for task in self.tasks]
        reply = kernel.run(
            f"from tapelab.course._grading.check_runner import CheckRunner as {_RUNNER}\n"
            f"{_RUNNER} = {_RUNNER}({checks}, {self.seed})"
        )
        if reply is None or reply["status"] != "ok":
            reason = reply["evalue"] if reply else "it took too long"
            raise BadInput(f"A kernel could not import the checks: {reason}. Do they need --data?")
        kernel.start_the_clock()

    def _run(self, notebook: NotebookNode, kernel: TimedKernel, result: _Progress) -> None:
        for code, calls in self._plan(notebook):
            if code:
                kernel.run(code)
            for index, answers in calls.items():
                if not result.verdicts.get(index):  # a later, worse try takes no marks away
                    result.verdicts[index] = _run_check(kernel, index, answers)
        if kernel.interrupts:
            result.status = "timed out"
            result.detail = "Something ran too long and was interrupted. The rest was marked."

    def _plan(self, notebook: NotebookNode) -> Iterator[tuple[str, dict[int, list[ast.expr]]]]:
        """Each cell's code, and the checks that follow it. One that no cell calls comes last."""
        uncalled = {index: task.answers for index, task in enumerate(self.tasks)}
        for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
            tree, lines, calls = tree_of(cell), cell.source.split("\n"), {}
            for call in calls_in(tree):
                for index, task in enumerate(self.tasks):
                    if task.is_called_by(call):
                        calls[index] = call.args[len(task.call.args) - len(task.answers) :]
                        uncalled.pop(index, None)
                        # Left in, an endless answer would use its time up twice.
                        if call is getattr(tree.body[-1], "value", None) and not call.col_offset:
                            lines = lines[: call.lineno - 1]
            yield "\n".join(lines), calls
        yield "", uncalled


def _run_check(kernel: TimedKernel, index: int, answers: list[ast.expr]) -> Verdict:
    listed = ", ".join(map(ast.unparse, answers))
    # As a cell of its own, since the kernel cannot be interrupted in an expression.
    reply = kernel.run(f"{_OUTCOME} = {_RUNNER}({index}, lambda: [{listed}])", _OUTCOME)
    if reply is None:
        return Verdict("wrong", "It was still running when its time was up.")
    outcome = reply.get("user_expressions", {}).get("result", reply)
    try:
        status, message = json.loads(ast.literal_eval(outcome["data"]["text/plain"]))
    except (KeyError, ValueError, SyntaxError, TypeError):
        return Verdict("wrong", f"Trying it raised {outcome.get('ename')}: {outcome.get('evalue')}")
    return Verdict(status, message)
