"""Layers that only move numbers about."""

import math
from typing import Any

import numpy as np

from tapelab.engine.tensor import Tensor
from tapelab.ops.arrays.padding import pad
from tapelab.ops.arrays.reordering import repeat
from tapelab.ops.arrays.shaping import reshape, tile, transpose
from tapelab.ops.math.contraction import einsum
from tapelab.ops.nn.sliding import pair_of
from tapelab.tf._namespaces import refuse
from tapelab.tf.keras._core.layer import Layer


def require_channels_last(layer: Layer, data_format: str | None) -> None:
    if data_format not in (None, "channels_last"):
        refuse(type(layer).__name__, **{f"data_format={data_format!r}": data_format})


def require_axes(layer: Layer, shape: Any, count: int) -> None:
    if len(shape) != count:
        axes = {3: "steps, features", 4: "height, width, channels"}[count]
        raise ValueError(
            f"Layer {layer.name} needs the shape (batch, {axes}), but got {tuple(shape)}."
        )


class Flatten(Layer):
    """Makes a vector of each example."""

    def __init__(self, data_format: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        require_channels_last(self, data_format)

    def call(self, inputs: Tensor) -> Tensor:
        return reshape(inputs, (-1, math.prod(inputs.shape[1:])))


class Reshape(Layer):
    def __init__(self, target_shape: Any, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.target_shape = tuple(target_shape)

    def call(self, inputs: Tensor) -> Tensor:
        size, known = math.prod(inputs.shape[1:]), abs(math.prod(self.target_shape))
        if size % known if -1 in self.target_shape else size != known:
            raise ValueError(
                f"Layer {self.name} cannot give {size} numbers the shape {self.target_shape}."
            )
        return reshape(inputs, (inputs.shape[0], *self.target_shape))


class Permute(Layer):
    def __init__(self, dims: Any, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.dims = tuple(dims)

    def call(self, inputs: Tensor) -> Tensor:
        return transpose(inputs, (0, *self.dims))


class RepeatVector(Layer):
    def __init__(self, n: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.n = n

    def call(self, inputs: Tensor) -> Tensor:
        return tile(inputs[:, None], (1, self.n, 1))


def _borders(given: Any) -> list[list[int]]:
    """((top, bottom), (left, right)), from that, from two numbers or from one."""
    sides = [given, given] if isinstance(given, int) else given
    return [[side, side] if isinstance(side, int) else list(side) for side in sides]


class ZeroPadding2D(Layer):
    def __init__(
        self, padding: Any = (1, 1), data_format: str | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        require_channels_last(self, data_format)
        self.padding = _borders(padding)

    def call(self, inputs: Tensor) -> Tensor:
        require_axes(self, inputs.shape, 4)
        return pad(inputs, [[0, 0], *self.padding, [0, 0]])


class Cropping2D(Layer):
    def __init__(
        self, cropping: Any = ((0, 0), (0, 0)), data_format: str | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        require_channels_last(self, data_format)
        self.cropping = _borders(cropping)

    def call(self, inputs: Tensor) -> Tensor:
        require_axes(self, inputs.shape, 4)
        ((top, bottom), (left, right)), (_, height, width, _) = self.cropping, inputs.shape
        if top + bottom >= height or left + right >= width:
            raise ValueError(f"Layer {self.name} would crop all of the shape {inputs.shape} away.")
        return inputs[:, top : height - bottom, left : width - right]


class UpSampling2D(Layer):
    def __init__(
        self,
        size: Any = (2, 2),
        data_format: str | None = None,
        interpolation: str = "nearest",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        require_channels_last(self, data_format)
        if interpolation not in ("nearest", "bilinear"):
            refuse("UpSampling2D", **{f"interpolation={interpolation!r}": interpolation})
        self.size, self.interpolation = pair_of("size", size), interpolation

    def call(self, inputs: Tensor) -> Tensor:
        require_axes(self, inputs.shape, 4)
        if self.interpolation == "nearest":
            return repeat(repeat(inputs, self.size[0], 1), self.size[1], 2)
        down, across = map(_blending, inputs.shape[1:3], self.size)
        return einsum("bhwc,xw->bhxc", einsum("bhwc,yh->bywc", inputs, down), across)


def _blending(length: int, times: int) -> Any:
    """A row for each new pixel: how much it takes of the two old ones around its centre."""
    centres = np.clip((np.arange(length * times) + 0.5) / times - 0.5, 0, length - 1)
    return np.maximum(0, 1 - abs(centres[:, None] - np.arange(length)))
