"""The data that `fit`, `evaluate` and `predict` are given, as batches."""

import itertools
from collections.abc import Iterator
from operator import itemgetter
from typing import Any

import numpy as np

from tapelab.engine import nest
from tapelab.engine.apply import apply
from tapelab.engine.operators.convert import CONST
from tapelab.engine.tensor import Operand
from tapelab.ops.arrays.random import shared_generator
from tapelab.tf.data import INFINITE_CARDINALITY, Dataset


def unpack_x_y_sample_weight(data: Any) -> tuple[Any, Any, Any]:
    parts = tuple(data) if isinstance(data, tuple | list) else (data,)
    if not 1 <= len(parts) <= 3:
        raise ValueError("A batch must be x, (x, y) or (x, y, sample_weight).")
    x, y, sample_weight = (*parts, None, None)[:3]
    return x, y, sample_weight


def packed(x: Any, y: Any, sample_weight: Any) -> Any:
    if y is None:
        return (x,) if isinstance(x, tuple | list) else x
    return (x, y) if sample_weight is None else (x, y, sample_weight)


def as_batch(data: Any, class_weight: Any = None) -> Any:
    """Tensors, with floats in 32 bits."""
    batch = nest.map_structure(_tensor, data)
    if class_weight is None:
        return batch
    x, y, sample_weight = unpack_x_y_sample_weight(batch)
    if sample_weight is not None:
        raise ValueError("Give class_weight or sample_weight, not both.")
    is_one_hot = y.ndim > 1 and y.shape[-1] > 1
    classes = y._value.argmax(-1) if is_one_hot else y._value.reshape(len(y)).round()
    return x, y, _tensor(np.array([class_weight.get(int(c), 1.0) for c in classes], "float32"))


def _tensor(x: Any) -> Any:
    if x is None or isinstance(x, Operand):
        return x
    array = _array(x)
    return apply(CONST, value=array.astype("float32" if array.dtype.kind == "f" else array.dtype))


def _array(x: Any) -> Any:
    if not hasattr(x, "shape") or not len(x.shape):
        raise ValueError(f"The data must be arrays, not {x!r:.40}. Wrap a list in np.array(...).")
    return x._value if isinstance(x, Operand) else np.asarray(x)


def split_off(data: Any, share: float) -> tuple[Any, Any]:
    """The last examples are the ones held out."""
    if isinstance(nest.flatten(data)[0], Dataset | Iterator):
        raise ValueError("validation_split needs arrays. With a dataset, give validation_data.")
    arrays = nest.map_structure(_array, data)
    cut = int(len(nest.flatten(arrays)[0]) * (1 - share))
    return nest.map_structure(lambda x: x[:cut], arrays), nest.map_structure(
        lambda x: x[cut:], arrays
    )


class Batches:
    """Each loop over it is one epoch. `steps` is None where that is not known beforehand."""

    def __init__(
        self, data: Any, batch_size: int | None, steps: int | None, shuffle: bool = False
    ) -> None:
        first, *others = nest.flatten(data)
        self.steps, self._size, self._shuffle = steps, batch_size or 32, shuffle
        self._is_batched = isinstance(first, Dataset | Iterator)
        if self._is_batched and others:
            raise ValueError("A dataset or a generator yields its own targets. Do not pass y too.")
        self._given = data
        self._data = first if self._is_batched else nest.map_structure(_array, data)
        self._rest: Iterator[Any] = iter(())
        self._limit = steps
        if isinstance(first, Dataset) and steps is None:
            if first._size == INFINITE_CARDINALITY:
                raise ValueError("This dataset never ends. Say how many steps to take of it.")
            self.steps = None if first._size < 0 else first._size
        elif not self._is_batched:
            lengths = {len(x) for x in nest.flatten(self._data)}
            if len(lengths) > 1:
                raise ValueError(f"The arrays have different numbers of examples: {lengths}.")
            self._count = lengths.pop()
            self.steps = steps or -(-self._count // self._size)

    def __iter__(self) -> Iterator[Any]:
        # With a number of steps, an epoch goes on where the last one stopped.
        ahead = list(itertools.islice(self._rest, 1)) if self._limit else []
        if not ahead:
            self._rest = iter(self._data) if self._is_batched else self._slices()
        return itertools.islice(itertools.chain(ahead, self._rest), self._limit)

    def _slices(self) -> Iterator[Any]:
        count = self._count
        if count <= self._size and not self._shuffle:  # as it is, so that a recording follows it
            yield nest.map_structure(
                lambda x: x if isinstance(x, Operand) else _array(x), self._given
            )
            return
        order = shared_generator().permutation(count) if self._shuffle else np.arange(count)
        for start in range(0, count, self._size):
            yield nest.map_structure(itemgetter(order[start : start + self._size]), self._data)
