"""Observing a tensor's numbers leave for numpy or Python.

numpy takes them through the buffer protocol, which Python cannot hook. But a ufunc first looks
for `__array_wrap__` and most other functions for `__array_function__`, and `np.array` and
`np.asarray` can be met where the user's code looks them up.
"""

import functools
import sys
from collections.abc import Callable, Iterator
from types import FrameType, ModuleType
from typing import Any

import numpy as np

from tapelab.backends.tensorflow import operands, private
from tapelab.backends.tensorflow.eager.records import note_constants, remember
from tapelab.backends.tensorflow.hooks import Hooks, wrapped
from tapelab.backends.tensorflow.private import EagerTensor, Name, Variable
from tapelab.backends.tensorflow.thread_state import thread
from tapelab.common.events import Exit
from tapelab.source.call_stacks import is_users

_WAYS: dict[str, Exit] = {
    "numpy": "numpy",
    "__array__": "numpy",
    "__float__": "float",
    "__int__": "int",
    "__bool__": "bool",
    "__index__": "index",
}
_FORM_ONLY = {np.shape, np.ndim, np.size, np.result_type}


def add_hooks(hooks: Hooks) -> None:
    for owner in (private.TENSOR_CLASS, Variable):
        for name in _WAYS.keys() & dir(owner):
            hooks.around(Name(owner, name), functools.partial(_leave, _WAYS[name]))
    hooks.around(Name(Variable, "__repr__"), _unobserved)
    hooks.replace(Name(private.TENSOR_CLASS, "__array_wrap__"), property(_array_wrap))
    hooks.replace(
        Name(private.TENSOR_CLASS, "__array_function__"),
        lambda *args: _array_function(*args),
    )
    converters = {name: _converter(name) for name in ("array", "asarray")}
    hooks.reclass(np, type("module", (ModuleType,), converters))


def _leave(how: Exit, original: Callable[..., Any], operand: Any, *args: Any, **kwargs: Any) -> Any:
    __tracebackhide__ = True
    if not thread.is_on:
        return original(operand, *args, **kwargs)
    if how != "numpy" or not _is_bookkeeping():
        _note([operand], how)
    return _unobserved(original, operand, *args, **kwargs)


def _unobserved(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """A variable is read on its way out, but that is no part of the computation."""
    __tracebackhide__ = True
    with thread.muted():
        return original(*args, **kwargs)


def _array_wrap(tensor: Any) -> None:
    if thread.is_on and not _is_bookkeeping():
        _note([tensor], "numpy")
    raise AttributeError("__array_wrap__")


def _array_function(tensor: Any, function: Any, kinds: Any, args: Any, kwargs: Any) -> Any:
    __tracebackhide__ = True
    if not all(issubclass(kind, (np.ndarray, EagerTensor)) for kind in kinds):
        return NotImplemented  # another library's array has the say, as it would have had
    if thread.is_on and function not in _FORM_ONLY and not _is_bookkeeping():
        _note([*_tensors_in([args, kwargs], 3)], "numpy")
    return _unobserved(function._implementation, *args, **kwargs)


def _converter(name: str) -> property:
    ours = wrapped(getattr(np, name), _convert)

    def get(module: ModuleType) -> Any:
        caller: Any = sys._getframe().f_back
        real = vars(module)[name]
        is_wanted = is_users(caller.f_code.co_filename) or _module_of(caller).startswith(
            "tapelab.engine"
        )
        return ours if is_wanted and real is vars(ours)["__wrapped__"] else real

    return property(get, lambda module, value: vars(module).update({name: value}))


def _convert(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    __tracebackhide__ = True
    if thread.is_on:
        _note([*_tensors_in(args[:1], 3)], "numpy")
    return original(*args, **kwargs)


def _note(leaving: list[Any], how: Exit) -> None:
    with thread.guarded():
        for operand in filter(operands.is_eager, leaving):
            note_constants([operand], ())
            for observer in thread.observers:
                observer.escaped(
                    remember(operand) if isinstance(operand, Variable) else operand, how
                )


def _tensors_in(given: Any, depth: int) -> Iterator[Any]:
    if isinstance(given, (EagerTensor, Variable, private.KerasVariable)):
        yield operands.unwrapped(given)
    elif depth and type(given) in (list, tuple, dict):
        items = list(given.values()) if type(given) is dict else given
        if items and not isinstance(items[0], (int, float)):  # so a long list of numbers is cheap
            for item in items:
                yield from _tensors_in(item, depth - 1)


def _is_bookkeeping() -> bool:
    """Whether it is TensorFlow that wants the numbers, to check an axis or a shape."""
    frame: Any = sys._getframe()
    while frame is not None and _module_of(frame).startswith(
        ("tapelab.backends", "numpy", "functools")
    ):
        frame = frame.f_back
    return frame is not None and _module_of(frame).startswith("tensorflow.")


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))
