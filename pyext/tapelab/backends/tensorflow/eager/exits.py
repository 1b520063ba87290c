"""Hearing a tensor's numbers leave for numpy or Python.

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
from tapelab.backends.tensorflow.eager.listener import Listeners
from tapelab.backends.tensorflow.eager.steps import remember, settle
from tapelab.backends.tensorflow.hooks import Hooks, wrapped
from tapelab.backends.tensorflow.private import EagerTensor, Name, Variable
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


class ExitHooks:
    def __init__(self, threads: Listeners) -> None:
        self._threads = threads

    def add_hooks(self, hooks: Hooks) -> None:
        for owner in (private.TENSOR_CLASS, Variable):
            for name in _WAYS.keys() & dir(owner):
                hooks.around(Name(owner, name), functools.partial(self._leave, _WAYS[name]))
        hooks.around(Name(Variable, "__repr__"), self._unheard)
        hooks.replace(Name(private.TENSOR_CLASS, "__array_wrap__"), property(self._array_wrap))
        hooks.replace(
            Name(private.TENSOR_CLASS, "__array_function__"),
            lambda *args: self._array_function(*args),
        )
        converters = {name: self._converter(name) for name in ("array", "asarray")}
        hooks.reclass(np, type("module", (ModuleType,), converters))

    def _leave(
        self, how: Exit, original: Callable[..., Any], operand: Any, *args: Any, **kwargs: Any
    ) -> Any:
        __tracebackhide__ = True
        listener = self._threads.listener
        if not listener.is_on:
            return original(operand, *args, **kwargs)
        if how != "numpy" or not _is_bookkeeping():
            self._note([operand], how)
        return self._unheard(original, operand, *args, **kwargs)

    def _unheard(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """A variable is read on its way out, but that is no step of the computation."""
        __tracebackhide__ = True
        with self._threads.listener.muted():
            return original(*args, **kwargs)

    def _array_wrap(self, tensor: Any) -> None:
        if self._threads.listener.is_on and not _is_bookkeeping():
            self._note([tensor], "numpy")
        raise AttributeError("__array_wrap__")

    def _array_function(
        self, tensor: Any, function: Any, kinds: Any, args: Any, kwargs: Any
    ) -> Any:
        __tracebackhide__ = True
        if not all(issubclass(kind, (np.ndarray, EagerTensor)) for kind in kinds):
            return NotImplemented  # another library's array has the say, as it would have had
        if self._threads.listener.is_on and function not in _FORM_ONLY and not _is_bookkeeping():
            self._note([*_tensors_in([args, kwargs], 3)], "numpy")
        return self._unheard(function._implementation, *args, **kwargs)

    def _converter(self, name: str) -> property:
        ours = wrapped(getattr(np, name), self._convert)

        def get(module: ModuleType) -> Any:
            caller: Any = sys._getframe().f_back
            real = vars(module)[name]
            is_wanted = is_users(caller.f_code.co_filename) or _module_of(caller).startswith(
                "tapelab.engine"
            )
            return ours if is_wanted and real is vars(ours)["__wrapped__"] else real

        return property(get, lambda module, value: vars(module).update({name: value}))

    def _convert(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        if self._threads.listener.is_on:
            self._note([*_tensors_in(args[:1], 3)], "numpy")
        return original(*args, **kwargs)

    def _note(self, leaving: list[Any], how: Exit) -> None:
        listener = self._threads.listener
        with listener.guarded(), listener.muted():
            for operand in filter(operands.is_eager, leaving):
                settle(listener, [operand], ())
                for observer in listener.observers:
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
