"""The comm on which the kernel tells every front end what has changed."""

from collections.abc import Callable
from typing import Any

from tapelab.jupyter.front_ends import unannounced_comm
from tapelab.jupyter.lite import for_the_browser
from tapelab.jupyter.sidebar.summary import Overview
from tapelab.render.tensor_json import Json

TARGET = "tapelab.watch"
WAKE_TARGET = "tapelab.wake"  # a panel that opens during a cell says so there, from a subshell
VERSION = 1


class Channel:
    """One comm serves all tabs and reloads, which find it with a comm_info_request.

    It is never announced, because a front end without the lab extension would close it
    for everyone. Nor does it wait for a front end to subscribe, because during "Run All"
    that message would be handled only after the last cell.
    """

    def __init__(self, kernel: Any, on_message: Callable[[Json], None]) -> None:
        self._comm = unannounced_comm(kernel, TARGET)
        self._kernel, self._manager = kernel, kernel.comm_manager
        # on_msg would fire IPython's post_execute, as though a cell had ended.
        self._comm.handle_msg = on_message
        # ipykernel would route a request to the subshell of our last update, which may be gone.
        self._comm._reply_subshell_for = None
        self._manager.register_comm(self._comm)
        self._sent: Overview | None = None

    def send(self, summary: Overview) -> None:
        before = self._sent
        if summary == before:
            return
        known = before.rows if before else {}
        self._post(
            loaded=True,
            whole=before is None,
            rows=[row for key, row in summary.rows.items() if known.get(key) is not row],
            gone=[key for key in known if key not in summary.rows],
            tapes=summary.tapes,
            notices=summary.notices,
        )
        self._sent = summary

    def start_over(self) -> None:
        """The next update will be whole."""
        self._sent = None

    def say_busy(self, request: Json) -> None:
        status = {"execution_state": "busy"}
        self._kernel.session.send(self._kernel.iopub_socket, "status", status, parent=request)

    def close(self) -> None:
        self._post(loaded=False)
        self._manager.comms.pop(self._comm.comm_id, None)
        self._comm._closed = True  # a comm that was never announced sends no closing message

    def _post(self, **update: object) -> None:
        self._comm.send({TARGET: for_the_browser({"version": VERSION, **update})})
