"""Running Graphviz: outside this process and with a time limit, wherever there are processes.

Inside a kernel it would hold the GIL, ignore interrupts and print font warnings.
"""

import atexit
import base64
import contextlib
import functools
import json
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from tapelab.common.debugger import undebugged_children
from tapelab.render.graphviz import wasm_layout

SECONDS = 10.0
_JOBS_PER_CHILD = 300  # Graphviz does not give all its memory back
_CHILD = [sys.executable, "-P", str(Path(__file__).with_name("layout_child.py"))]
# On Windows a child would open a console of its own, or share the kernel's and its Ctrl-C.
_NO_WINDOW = getattr(subprocess, "CREATE_NO_WINDOW", 0)
_INSTALL = (
    "The graph needs Graphviz: run `pip install pygraphviz`, or install `dot` from graphviz.org."
)


class LayoutError(RuntimeError):
    """There is no picture. The message says why, in one line."""


Job = tuple[str, str]  # DOT text, and the format wanted


class _Child:
    """pygraphviz in a process that stays, since starting takes longer than most layouts."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[str] | None = None
        self._jobs = 0
        self._lock = threading.Lock()
        self.has_graphviz = True

    def draw(self, jobs: Sequence[Job], meanwhile: Callable[[], object]) -> list[bytes]:
        """As many of the first as it got done."""
        started = time.monotonic()
        with self._lock:
            drawn = self._ask(jobs, meanwhile)
            if not drawn and self.has_graphviz and time.monotonic() - started < SECONDS:
                drawn = self._ask(jobs, meanwhile)  # someone killed the child: try a new one
        return drawn

    def _ask(self, jobs: Sequence[Job], meanwhile: Callable[[], object]) -> list[bytes]:
        if self._process is None or self._jobs >= _JOBS_PER_CHILD:
            self.stop()
            self._process, self._jobs = _start(), 0
        self._jobs += len(jobs)
        drawn: list[bytes] = []
        try:
            replies = _exchange(self._process, jobs, meanwhile)
            self.has_graphviz = all("drawn" in reply for reply in replies)
            drawn = [base64.b64decode(reply["drawn"]) for reply in replies if "drawn" in reply]
        finally:  # after an interrupt too: or its answer would be read as the next job's
            if len(drawn) < len(jobs):
                self.stop()
        return drawn

    def stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            process.kill()
            with contextlib.suppress(OSError):
                process.communicate()


def _start() -> subprocess.Popen[str]:
    pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
    # In a session of its own, the kernel's interrupts do not reach it.
    with undebugged_children():
        return subprocess.Popen(
            _CHILD,
            stdin=pipe,
            stdout=pipe,
            stderr=nowhere,
            text=True,
            start_new_session=True,
            creationflags=_NO_WINDOW,
        )


def _exchange(
    process: subprocess.Popen[str], jobs: Sequence[Job], meanwhile: Callable[[], object]
) -> list[dict[str, str]]:
    assert process.stdin is not None and process.stdout is not None
    timer = threading.Timer(SECONDS, process.kill)
    timer.start()
    try:
        with contextlib.suppress(OSError):  # it has quit, and its last output says why
            print(json.dumps(jobs), file=process.stdin, flush=True)
        meanwhile()
        lines = [process.stdout.readline() for _ in jobs]
    finally:
        timer.cancel()
    return [json.loads(line) for line in lines if line.endswith("\n")]


_child = _Child()
atexit.register(_child.stop)


def draw(dot: str, form: str) -> bytes:
    """Graphviz's output in a format such as svg, png or json0."""
    drawn, problem = draw_all([(dot, form)])
    if problem:
        raise LayoutError(problem)
    return drawn[dot, form]


def draw_all(
    jobs: Sequence[Job], meanwhile: Callable[[], object] = lambda: None
) -> tuple[dict[Job, bytes], str]:
    """What was drawn, and why the rest was not. `meanwhile` runs once, while Graphviz works."""
    drawn: list[bytes] = []
    meanwhile = functools.cache(meanwhile)
    problem = f"Graphviz failed on this graph, or did not finish within {SECONDS:g} seconds."
    try:
        if sys.platform == "emscripten":
            drawn.extend(wasm_layout.draw(*job) for job in jobs)
        elif jobs and _child.has_graphviz:
            drawn = _child.draw(jobs, meanwhile)
        if not _child.has_graphviz:
            drawn.extend(_by_the_system(job) for job in jobs)
    except (LayoutError, wasm_layout.Refused) as error:
        problem = str(error)
    except OSError as error:
        problem = f"Graphviz could not be started: {error}"
    except subprocess.SubprocessError:
        pass
    meanwhile()
    return dict(zip(jobs, drawn, strict=False)), problem * (len(drawn) < len(jobs))


def _by_the_system(job: Job) -> bytes:
    program, (dot, form) = shutil.which("dot"), job
    if program is None:
        raise LayoutError(_INSTALL)
    command = [program, f"-T{form}"]
    return subprocess.run(
        command,
        input=dot.encode(),
        capture_output=True,
        timeout=SECONDS,
        check=True,
        creationflags=_NO_WINDOW,
    ).stdout
