"""An object that forwards to one in the other process.

A stand-in is equal only to itself and has no order, so that a student's object can never be the
one that compares an answer with the right one.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from tapelab.course._marking.link import engines

_BINARY = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul")
ARITHMETIC = frozenset(f"__{side}{name}__" for name in _BINARY for side in ("", "r"))
SPECIAL_METHODS = ARITHMETIC | {
    "__call__", "__neg__", "__abs__", "__float__", "__int__", "__len__", "__iter__", "__next__",
    "__getitem__", "__enter__", "__exit__", "__instancecheck__",
}  # fmt: skip

Forward = Callable[..., Any]


class StandIn:
    """`_forward` is given the stand-in, the name of a special method, and its arguments."""

    __slots__ = ("__weakref__", "_forward")
    _forward: Forward

    def __init__(self, forward: Forward) -> None:
        object.__setattr__(self, "_forward", forward)

    def __getattr__(self, name: str) -> Any:
        if name in ("__name__", "__qualname__"):
            return type(self).__name__
        if name.startswith("__") or name == "_forward":
            raise AttributeError(name)
        return self._forward(self, "__getattr__", (name,), {})

    def __setattr__(self, name: str, value: Any) -> None:
        self._forward(self, "__setattr__", (name, value), {})

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"


def is_a_stand_in(x: object) -> bool:
    return issubclass(type(x), StandIn)


def description(thing: object) -> list[Any]:
    """Its type's name, its special methods, and the nearest class of an engine above it."""
    kinds = type(thing).__mro__
    special = sorted(SPECIAL_METHODS.intersection(name for kind in kinds for name in vars(kind)))
    return [kinds[0].__name__, special, next(filter(None, map(engines.public_name, kinds)), None)]


def stand_in(forward: Forward, name: str, special: Sequence[str], base: Any) -> StandIn:
    kind = None
    if base:
        tf = engines.named(base[0], may_import=False)
        kind = engines.look_up(tf, base[1], base[2])
        # To pass for a tensor would be to be trusted with a comparison.
        if not (isinstance(kind, type) and (base[1] or kind in (tf.GradientTape, tf.Module))):
            kind = None
    return _class_of(name[:80], SPECIAL_METHODS.intersection(special), kind)(forward)


@functools.lru_cache(maxsize=256)
def _class_of(name: str, special: frozenset[str], kind: type | None) -> type[StandIn]:
    members: dict[str, Any] = {"__slots__": (), **{one: _forwarding(one) for one in special}}
    if "__exit__" in special:
        members["__exit__"] = _exit
    if kind is not None:
        members["__class__"] = property(lambda self: kind)  # which `isinstance` believes
    return type(name, (StandIn,), members)


def _forwarding(name: str) -> Forward:
    return lambda self, /, *arguments, **keywords: self._forward(self, name, arguments, keywords)


def _exit(self: StandIn, *error: object) -> None:
    """It returns nothing, or a student's `with` block could swallow a check's failure."""
    self._forward(self, "__exit__", (None, None, None), {})
