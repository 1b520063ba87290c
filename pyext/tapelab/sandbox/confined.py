"""Running a command in the system's sandbox, within limits on what it uses."""

import contextlib
import functools
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from types import ModuleType
from typing import IO, Literal

from tapelab.common.debugger import undebugged_children
from tapelab.sandbox import linux, macos
from tapelab.sandbox.launch import NoSandbox, in_a_copy
from tapelab.sandbox.limits import Limits, Meter, Resource, with_system_limits
from tapelab.sandbox.view import View

_MOST_OUTPUT, _MOST_ERRORS = 32 * 2**20, 4096  # bytes
_SECONDS_BETWEEN_LOOKS = 0.1
_MECHANISMS = {"linux": linux, "darwin": macos}

Stop = Literal["time", "cancelled"] | Resource


@dataclass(frozen=True)
class Finished:
    status: int
    output: bytes
    errors: str  # the end of what it wrote to standard error
    stopped_by: Stop | None = None


@functools.cache
def why_no_sandbox() -> str | None:
    """None if there is one. Otherwise the reason, and how to get one."""
    try:
        finished = run_confined([sys.executable, "-S", "-c", ""], Path(__file__).parent)
    except NoSandbox as missing:
        return str(missing)
    return _mechanism().explain(finished.errors) if finished.status else None


def run_confined(
    command: Sequence[str],
    folder: Path,
    *,
    view: View | Literal["all", "no sandbox"] = "all",
    given: bytes = b"",
    descriptors: Sequence[int] = (),
    environment: Mapping[str, str] | None = None,
    limits: Limits | None = None,
    cancel: Event | None = None,
) -> Finished:
    """It starts in `folder` and reads `given`. When this returns, none of its processes is left.

    With a `View` it sees only that, and a copy of the folder. With "no sandbox" it has such a
    copy and the limits, and nothing else holds it back.
    """
    limits = limits or Limits()
    with contextlib.ExitStack() as stack:
        name = tempfile.TemporaryDirectory(prefix="tapelab-", ignore_cleanup_errors=True)
        scratch = Path(stack.enter_context(name)).resolve()
        if view == "no sandbox":
            launch = in_a_copy(folder, scratch)
        elif view == "all":
            launch = _mechanism().launch(folder.resolve(), scratch, stack)
        else:
            launch = _mechanism().launch_with_view(folder, view, limits.disk, scratch, stack)
        stdin, stdout, stderr = (stack.enter_context(tempfile.TemporaryFile()) for _ in range(3))
        stdin.write(given)
        stdin.seek(0)
        meter = Meter(limits, scratch, [stdin, stdout, stderr], launch.mounts)
        with undebugged_children():
            process = subprocess.Popen(
                [*launch.prefix, *with_system_limits(limits, launch.has_own_users), *command],
                cwd=launch.folder,
                env={**(os.environ if environment is None else environment), **launch.environment},
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                pass_fds=[*launch.descriptors, *descriptors],
                start_new_session=True,  # it has no terminal, and can be killed as a group
            )
        with _killed_afterwards(process):
            stopped_by = _wait(process, limits.seconds, meter, cancel or Event())
        stdout.seek(0)
        return Finished(process.returncode, stdout.read(_MOST_OUTPUT), _end_of(stderr), stopped_by)


def _mechanism() -> ModuleType:
    if sys.platform not in _MECHANISMS:
        raise NoSandbox(
            "This system has no sandbox that tapelab can use. Linux has, also in WSL 2."
        )
    return _MECHANISMS[sys.platform]


def _wait(
    process: subprocess.Popen[bytes], seconds: float, meter: Meter, cancel: Event
) -> Stop | None:
    deadline = time.monotonic() + seconds
    while process.poll() is None:
        if cancel.wait(_SECONDS_BETWEEN_LOOKS):
            return "cancelled"
        if time.monotonic() > deadline:
            return "time"
        if resource := meter.exceeded(process.pid):
            return resource
    return None


@contextlib.contextmanager
def _killed_afterwards(process: subprocess.Popen[bytes]) -> Iterator[None]:
    try:
        yield
    finally:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _end_of(file: IO[bytes]) -> str:
    file.seek(max(0, file.seek(0, os.SEEK_END) - _MOST_ERRORS))
    return file.read().decode(errors="replace").strip()
