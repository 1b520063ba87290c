"""Starting one fresh run of a program in the sandbox."""

import os
import pickle
import sys
from dataclasses import dataclass, field
from threading import Event

from tapelab.fixes.outcome import Outcome
from tapelab.fixes.program import Job
from tapelab.sandbox.confined import Finished, run_confined
from tapelab.sandbox.limits import Limits

# The import path comes first, since tapelab itself may be found only through it.
_START = (
    "import sys; sys.path[:] = filter(None, sys.path); "  # the user may have a pickle.py
    "import pickle; sys.path[:] = pickle.load(sys.stdin.buffer); "
    "from tapelab.fixes.child.main import main; main()"
)
_SETTINGS = {"PYTHONHASHSEED": "0", "MPLBACKEND": "agg", "TF_CPP_MIN_LOG_LEVEL": "3"}
_SECONDS_BESIDE_TRAINING = 240


class Cancelled(Exception):
    pass


@dataclass(frozen=True)
class Start:
    """What a run takes from this process, as it was when this was made."""

    import_path: list[str] = field(default_factory=lambda: list(sys.path))
    environment: dict[str, str] = field(default_factory=lambda: dict(os.environ))


def run_job(job: Job, start: Start, cancel: Event) -> Outcome:
    """Each run has a sandbox of its own, so that none sees the files that another wrote."""
    limits = Limits(_SECONDS_BESIDE_TRAINING + job.most_seconds, _half_of_the_memory())
    finished = run_confined(
        [sys.executable, "-c", _START],
        job.program.folder,
        given=pickle.dumps(start.import_path) + pickle.dumps(job),
        environment=start.environment | _SETTINGS,
        limits=limits,
        cancel=cancel,
    )
    if cancel.is_set():
        raise Cancelled
    try:
        return Outcome.loads(finished.output)
    except (ValueError, LookupError, TypeError):
        return Outcome(failure=_what_happened(finished, limits))


def _half_of_the_memory() -> int:
    """But at least 4 GB, since TensorFlow reserves far more than it uses."""
    return max(4 * 2**30, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2)


def _what_happened(finished: Finished, limits: Limits) -> str:
    if finished.stopped_by == "time":
        return f"The run was stopped after {limits.seconds:.0f} s."
    if finished.stopped_by in ("memory", "processes", "disk"):
        return f"The run was stopped, as it passed the limit on {finished.stopped_by}."
    last_words = f" It last wrote: {finished.errors.splitlines()[-1]}" if finished.errors else ""
    return f"The run ended with status {finished.status} before it could be measured.{last_words}"
