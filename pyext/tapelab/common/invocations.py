"""Telling one call from the next, though both come from the same line of a loop."""

from collections.abc import Callable
from types import FrameType
from typing import Any


class Invocation:
    """One call of a function. It is known by its identity.

    The frame itself would do, but holding one keeps its tensors and tapes alive. So this is left
    in `f_trace`, the one field of a frame that takes an object. A debugger may call that field.
    """

    __slots__ = ()

    def __call__(self, frame: FrameType, event: str, argument: Any) -> None:
        pass


class _Debugged(Invocation):
    """It passes each event on to the debugger hook that it replaced."""

    def __init__(self, hook: Callable[..., Any]) -> None:
        self._hook = hook

    def __call__(self, frame: FrameType, event: str, argument: Any) -> None:
        self._hook = self._hook(frame, event, argument) or self._hook


def invocation_of(frame: FrameType) -> Invocation:
    hook = frame.f_trace
    if hook is None:
        frame.f_trace = hook = Invocation()
    elif not isinstance(hook, Invocation):
        frame.f_trace = hook = _Debugged(hook)
    return hook
