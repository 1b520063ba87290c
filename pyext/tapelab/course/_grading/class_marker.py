"""Marking many submissions at once, one on each core."""

import contextlib
import math
import os
import tempfile
from collections.abc import Generator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from pathlib import Path
from threading import Event

from tapelab.course._grading.marking import Marker
from tapelab.course._grading.outcome import Outcome, marks_of
from tapelab.course._grading.results import Result
from tapelab.course._grading.saved_results import SavedResults
from tapelab.course._grading.submissions.choosing import mark_one_of
from tapelab.course._grading.submissions.notebooks import Contents, Notebook
from tapelab.course._grading.submissions.students import Submission
from tapelab.course._homework import Homework

_COPY = "submission.ipynb"


class ClassMarker:
    def __init__(self, homework: Homework, marker: Marker, saved: SavedResults) -> None:
        self._homework, self._marker, self._saved = homework, marker, saved
        self._points = [task.points for task in marker.tasks]
        self._cancel = Event()

    def outcomes(
        self, submissions: Sequence[Submission], jobs: int
    ) -> Generator[Outcome, None, None]:
        """In the order in which they finish. Closing the generator stops the rest."""
        pool = ThreadPoolExecutor(jobs)
        try:
            for done in as_completed([pool.submit(self._outcome, one) for one in submissions]):
                yield done.result()
        finally:
            self._cancel.set()
            pool.shutdown(cancel_futures=True)

    def _outcome(self, submission: Submission) -> Outcome:
        notebook, result = mark_one_of(
            Contents(submission), self._homework, self._result, self._total
        )
        origins = [notebook.origin] if notebook else [origin for origin, _ in submission.files]
        return Outcome(
            submission.student,
            submission.name,
            submission.id,
            file=notebook.path if notebook else "",
            is_late=any(origin.is_late for origin in origins),
            result=result,
            points=self._points,
        )

    def _total(self, result: Result) -> float:
        return sum(marks_of(result, self._points))

    def _result(self, notebook: Notebook) -> Result:
        result = self._saved.get(notebook.content)
        if result is None:
            with tempfile.TemporaryDirectory() as folder:
                (file := Path(folder, _COPY)).write_bytes(notebook.content)
                result = self._marker.mark(file, self._cancel)
            if self._cancel.is_set():
                raise CancelledError  # it was cut short, through no fault of the student's
            self._saved.put(notebook.content, result)
        return Result(result.status, result.detail.replace(_COPY, notebook.path), result.exercises)


def usable_cores() -> int:
    """With more submissions at once than this, a sound one could run out of time."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with contextlib.suppress(OSError, ValueError):  # a container may have only a share of them
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores or 1, math.ceil(quota / period))
    return cores or 1
