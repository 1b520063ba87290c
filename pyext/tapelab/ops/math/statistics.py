"""Reductions that are written in terms of simpler ones."""

from typing import Any

from tapelab.engine.operators.convert import to_tensor
from tapelab.engine.tensor import Tensor
from tapelab.ops.math.elementary import sqrt, square
from tapelab.ops.math.reductions import reduce_mean


def reduce_variance(
    input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None
) -> Tensor:
    x = to_tensor(input_tensor)
    if not x.dtype.is_floating:
        raise TypeError(f"A variance needs floats, not {x.dtype.name}. Use tf.cast(x, tf.float32).")
    return reduce_mean(square(x - reduce_mean(x, axis, keepdims=True)), axis, keepdims)


def reduce_std(
    input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None
) -> Tensor:
    return sqrt(reduce_variance(input_tensor, axis, keepdims))
