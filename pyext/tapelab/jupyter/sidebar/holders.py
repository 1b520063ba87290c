"""What keeps alive a tape that the user has no name for."""

import gc
import sys
import traceback

from tapelab.backends.registry import backends
from tapelab.common.frames import TOP_LEVEL
from tapelab.jupyter.sidebar.user_names import UserNames
from tapelab.render.tensor_json import Json
from tapelab.source.call_stacks import is_users

_BY_AN_ERROR = "The traceback of the last error holds it, for `%debug`, until the next error."
_BY_AN_OBJECT = "Something of yours holds it, such as a closure or an object's private attribute."
_BY_A_LIBRARY = "None of your names leads to it. A library or an earlier error holds it."


class Holders:
    def __init__(self, names: UserNames) -> None:
        self._names = names
        self._survivors: set[int] = set()  # of a collection

    def of(self, tapes: set[int], mid_cell: bool) -> dict[int, Json]:
        """By id, what to add to each one's row. In mid-cell it is a running function's."""
        if mid_cell or not tapes:
            return {}
        rows = _in_the_last_error()
        reachable = self._names.reachable()[0] if tapes - rows.keys() else {}
        rows |= {key: {"heldBy": _BY_AN_OBJECT} for key in tapes & reachable.keys()}
        lost = tapes - rows.keys()
        if lost - self._survivors:  # an earlier error's frames are a cycle, and would linger
            gc.collect()
        self._survivors = lost
        return rows | {key: {"heldBy": _BY_A_LIBRARY} for key in lost}


def _in_the_last_error() -> dict[int, Json]:
    rows: dict[int, Json] = {}
    for frame, _ in traceback.walk_tb(getattr(sys, "last_traceback", None)):
        code = frame.f_code
        for name, value in frame.f_locals.items() if not code.co_name.startswith(TOP_LEVEL) else ():
            if (key := _id_of(value)) is not None:
                called = (
                    {"name": f"({name} in {code.co_name})"} if is_users(code.co_filename) else {}
                )
                rows.setdefault(key, called | {"heldBy": _BY_AN_ERROR})
    return rows


def _id_of(thing: object) -> int | None:
    try:
        return backends.id_of(thing)
    except AttributeError:  # an interrupt can leave a tensor half made
        return None
