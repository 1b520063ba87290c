"""Ops that collapse axes: sums, means, extremes, products and what is built on them."""

from collections.abc import Callable, Container
from typing import Any

import numpy as np

from tapelab.common.traits import Trait
from tapelab.engine.apply import apply, run
from tapelab.engine.dtypes import as_dtype, int64
from tapelab.engine.errors import InvalidArgumentError
from tapelab.engine.op import Entry, Gradients, Op, Tensors
from tapelab.engine.operators.broadcasting import broadcast_like
from tapelab.engine.operators.comparison import equal
from tapelab.engine.operators.convert import cast, static, to_tensor
from tapelab.engine.operators.elementwise import BOOLEANS, FLOATS, NUMBERS, require_kind
from tapelab.engine.rules import Attrs, next_axis
from tapelab.engine.state import named
from tapelab.engine.tensor import Array, Tensor
from tapelab.ops.arrays.shaping import EXPAND_DIMS
from tapelab.ops.math.elementary import exp

Axes = int | tuple[int, ...] | None


def axes_from_the_end(rank: int, axis: Axes, **attrs: Any) -> Attrs:
    """For `stacked`: counted from the end, axes stay put when another is added in front."""
    axes = range(rank) if axis is None else np.atleast_1d(axis).tolist()
    return {"axis": tuple(i % rank - rank for i in axes)}


class Reduction(Op):
    """Call it like a function. With no axis, it collapses them all."""

    def __init__(self, name: str, *, takes: str = NUMBERS, **declaration: Any) -> None:
        super().__init__(name, stacked=axes_from_the_end, **declaration)
        self.takes = takes

    def __call__(
        self, input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None
    ) -> Tensor:
        x = require_kind(self.name, to_tensor(input_tensor), self.takes)
        if axis is not None and x._value.shape == () and x.shape and static(axis) != ():
            raise InvalidArgumentError(f"{self.name} cannot take an axis of a scalar.")
        return named(run(self, [x], {"axis": static(axis), "keepdims": bool(keepdims)})[0], name)

    def send_back(self, entry: Entry, upstream: Tensors, wanted: Container[int]) -> Gradients:
        if entry.attrs["axis"] is None and upstream[0]._value.size != 1:
            raise InvalidArgumentError(
                f"{self.name} gave one number, but was sent a gradient of shape "
                f"{upstream[0].shape}. output_gradients need the shape of the target."
            )
        return super().send_back(entry, upstream, wanted)


def aligned(reduced: Tensor, axis: Axes, keepdims: bool) -> Tensor:
    """Put the collapsed axes back with size 1, so that it broadcasts against the input."""
    return reduced if keepdims or axis is None else apply(EXPAND_DIMS, reduced, axis=axis)


def folding(ufunc: np.ufunc) -> Callable[..., Array]:
    # Left to itself, numpy would widen small integers.
    return lambda x, axis, keepdims: ufunc.reduce(x, axis, x.dtype, keepdims=keepdims)


_sum = folding(np.add)

reduce_sum = Reduction(
    "Sum",
    forward=_sum,
    backward=lambda grad, x_like, *, axis, keepdims: broadcast_like(
        aligned(grad, axis, keepdims), x_like
    ),
    formula="{grad} repeated to the shape of {x}",
    traits=[Trait.TOTALS, Trait.LINEAR],
)


def _count(x: Array, axis: Axes) -> int:
    return int(x.size if axis is None else np.take(x.shape, axis).prod())


def _mean(x: Array, axis: Axes, keepdims: bool) -> Array:
    if x.dtype.kind != "f":
        return np.mean(x, axis, keepdims=keepdims).astype(x.dtype)
    return _sum(x, axis, keepdims) / _count(x, axis)


def _share(x: Array, like: Array, axis: Axes, keepdims: bool) -> Array:
    shares = np.empty(like.shape, x.dtype)
    shares[...] = (x if keepdims or axis is None else np.expand_dims(x, axis)) / _count(like, axis)
    return shares


def _shared_out(grad: Any, x_like: Any, *, axis: Axes, keepdims: bool) -> Any:
    if isinstance(grad, Tensor):
        return apply(SHARE, grad, x_like, axis=axis, keepdims=keepdims)
    return _share(grad, x_like, axis, keepdims)


reduce_mean: Reduction = Reduction(
    "Mean",
    forward=_mean,
    backward=_shared_out,
    on_arrays=True,
    formula="{grad} shared equally among the elements of {x}",
    traits=[Trait.TOTALS, Trait.LINEAR],
)

SHARE: Op = Op(
    "MeanGrad",
    inputs="x like",
    forward=_share,
    backward=lambda grad, *, axis, keepdims: reduce_mean(grad, axis, keepdims),
    formula="the mean of {grad}",
    written="share({x})",
)


def _to_the_winners(grad: Tensor, x: Tensor, y: Tensor, *, axis: Axes, keepdims: bool) -> Tensor:
    winners = cast(equal(x, aligned(y, axis, keepdims)), x.dtype)
    return winners / reduce_sum(winners, axis, keepdims=True) * aligned(grad, axis, keepdims)


def _extreme(ufunc: np.ufunc, of_nothing: float) -> Callable[..., Array]:
    def forward(x: Array, axis: Axes, keepdims: bool) -> Array:
        start = of_nothing if x.dtype.kind == "f" else None
        return ufunc.reduce(x, axis, keepdims=keepdims, initial=start)

    return forward


reduce_max = Reduction(
    "Max",
    forward=_extreme(np.maximum, -np.inf),
    backward=_to_the_winners,
    formula="{grad} shared among the largest of {x}, 0 elsewhere",
)

reduce_min = Reduction(
    "Min",
    forward=_extreme(np.minimum, np.inf),
    backward=_to_the_winners,
    formula="{grad} shared among the smallest of {x}, 0 elsewhere",
)


def _logsumexp(x: Array, axis: Axes, keepdims: bool) -> Array:
    # Taking the largest out first keeps exp from overflowing.
    largest = np.nan_to_num(np.max(x, axis, keepdims=True, initial=-np.inf), posinf=0, neginf=0)
    result = np.log(np.sum(np.exp(x - largest), axis, keepdims=True)) + largest
    return result if keepdims else np.squeeze(result, axis)[()]


reduce_logsumexp = Reduction(
    "LogSumExp",
    forward=_logsumexp,
    backward=lambda grad, x, y, *, axis, keepdims: (
        aligned(grad, axis, keepdims) * exp(x - aligned(y, axis, keepdims))
    ),
    formula="{grad} · exp({x} − {y})",
    takes=FLOATS,
)

reduce_all = Reduction("All", forward=folding(np.logical_and), takes=BOOLEANS)
reduce_any = Reduction("Any", forward=folding(np.logical_or), takes=BOOLEANS)


def _finding(find: Callable[..., Array], worst: float) -> Callable[..., Array]:
    def forward(x: Array, axis: int, dtype: Any) -> Array:
        if not x.ndim:
            raise ValueError("a scalar has no axis")
        # numpy would stop at a NaN, which TensorFlow passes over.
        x = np.where(np.isnan(x), worst, x) if x.dtype.kind == "f" else x
        return find(x, axis).astype(dtype)

    return forward


ARGMAX = Op("ArgMax", forward=_finding(np.argmax, -np.inf))
ARGMIN = Op("ArgMin", forward=_finding(np.argmin, np.inf))


def argmax(
    input: Any, axis: Any = None, output_type: Any = int64, name: str | None = None
) -> Tensor:
    """The position of the largest element along an axis, the first by default."""
    return _position(ARGMAX, input, axis, output_type)


def argmin(
    input: Any, axis: Any = None, output_type: Any = int64, name: str | None = None
) -> Tensor:
    """The position of the smallest element along an axis, the first by default."""
    return _position(ARGMIN, input, axis, output_type)


def _position(op: Op, x: Any, axis: Any, dtype: Any) -> Tensor:
    axis = 0 if axis is None else static(axis)
    return apply(op, to_tensor(x), axis=axis, dtype=as_dtype(dtype)._numpy)


def _cumsum(x: Array, axis: int, exclusive: bool, reverse: bool) -> Array:
    if not x.ndim or x.dtype.kind == "b":
        raise ValueError("it needs numbers along an axis")
    if reverse:
        return np.flip(_cumsum(np.flip(x, axis), axis, exclusive, False), axis)
    totals = np.cumsum(x, axis, x.dtype)
    if exclusive:
        totals = np.roll(totals, 1, axis)
        np.moveaxis(totals, axis, 0)[:1] = 0
    return totals


CUMSUM = Op(
    "Cumsum",
    forward=_cumsum,
    backward=lambda grad, *, axis, exclusive, reverse: cumsum(grad, axis, exclusive, not reverse),
    formula="the running sum of {grad}, from the other end",
    stacked=next_axis,
)


def cumsum(
    x: Any, axis: Any = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None
) -> Tensor:
    """Running sums along an axis."""
    return apply(CUMSUM, to_tensor(x), axis=static(axis), exclusive=exclusive, reverse=reverse)
