"""Putting back what a user's gradient function changed in TensorFlow."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from tapelab.backends.tensorflow import private
from tapelab.backends.tensorflow.eager.listener import Listeners
from tapelab.backends.tensorflow.hooks import Hooks
from tapelab.backends.tensorflow.private import Name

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
def undone(threads: Listeners) -> Iterator[None]:
    """Afterwards variables are as they were, and so is the source of seeds for random ops."""
    listener, hooks = threads.listener, Hooks()
    before: list[tuple[Any, Any]] = []

    def change(original: Callable[..., Any], variable: Any, *args: Any, **kwargs: Any) -> Any:
        if threads.listener is listener:
            with listener.muted():
                before.append((variable, private.read(variable)))
        return original(variable, *args, **kwargs)

    for name in _CHANGES:
        hooks.around(Name(private.MAKE_VARIABLE.owner, name), change)
    with private.seeds_set_aside():
        try:
            hooks.hold(listener)
            yield
        finally:
            hooks.release(listener)
            with listener.muted():
                for variable, value in reversed(before):
                    variable.assign(value)
