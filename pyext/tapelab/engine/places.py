"""Where in the program something happened, in a form that is cheap to take."""

import sys
from types import CodeType, FrameType

from tapelab.engine.state import thread, within

# Innermost first: a frame's code and bytecode offset, or the label of a within().
Place = tuple[tuple[CodeType, int] | str, ...]

_DEEPEST = 64
_WITHIN = within.__code__


def here(top: FrameType | None = None) -> Place:
    """The call stack of our caller's caller, up to `top` or to top-level code."""
    state = thread.state
    if state.place is not None:
        return state.place
    place: list[tuple[CodeType, int] | str] = []
    scopes = len(state.scopes)
    frame: FrameType | None = sys._getframe(2)
    while frame is not None and len(place) < _DEEPEST:
        code = frame.f_code
        if code is _WITHIN and scopes:
            scopes -= 1
            place.append(state.scopes[scopes])
        else:
            place.append((code, frame.f_lasti))
        if frame is top or code.co_name == "<module>":
            break
        frame = frame.f_back
    return tuple(place)
