"""The comm that takes a running cell's progress to the lab extension."""

from collections.abc import Callable
from functools import partial
from typing import Any

from IPython.core.interactiveshell import InteractiveShell

from tapelab.jupyter.front_ends import cell_id, may_have_lab_extension, unannounced_comm
from tapelab.jupyter.lite import for_the_browser
from tapelab.render.tensor_json import Json

TARGET = "tapelab.progress"
VERSION = 1


def sender(shell: InteractiveShell) -> Callable[[Json], None] | None:
    """For the cell that is starting. None if nobody could draw what it sends."""
    if not (hasattr(shell, "kernel") and may_have_lab_extension(shell)):
        return None
    return partial(_send, shell.kernel, cell_id(shell))


def _send(kernel: Any, cell: str | None, progress: Json) -> None:
    comm = unannounced_comm(kernel, TARGET)
    comm.send({TARGET: for_the_browser({"version": VERSION, "cell": cell, **progress})})
    comm._closed = True  # a comm that was never announced sends no closing message
