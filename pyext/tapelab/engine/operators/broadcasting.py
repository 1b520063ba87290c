"""Ops that take their shape from another tensor. Backward rules are built on them."""

from collections.abc import Container
from typing import Any

import numpy as np

from tapelab.engine.apply import apply, run
from tapelab.engine.op import Entry, Gradients, Op, Tensors
from tapelab.engine.rules import same_settings
from tapelab.engine.tensor import Array, Tensor


class Broadcasting(Op):
    """An op that stretches its inputs to fit each other. Its rules need not think of that."""

    def __init__(self, name: str, **declaration: Any) -> None:
        super().__init__(name, stacked=same_settings, **declaration)

    def send_back(self, entry: Entry, upstream: Tensors, wanted: Container[int]) -> Gradients:
        inputs, y = entry.inputs, entry.outputs[0]
        gradients: list[Tensor | None] = [None] * len(inputs)
        for i, rule in self.rules:
            x = inputs[i]
            if x._id in wanted:
                grad = rule(upstream[0], inputs, y, entry.attrs)
                # An input that was broadcast was used many times, so its gradients add up.
                gradients[i] = grad if x._value.shape == y._value.shape else sum_like(grad, x)
        return gradients


def _sum_like(x: Array, like: Array) -> Array:
    added = x.ndim - like.ndim
    if x.shape[1:] == like.shape and added:  # as for a bias
        return np.add.reduce(x, 0)
    stretched = [added + i for i, size in enumerate(like.shape) if size == 1]
    return np.add.reduce(x, (*range(added), *stretched)).reshape(like.shape)


def _fill_like(like: Array, value: int) -> Array:
    return np.full(like.shape, value, like.dtype) if like.ndim else like.dtype.type(value)


SUM_LIKE = Op(
    "SumLike",
    inputs="x like",
    forward=_sum_like,
    backward=lambda grad, x_like: broadcast_like(grad, x_like),
    formula="{grad} repeated to the shape of {x}",
    written="sum({x})",
    stacked=same_settings,
)

BROADCAST_LIKE = Broadcasting(
    "BroadcastLike",
    inputs="x like",
    forward=lambda x, like: np.broadcast_to(x, like.shape),
    backward=lambda grad: grad,
    formula="{grad} summed to the shape of {x}",
    written="broadcast({x})",
)

RESHAPE_LIKE: Op = Op(
    "ReshapeLike",
    inputs="x like",
    forward=lambda x, like: x.reshape(like.shape),
    backward=lambda grad, x_like: apply(RESHAPE_LIKE, grad, x_like),
    formula="{grad} in the shape of {x}",
    written="Reshape({x})",
    stacked=same_settings,
)

FILL_LIKE = Op(
    "FillLike",
    inputs="like",
    forward=_fill_like,
    written="{value}",
    recorded=False,
)


def sum_like(x: Tensor, like: Tensor) -> Tensor:
    """Undo a broadcast: add up the copies, down to the shape of `like`."""
    return x if x._value.shape == like._value.shape else run(SUM_LIKE, (x, like), {})[0]


def broadcast_like(x: Tensor, like: Tensor) -> Tensor:
    return x if x._value.shape == like._value.shape else apply(BROADCAST_LIKE, x, like)


def fill_like(like: Tensor, value: int) -> Tensor:
    return apply(FILL_LIKE, like, value=value)
