"""Messages of JSON over a socket."""

import json
import socket
from typing import Any

MOST_BYTES = 64 * 2**20


class LinkLost(BaseException):
    """The other process is of no more use. No `except Exception` in a check may hide that."""


class Channel:
    def __init__(self, descriptor: int) -> None:
        self._socket = socket.socket(fileno=descriptor)
        self._socket.set_inheritable(False)
        self._lines = self._socket.makefile("rb")

    def send(self, message: dict[str, Any]) -> None:
        line = f"{json.dumps(message)}\n".encode()
        if len(line) > MOST_BYTES:
            raise ValueError(f"More than {MOST_BYTES // 2**20} MB cannot be handed over.")
        try:
            self._socket.sendall(line)
        except OSError:
            raise LinkLost from None

    def receive(self) -> dict[str, Any]:
        try:
            message = json.loads(self._lines.readline(MOST_BYTES))
        except (OSError, ValueError, RecursionError):
            raise LinkLost from None
        if not isinstance(message, dict):
            raise LinkLost
        return message
