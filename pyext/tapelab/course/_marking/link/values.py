"""Values as JSON. Anything but a number or a string is a list that begins with its kind."""

import functools
from collections import namedtuple
from collections.abc import Callable
from typing import Any

import numpy as np

from tapelab.course._marking.link import engines
from tapelab.course._marking.link.stand_ins import (
    Forward,
    description,
    is_a_stand_in,
    stand_in,
)
from tapelab.course._marking.link.tensors import SharedTensors, array_as_json, array_from_json

_CONSTANTS = {"...": ..., "not implemented": NotImplemented}
_COLLECTIONS = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}
_MUTABLE = (list, set, dict, np.ndarray)


class Shared:
    """All that the two processes have told each other of during one check."""

    def __init__(self, is_students: bool, forward: Forward) -> None:
        self.is_students, self._forward = is_students, forward
        self.tensors = SharedTensors(is_students)
        self.own: dict[int, Any] = {}  # the objects for which the other process has a stand-in
        self.own_numbers: dict[int, int] = {}  # by id
        self._stand_ins: dict[int, Any] = {}
        self.their_numbers: dict[int, int] = {}  # by the id of the stand-in

    def offer(self, thing: object) -> int:
        number = self.own_numbers.setdefault(id(thing), len(self.own))
        self.own[number] = thing
        return number

    def stand_in_for(self, number: int, *described: Any) -> Any:
        if number not in self._stand_ins:
            self._stand_ins[number] = made = stand_in(self._forward, *described)
            self.their_numbers[id(made)] = number
        return self._stand_ins[number]


class _Coder:
    """For one message. It lists the tensors in it, and the parts that can be changed in place."""

    def __init__(self, shared: Shared) -> None:
        self._shared = shared
        self.tensors: list[int] = []
        self.mutable: list[Any] = []


class Writer(_Coder):
    def write(self, value: Any) -> Any:
        if is_a_stand_in(value):
            if id(value) not in self._shared.their_numbers:
                raise ReferenceError("This object belongs to a check that has ended.")
            return ["yours", self._shared.their_numbers[id(value)]]
        written = self._write(engines.bare(value))
        if isinstance(value, _MUTABLE):
            self.mutable.append(value)
        return written

    def _write(self, value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            kind = "array" if isinstance(value, np.ndarray) else "scalar"
            return [kind, *array_as_json(np.asarray(value))]
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if engines.owner_of(value):
            self.tensors.append(self._shared.tensors.number_of(value))
            return ["tensor", self.tensors[-1]]
        if parts := _parts_of(value):
            return [parts[0], *map(self.write, parts[1])]
        if self._shared.is_students and hasattr(type(value), "__array__"):
            return self._write(np.asarray(value))
        if not self._shared.is_students and (settings := engines.settings_if_unused(value)):
            return ["new tape", *settings]
        if not self._shared.is_students and (name := engines.public_name(value)):
            return ["public", *name]
        return ["mine", self._shared.offer(value), *description(value)]


def _parts_of(value: Any) -> tuple[str, Any] | None:
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return "named tuple", (type(value).__name__, tuple(value._fields), *value)
    if isinstance(value, dict):
        return "dict", value.items()
    if isinstance(value, range | slice):
        return type(value).__name__, (value.start, value.stop, value.step)
    if isinstance(value, complex):
        return "complex", (value.real, value.imag)
    if isinstance(value, bytes):
        return "bytes", [value.hex()]
    for tf in engines.loaded():
        if isinstance(value, tf.TensorShape):
            return "shape", (tf.__name__, None if value.rank is None else tuple(value))
        if isinstance(value, tf.DType):
            return "dtype", (tf.__name__, value.name)
    return next(
        ((name, value) for name, kind in _COLLECTIONS.items() if isinstance(value, kind)), None
    ) or next(((name, ()) for name, constant in _CONSTANTS.items() if value is constant), None)


class Reader(_Coder):
    """It raises some Exception for whatever a Writer would not have written."""

    def read(self, written: Any) -> Any:
        if not isinstance(written, list | dict):
            return written
        value = self._read(*written)
        if type(value) in _MUTABLE:
            self.mutable.append(value)
        return value

    def _read(self, kind: str, *parts: Any) -> Any:
        shared = self._shared
        if kind == "yours":
            return shared.own[parts[0]]
        if kind == "mine":
            return shared.stand_in_for(*parts)
        if kind == "tensor":
            self.tensors.append(parts[0])
            return shared.tensors[parts[0]]
        if kind in ("array", "scalar"):
            return array_from_json(*parts)[... if kind == "array" else ()]
        if kind == "public" and shared.is_students:
            return engines.look_up(self._engine(parts[0]), *parts[1:])
        items = [*map(self.read, parts)]
        if kind in _COLLECTIONS:
            return _COLLECTIONS[kind](items)
        return _CONSTANTS[kind] if kind in _CONSTANTS else self._maker(kind)(*items)

    def _maker(self, kind: str) -> Callable[..., Any]:
        makers: dict[str, Callable[..., Any]] = {
            "dict": lambda *pairs: dict(pairs),
            "named tuple": lambda name, fields, *items: _named_tuple(name, fields)(*items),
            "new tape": lambda engine, *settings: self._engine(engine).GradientTape(*settings),
            "range": range,
            "slice": slice,
            "complex": complex,
            "bytes": bytes.fromhex,
            "shape": lambda engine, sizes: self._engine(engine).TensorShape(sizes),
            "dtype": lambda engine, name: self._engine(engine).as_dtype(str(name)),
        }
        return makers[kind]

    def _engine(self, name: str) -> engines.Engine:
        return engines.named(name, may_import=self._shared.is_students)


@functools.lru_cache(maxsize=64)
def _named_tuple(name: str, fields: tuple[str, ...]) -> Any:
    if type(name) is not str or any(type(field) is not str for field in fields):
        raise TypeError
    return namedtuple(name, fields)


def contents_of(mutable: Any) -> list[Any]:
    """Of a list, set, dict or array, to tell later whether it was changed in place."""
    if isinstance(mutable, np.ndarray):
        return [mutable.tobytes()]
    return [*mutable, *mutable.values()] if isinstance(mutable, dict) else [*mutable]


def has_changed(mutable: Any, before: list[Any]) -> bool:
    now = contents_of(mutable)
    if isinstance(mutable, np.ndarray):
        return now != before
    return [*map(id, now)] != [*map(id, before)]


def refill(mutable: Any, contents: Any) -> None:
    if isinstance(mutable, set | dict):
        mutable.clear()
        mutable.update(contents)
    else:
        mutable[... if isinstance(mutable, np.ndarray) else slice(None)] = contents
