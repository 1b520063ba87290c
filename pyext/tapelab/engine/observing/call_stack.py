"""Where in the program something happened, in a form that is cheap to take."""

import os
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, TypeVar

from tapelab.common import invocations
from tapelab.common.frames import TOP_LEVEL, CallStack, Frame
from tapelab.engine.state import thread

T = TypeVar("T")
_DEEPEST = 64
_OURS = os.path.dirname(os.path.dirname(invocations.__file__)) + os.sep


def within(label: str, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    """Call a function. The inspector draws its operations in a box with this label."""
    state = thread.state
    outer = state.scopes
    try:
        state.scopes = (*outer, label)
        return function(*args, **kwargs)
    finally:
        state.scopes = outer


_WITHIN = within.__code__


def here(top: FrameType | None = None, skip: int = 0) -> CallStack:
    """Our caller's stack, up to `top` or to top-level code. Readers ignore the library's frames.

    A frame is slow to look at, so a caller may `skip` those that it knows to be ours.
    """
    state = thread.state
    if state.call_stack is not None:
        return state.call_stack
    frames: list[Frame | str] = []
    scopes = len(state.scopes)
    callee = sys._getframe(skip)
    while (frame := callee.f_back) is not None and len(frames) < _DEEPEST:
        code = frame.f_code
        if code is _WITHIN and scopes:
            scopes -= 1
            frames.append(state.scopes[scopes])
        elif code.co_filename.startswith(_OURS):
            frames.append((code, frame.f_lasti))
        else:
            frames.append((code, frame.f_lasti, invocations.invocation_of(callee)))
        if frame is top or code.co_name.startswith(TOP_LEVEL):
            break
        callee = frame
    return tuple(frames)
