"""A fresh kernel that is run against the clock. What it prints is never read."""

import contextlib
import queue
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager

_SECONDS_TO_START = 120
_SECONDS_TO_STOP = 5
_SHARE_OF_A_CELL = 0.25  # so that one endless loop leaves time for the other exercises


class Stopped(Exception):
    """The kernel is of no more use. The message says why, as the CSV has it."""


class TimedKernel:
    def __init__(self, manager: KernelManager, client: Any, seconds: float) -> None:
        self._manager, self._client, self._seconds = manager, client, seconds
        self._deadline: float | None = None
        self.interrupts = 0

    def start_the_clock(self) -> None:
        self._deadline = time.monotonic() + self._seconds

    def run(self, code: str = "", expression: str = "None") -> dict[str, Any] | None:
        """The kernel's reply, or None if the code had to be interrupted."""
        now = time.monotonic()
        if self._deadline is None:
            until = now + _SECONDS_TO_START
        elif now > self._deadline:
            raise Stopped("timed out")
        else:
            until = min(self._deadline, now + _SHARE_OF_A_CELL * self._seconds)
        request = self._client.execute(
            code, user_expressions={"result": expression}, allow_stdin=False, stop_on_error=False
        )
        if (reply := self._reply(request, until)) is not None:
            return reply
        self.interrupts += 1
        self._manager.interrupt_kernel()
        if self._reply(request, time.monotonic() + _SECONDS_TO_STOP) is None:
            raise Stopped("timed out")
        return None

    def _reply(self, request: str, until: float) -> dict[str, Any] | None:
        while time.monotonic() < until:
            with contextlib.suppress(queue.Empty):
                message = self._client.get_shell_msg(timeout=0.2)
                if message["parent_header"].get("msg_id") == request:
                    return dict(message["content"])
            if not self._manager.is_alive():
                raise Stopped("crashed")
        return None


@contextlib.contextmanager
def fresh_kernel(folder: Path, seconds: float) -> Iterator[TimedKernel]:
    # With no folders to look in, "python3" is this Python, whatever else is installed.
    manager = KernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    manager.start_kernel(
        cwd=folder,
        extra_arguments=["--HistoryManager.enabled=False"],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    client = manager.client()
    try:
        client.start_channels(iopub=False, stdin=False, hb=False, control=False)
        yield TimedKernel(manager, client, seconds)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
