"""Marking one submission: starting its process and the judge's, and reading the result."""

import json
import pickle
import shutil
import socket
import sys
import tempfile
import weakref
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from threading import Event

from nbformat import NotebookNode

from tapelab.common.bad_input import BadInput
from tapelab.course._files import is_a_solution, read
from tapelab.course._grading.results import Result
from tapelab.course._homework import Homework
from tapelab.course._marking.job import CodeCell, Job
from tapelab.course._marking.judge import SECONDS_TO_START
from tapelab.course._marking.workplaces import Workplace, workplaces
from tapelab.course._withholding import is_a_students_copy
from tapelab.sandbox.confined import Finished, run_confined, why_no_sandbox
from tapelab.sandbox.limits import Limits

LIMITS = Limits(memory=4 * 2**30, disk=2**30, processes=32, threads=512)

# A file in the working folder must not be taken for one of the modules that we start with.
_START = (
    "import sys; here = sys.path.pop(0); from tapelab.course._marking.{} import main; "
    "sys.path.insert(0, here); main()"
)


class Marker:
    """Several threads may call `mark` at once. No submission sees the `private` paths."""

    def __init__(
        self,
        homework: Homework,
        seed: int,
        seconds: float,
        data: Sequence[Path] = (),
        *,
        confined: bool = True,
        private: Sequence[Path] = (),
    ) -> None:
        _require_a_system_to_run_on(confined)
        self.tasks, self._confined = homework.tasks(), confined
        if is_a_students_copy(homework):
            raise BadInput(f"{homework.path} is the students' copy. Give your own.")
        self._job = Job(self.tasks, _code_cells(homework.notebook), [], seed, seconds)
        self._notebook = homework.notebook
        scratch = Path(tempfile.mkdtemp(prefix="tapelab-"))
        weakref.finalize(self, shutil.rmtree, scratch, ignore_errors=True)
        self._students, self._judges = workplaces(homework, data, private, scratch)

    def mark(self, file: Path, cancel: Event | None = None) -> Result:
        """Once `cancel` is set, it soon returns a result that means nothing."""
        try:
            notebook = read(file)
        except BadInput as error:
            return Result("not a notebook", str(error).replace(str(file), file.name))
        except OSError as error:
            return Result("not a notebook", f"{file.name}: {error.strerror}.")
        return self._mark(_code_cells(notebook), cancel or Event())

    def doubts(self) -> list[str]:
        """Where the teacher's own solutions, marked as a submission, do not get full marks."""
        cells = self._notebook.cells
        if not any(cell.cell_type == "code" and is_a_solution(cell) for cell in cells):
            return []
        result = self._mark([replace(cell, id="") for cell in self._job.teachers], Event())
        return [
            f"Your own solution to {task.name} is {one.status} here. {one.message}".strip()
            for task, one in zip(self.tasks, result.exercises, strict=False)
            if one.status not in ("correct", "unattempted")
        ]

    def _mark(self, cells: Sequence[CodeCell], cancel: Event) -> Result:
        job, is_judged = pickle.dumps(replace(self._job, students=cells)), Event()
        students_end, judges_end = socket.socketpair()
        with ThreadPoolExecutor(1) as beside:
            running = beside.submit(self._run, "notebook", self._students, students_end, is_judged)
            try:
                judge = self._run("judge", self._judges, judges_end, cancel, job)
            finally:
                is_judged.set()
        return Result("crashed") if cancel.is_set() else _result_of(judge, running.result())

    def _run(
        self, program: str, place: Workplace, end: socket.socket, cancel: Event, given: bytes = b""
    ) -> Finished:
        with end:  # closing it tells the other process that this one has ended
            return run_confined(
                [sys.executable, "-c", _START.format(program), str(end.fileno())],
                place.folder,
                view=place.view if self._confined else "no sandbox",
                given=given,
                descriptors=[end.fileno()],
                environment=place.environment,
                limits=replace(LIMITS, seconds=self._job.seconds + SECONDS_TO_START),
                cancel=cancel,
            )


def _require_a_system_to_run_on(confined: bool) -> None:
    if sys.platform == "win32":
        raise BadInput("Windows has no sandbox for the submissions. Grade in WSL 2, which has.")
    if confined and (reason := why_no_sandbox()):
        raise BadInput(
            f"Submissions are run only in a sandbox. {reason} If this is a container that holds "
            "nothing of yours and has no network, pass --no-sandbox."
        )


def _code_cells(notebook: NotebookNode) -> list[CodeCell]:
    def tags_of(cell: NotebookNode) -> list[str]:
        tags = cell.metadata.get("tags") if isinstance(cell.metadata, dict) else None
        return [*map(str, tags)] if isinstance(tags, list) else []

    code = (cell for cell in notebook.cells if cell.cell_type == "code")
    return [CodeCell(cell.source, str(cell.id), tags_of(cell)) for cell in code]


def _result_of(judge: Finished, notebook: Finished) -> Result:
    reports = judge.output.split(b"\n")[:-1]
    if not reports:  # none of the student's code has run
        errors = (notebook.errors or judge.errors or "nothing").splitlines()[-1]
        raise BadInput(f"The checks could not be started in a sandbox. It said: {errors}")
    result, stop = Result.from_json(json.loads(reports[-1])), notebook.stopped_by
    stop = judge.stopped_by if stop in (None, "cancelled") else stop
    if result.status != "crashed" or stop is None:
        return result
    if stop == "time":
        return replace(result, status="timed out")
    detail = f"It was stopped at the limit on {stop}. {result.detail}"
    return replace(result, status="over a limit", detail=detail)
