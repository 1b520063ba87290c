"""A graph's TensorList ops, on Python tuples, so that a loop runs as it would eagerly."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

Items = tuple[Any, ...]  # None where nothing has been written


def _set(items: Items, index: Any, item: Any) -> Items:
    i = int(index)
    return (*items[:i], *[None] * (i - len(items)), item, *items[i + 1 :])


def _stacked(items: Items) -> Any:
    written = next((item for item in items if item is not None), None)
    if written is None:
        return None
    return tf.stack([tf.zeros_like(written) if item is None else item for item in items])


# Each takes the op's inputs and gives its one output, or None if it cannot.
LIST_OPS: dict[str, Callable[..., Any]] = {
    "EmptyTensorList": lambda shape, most: (),
    "TensorListReserve": lambda shape, count: (None,) * int(count),
    "TensorListFromTensor": lambda tensor, shape: tuple(tf.unstack(tensor)),
    "TensorListPushBack": lambda items, item: (*items, item),
    "TensorListSetItem": _set,
    "TensorListGetItem": lambda items, index, shape: items[int(index)],
    "TensorListStack": lambda items, shape: _stacked(items),
    "TensorListGather": lambda items, indices, shape: _stacked(
        tuple(items[int(i)] for i in indices)
    ),
    "TensorListLength": lambda items: tf.constant(len(items)),
}
