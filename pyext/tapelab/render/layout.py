"""Running Graphviz, always outside this process and always against the clock.

Inside a kernel it would hold the GIL, ignore interrupts and print font warnings.
"""

import atexit
import base64
import contextlib
import json
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

SECONDS = 10.0
_JOBS_PER_CHILD = 300  # Graphviz does not give all its memory back
_CHILD = [sys.executable, "-P", str(Path(__file__).with_name("layout_child.py"))]
_INSTALL = (
    "The graph needs Graphviz: run `pip install pygraphviz`, or install `dot` from graphviz.org."
)


class LayoutError(RuntimeError):
    """There is no picture. The message says why, in one line."""


class _Child:
    """pygraphviz in a process that stays, since starting takes longer than most layouts."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[str] | None = None
        self._jobs = 0
        self._lock = threading.Lock()
        self.has_graphviz = True

    def draw(self, dot: str, form: str) -> bytes | None:
        request, started = json.dumps([dot, form]), time.monotonic()
        with self._lock:
            reply = self._ask(request)
            if reply is None and time.monotonic() - started < SECONDS:
                reply = self._ask(request)  # someone killed the child: once more, with a new one
        if reply is None:
            raise _gave_up()
        self.has_graphviz = "drawn" in reply
        return base64.b64decode(reply["drawn"]) if self.has_graphviz else None

    def _ask(self, request: str) -> dict[str, str] | None:
        if self._process is None or self._jobs >= _JOBS_PER_CHILD:
            self.stop()
            self._process, self._jobs = _start(), 0
        self._jobs += 1
        reply = None
        try:
            reply = _exchange(self._process, request)
        finally:  # after an interrupt too: its answer must not meet the next question
            if reply is None or "drawn" not in reply:
                self.stop()
        return reply

    def stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            process.kill()
            with contextlib.suppress(OSError):
                process.communicate()


def _start() -> subprocess.Popen[str]:
    pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
    # In a session of its own, the kernel's interrupts do not reach it.
    return subprocess.Popen(
        _CHILD, stdin=pipe, stdout=pipe, stderr=nowhere, text=True, start_new_session=True
    )


def _exchange(process: subprocess.Popen[str], request: str) -> dict[str, str] | None:
    assert process.stdin is not None and process.stdout is not None
    timer = threading.Timer(SECONDS, process.kill)
    timer.start()
    try:
        with contextlib.suppress(OSError):  # it has quit, and its last words say why
            print(request, file=process.stdin, flush=True)
        line = process.stdout.readline()
    finally:
        timer.cancel()
    return json.loads(line) if line.endswith("\n") else None


def _gave_up() -> LayoutError:
    return LayoutError(
        f"Graphviz failed on this graph, or did not finish within {SECONDS:g} seconds."
    )


_child = _Child()
atexit.register(_child.stop)


def draw(dot: str, form: str) -> bytes:
    """Graphviz's output in a format such as svg, png or json0."""
    try:
        return _draw(dot, form)
    except OSError as error:
        raise LayoutError(f"Graphviz could not be started: {error}") from None


def _draw(dot: str, form: str) -> bytes:
    if _child.has_graphviz and (drawn := _child.draw(dot, form)) is not None:
        return drawn
    program = shutil.which("dot")
    if program is None:
        raise LayoutError(_INSTALL)
    try:
        command = [program, f"-T{form}"]
        return subprocess.run(
            command, input=dot.encode(), capture_output=True, timeout=SECONDS, check=True
        ).stdout
    except subprocess.SubprocessError:
        raise _gave_up() from None
