"""The tensors and variables that both processes have, each under one number."""

import base64
import itertools
from collections import deque
from typing import Any

import numpy as np

from tapelab.backends.registry import unobserved
from tapelab.common.arrays import Array
from tapelab.course._marking.link import engines

_MOST_RECENT = 32


def array_as_json(array: Array) -> list[Any]:
    _require_plain(array.dtype)
    return [array.dtype.str, array.shape, base64.b64encode(array.tobytes()).decode()]


def array_from_json(dtype: str, shape: list[int], data: str) -> Array:
    _require_plain(np.dtype(str(dtype)))
    return np.frombuffer(base64.b64decode(data), dtype).reshape(shape).copy()


def _require_plain(dtype: np.dtype[Any]) -> None:
    if dtype.kind not in "biufcSU":
        raise TypeError(f"An array of the type {dtype} cannot be handed over.")


def is_a_variable(x: Any) -> bool:
    return any(isinstance(x, tf.Variable) for tf in engines.loaded())


def numbers_of(x: Any) -> Array:
    with unobserved():
        return np.asarray(x.numpy())


class SharedTensors:
    """A copy that is sent back stands for its original. Each message updates the variables."""

    def __init__(self, is_students: bool) -> None:
        self._is_students = is_students
        self._new_numbers = itertools.count(is_students, 2)
        self._by_number: dict[int, Any] = {}
        self._by_id: dict[int, tuple[int, Any]] = {}  # held, so that no id is used again
        self._values: dict[int, Array] = {}  # of the variables, as the other process has them
        self._unsent: list[list[Any]] = []
        self.recent: deque[int] = deque(maxlen=_MOST_RECENT)

    def __getitem__(self, number: int) -> Any:
        return self._by_number[number]

    def __setitem__(self, number: int, tensor: Any) -> None:
        self._by_number[number], self._by_id[id(tensor)] = tensor, (number, tensor)

    def number_of(self, tensor: Any) -> int:
        if id(tensor) not in self._by_id:
            number, value = next(self._new_numbers), numbers_of(tensor)
            about = [bool(tensor.trainable), tensor.name] if is_a_variable(tensor) else None
            engine: Any = engines.owner_of(tensor)
            self._unsent.append([number, engine.__name__, array_as_json(value), about])
            self._add(number, tensor, value)
        return self._by_id[id(tensor)][0]

    def _add(self, number: int, tensor: Any, value: Array) -> None:
        self[number] = tensor
        self.recent.append(number)
        if is_a_variable(tensor):
            self._values[number] = value

    def news(self) -> dict[str, Any]:
        assigned = []
        for number, known in self._values.items():
            if (value := numbers_of(self[number])).tobytes() != known.tobytes():
                self._values[number] = value
                assigned.append([number, array_as_json(value)])
        made, self._unsent = self._unsent, []
        return {"made": made, "assigned": assigned}

    def learn(self, news: dict[str, Any]) -> None:
        for number, engine, stored, about in news["made"]:
            tf, value = engines.named(engine, self._is_students), array_from_json(*stored)
            if about:
                trainable, name = bool(about[0]), str(about[1]).partition(":")[0]
                made = tf.Variable(value, trainable=trainable, name=name)
            else:
                made = tf.constant(value)
            self._add(int(number), made, value)
        for number, stored in news["assigned"]:
            value = array_from_json(*stored)
            with unobserved():
                self[number].assign(value)
            self._values[number] = value
