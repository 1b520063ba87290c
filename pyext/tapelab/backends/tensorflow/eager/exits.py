"""Observing a tensor's numbers leave for numpy or Python."""

import functools
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from tapelab.backends.tensorflow import operands, private
from tapelab.backends.tensorflow.eager.records import note_constants, remember
from tapelab.backends.tensorflow.hooks import Hooks
from tapelab.backends.tensorflow.patching.buffer_slot import BufferSlot
from tapelab.backends.tensorflow.private import EagerTensor, Name, Variable
from tapelab.backends.tensorflow.thread_state import thread
from tapelab.common.events import Exit

_WAYS: dict[str, Exit] = {
    "numpy": "numpy",
    "__array__": "numpy",
    "__float__": "float",
    "__int__": "int",
    "__bool__": "bool",
    "__index__": "index",
}
# These functions of numpy's convert a tensor only to learn its shape and type.
_FORM_ONLY = {"shape", "ndim", "size", "zeros_like", "ones_like", "full_like"}
_FOR_LOGS = "pythonify_logs"  # which `fit` calls at every step


def add_hooks(hooks: Hooks) -> None:
    for owner in (private.TENSOR_CLASS, Variable):
        for name in _WAYS.keys() & dir(owner):
            hooks.around(Name(owner, name), functools.partial(_leave, _WAYS[name]))
    hooks.around(Name(Variable, "__repr__"), _unobserved)
    # numpy takes a tensor's numbers through the buffer protocol, however it was imported.
    hooks.add(BufferSlot(EagerTensor, functools.partial(_note, how="numpy")))


def _leave(how: Exit, original: Callable[..., Any], operand: Any) -> Any:
    __tracebackhide__ = True
    _note(operand, how)
    return _unobserved(original, operand)


def _unobserved(original: Callable[..., Any], operand: Any) -> Any:
    """A variable is read on its way out, but that is no part of the computation."""
    __tracebackhide__ = True
    if not thread.is_on:
        return original(operand)
    with thread.muted():
        return original(operand)


def _note(operand: Any, how: Exit) -> None:
    if not thread.is_on or (how == "numpy" and _is_bookkeeping()):
        return
    if type(operand) is EagerTensor and operands.note_on(operand).is_of_an_iterator:
        return
    with thread.guarded():
        if operands.is_eager(operand):
            note_constants([operand], ())
            known = remember(operand) if isinstance(operand, Variable) else operand
            for observer in thread.observers:
                observer.escaped(known, how)


def _is_bookkeeping() -> bool:
    """Whether the numbers are wanted only for their shape, by TensorFlow to check an axis, or by
    Keras for its logs."""
    frame: Any = sys._getframe()
    while frame is not None and _module_of(frame).startswith(
        ("tapelab.backends", "numpy", "functools")
    ):
        if frame.f_code.co_name in _FORM_ONLY:
            return True
        frame = frame.f_back
    if frame is None or frame.f_back is None:
        return False
    return _module_of(frame).startswith("tensorflow.") or frame.f_back.f_code.co_name == _FOR_LOGS


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))
