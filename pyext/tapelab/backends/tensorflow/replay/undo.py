"""Putting back what an extra call of a user's function changed in TensorFlow."""

import contextlib
from collections.abc import Callable, Iterator
from threading import get_ident
from typing import Any

import tensorflow as tf

from tapelab.backends.tensorflow import private
from tapelab.backends.tensorflow.hooks import Hooks
from tapelab.backends.tensorflow.private import Name
from tapelab.backends.tensorflow.thread_state import thread

_CHANGES = (
    "assign",
    "assign_add",
    "assign_sub",
    "scatter_add",
    "scatter_sub",
    "scatter_update",
    "scatter_nd_add",
    "scatter_nd_sub",
    "scatter_nd_update",
)


@contextlib.contextmanager
def undone() -> Iterator[None]:
    """Afterwards variables are as they were, and so is the source of seeds for random ops."""
    hooks, owner = Hooks(), get_ident()
    before: list[tuple[Any, Any]] = []

    def change(original: Callable[..., Any], variable: Any, *args: Any, **kwargs: Any) -> Any:
        if get_ident() == owner and private.is_eager():
            with thread.muted():
                before.append((variable, private.read(variable)))
        return original(variable, *args, **kwargs)

    for name in _CHANGES:
        hooks.around(Name(private.MAKE_VARIABLE.owner, name), change)
    with private.seeds_set_aside():
        try:
            hooks.hold(owner)
            yield
        finally:
            hooks.release(owner)
            with thread.muted(), tf.init_scope():
                for variable, value in reversed(before):
                    variable.assign(value)
