"""Convolution and pooling. Images have the axes (batch, height, width, channel)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tapelab.engine.apply import apply
from tapelab.engine.errors import InvalidArgumentError
from tapelab.engine.op import Op
from tapelab.engine.operators.broadcasting import fill_like
from tapelab.engine.operators.convert import alike, static, to_tensor
from tapelab.engine.tensor import Array, Tensor
from tapelab.vocabulary import Trait

Pair = tuple[int, int]


@dataclass(frozen=True)
class Sliding:
    """How a window moves over an image."""

    strides: Pair
    padding: str | tuple[Pair, Pair]
    dilations: Pair = (1, 1)

    def padded(self, image: Array, window: Pair, value: Any = 0) -> Array:
        if image.ndim != 4:
            raise ValueError("an image needs the four axes (batch, height, width, channel)")
        return np.pad(image, [(0, 0), *self._border(image, window), (0, 0)], constant_values=value)

    def cropped(self, padded: Array, image: Array, window: Pair) -> Array:
        (top, _), (left, _) = self._border(image, window)
        return padded[:, top : top + image.shape[1], left : left + image.shape[2]]

    def taps(self, padded: Array, window: Pair) -> Iterator[tuple[Pair, Array]]:
        """For each cell of the window, a view of the pixels that it passes over."""
        down, across = (self._stops(padded.shape[1 + axis], window, axis) for axis in (0, 1))
        for i, j in np.ndindex(window):
            shifted = padded[:, i * self.dilations[0] :, j * self.dilations[1] :]
            yield (i, j), shifted[:, down, across]

    def _reach(self, window: Pair, axis: int) -> int:
        return (window[axis] - 1) * self.dilations[axis] + 1

    def _stops(self, size: int, window: Pair, axis: int) -> slice:
        if size < self._reach(window, axis):
            raise ValueError(f"the window {window} is larger than the image")
        return slice(0, size - self._reach(window, axis) + 1, self.strides[axis])

    def _border(self, image: Array, window: Pair) -> list[Pair]:
        if not isinstance(self.padding, str):
            return list(self.padding)
        border = []
        for axis, (size, stride) in enumerate(zip(image.shape[1:3], self.strides, strict=True)):
            covered = (math.ceil(size / stride) - 1) * stride + self._reach(window, axis)
            extra = max(0, covered - size) if self.padding == "SAME" else 0
            border.append((extra // 2, extra - extra // 2))
        return border


def _convolve(x: Array, filters: Array, how: Sliding) -> Array:
    if filters.ndim != 4 or x.shape[-1:] != filters.shape[2:3]:
        raise ValueError("the filters need the axes (height, width, the image's channels, outputs)")
    window = filters.shape[:2]
    taps = how.taps(how.padded(x, window), window)
    return sum(np.tensordot(pixels, filters[cell], 1) for cell, pixels in taps)


def _spread_over_image(a: Array, filters: Array, like: Array, how: Sliding) -> Array:
    window = filters.shape[:2]
    padded = how.padded(np.zeros(like.shape, a.dtype), window)
    for cell, pixels in how.taps(padded, window):
        pixels += np.tensordot(a, filters[cell].T, 1)
    return how.cropped(padded, like, window)


def _collect_for_filters(x: Array, a: Array, like: Array, how: Sliding) -> Array:
    window = like.shape[:2]
    taps = how.taps(how.padded(x, window), window)
    cells = [np.tensordot(pixels, a, ((0, 1, 2), (0, 1, 2))) for _, pixels in taps]
    return np.reshape(cells, like.shape)


# These three are each other's backward rules.
CONV2D: Op = Op(
    "Conv2D",
    inputs="x filters",
    forward=_convolve,
    backward=(
        lambda grad, x_like, filters, *, how: apply(TO_IMAGE, grad, filters, x_like, how=how),
        lambda grad, x, filters_like, *, how: apply(TO_FILTERS, x, grad, filters_like, how=how),
    ),
    formula=("{grad} spread back through {filters}", "the windows of {x}, weighted by {grad}"),
    traits=[Trait.CONTRACTS],
)

TO_IMAGE: Op = Op(
    "Conv2DBackpropInput",
    inputs="a filters like",
    forward=_spread_over_image,
    backward=(
        lambda grad, filters, *, how: apply(CONV2D, grad, filters, how=how),
        lambda grad, a, filters_like, *, how: apply(TO_FILTERS, grad, a, filters_like, how=how),
    ),
    formula=("conv2d({grad}, {filters})", "the windows of {grad}, weighted by {a}"),
)

TO_FILTERS: Op = Op(
    "Conv2DBackpropFilter",
    inputs="x a like",
    forward=_collect_for_filters,
    backward=(
        lambda grad, x_like, a, *, how: apply(TO_IMAGE, a, grad, x_like, how=how),
        lambda grad, x, *, how: apply(CONV2D, x, grad, how=how),
    ),
    formula=("{a} spread back through {grad}", "conv2d({x}, {grad})"),
)


def _windows(x: Array, window: Pair, how: Sliding, border: Any) -> Array:
    return np.stack([pixels for _, pixels in how.taps(how.padded(x, window, border), window)])


def _candidates(x: Array, window: Pair, how: Sliding) -> Array:
    """Each window's pixels along a new first axis. The border can never win."""
    return _windows(x, window, how, -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min)


def _at_winners(a: Array, x: Array, window: Pair, how: Sliding) -> Array:
    winners = _candidates(x, window, how).argmax(0)  # the first, in a tie
    return np.take_along_axis(_windows(a, window, how, 0), winners[None], 0)[0]


def _to_winners(a: Array, x: Array, window: Pair, how: Sliding) -> Array:
    origins = _at_winners(np.arange(x.size).reshape(x.shape), x, window, how)
    return np.bincount(origins.ravel(), a.ravel(), x.size).astype(a.dtype).reshape(x.shape)


MAX_POOL = Op(
    "MaxPool",
    forward=lambda x, window, how: _candidates(x, window, how).max(0),
    backward=lambda grad, x, *, window, how: apply(TO_WINNERS, grad, x, window=window, how=how),
    formula="{grad} sent to the largest of {x} in each window",
)

TO_WINNERS: Op = Op(
    "MaxPoolGrad",
    inputs="a x",
    forward=_to_winners,
    backward=(
        lambda grad, x, *, window, how: apply(AT_WINNERS, grad, x, window=window, how=how),
        lambda grad: fill_like(grad, 0),
    ),
    formula=("{grad} at the largest of {x} in each window", "0"),
)

AT_WINNERS: Op = Op(
    "MaxPoolGradGrad",
    inputs="a x",
    forward=_at_winners,
    backward=(
        lambda grad, x, *, window, how: apply(TO_WINNERS, grad, x, window=window, how=how),
        lambda grad, x_like: fill_like(x_like, 0),
    ),
    formula=("{grad} sent to the largest of {x} in each window", "0"),
)


def conv2d(
    input: Any,
    filters: Any,
    strides: Any,
    padding: Any,
    data_format: str = "NHWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """Slide filters of shape (height, width, channels, outputs) over a batch of images."""
    dilations = _pair("dilations", 1 if dilations is None else dilations)
    how = Sliding(_pair("strides", strides), _padding(padding, data_format), dilations)
    return apply(CONV2D, *alike("Conv2D", input, filters), how=how)


def max_pool2d(
    input: Any,
    ksize: Any,
    strides: Any,
    padding: Any,
    data_format: str = "NHWC",
    name: str | None = None,
) -> Tensor:
    """The largest pixel in each window, channel by channel."""
    how = Sliding(_pair("strides", strides), _padding(padding, data_format))
    return apply(MAX_POOL, to_tensor(input), window=_pair("ksize", ksize), how=how)


def _pair(what: str, value: Any) -> Pair:
    """A height and a width, from one number, two, or one for each of the four axes."""
    sizes = np.atleast_1d(static(value)).tolist()
    if len(sizes) == 4 and sizes[0] == sizes[3] == 1:
        sizes = sizes[1:3]
    if len(sizes) not in (1, 2) or min(sizes) < 1:
        raise ValueError(f"{what} must be n, (height, width) or (1, height, width, 1): {value}.")
    return sizes[0], sizes[-1]


def _padding(padding: Any, data_format: str | None) -> Any:
    if data_format not in (None, "NHWC"):
        raise InvalidArgumentError(
            f'tapelab offers only the data_format "NHWC", not {data_format!r}.'
        )
    if not isinstance(padding, str):
        return static(padding)[1:3]
    if padding not in ("SAME", "VALID"):
        raise InvalidArgumentError(f'padding must be "SAME" or "VALID", not {padding!r}.')
    return padding
