"""Pooling, over windows or over the whole of each example."""

from typing import Any

from tapelab.engine.operators.comparison import where
from tapelab.engine.operators.convert import cast
from tapelab.engine.tensor import Tensor
from tapelab.ops.math.reductions import reduce_max, reduce_mean, reduce_sum
from tapelab.ops.nn.pooling import avg_pool2d, max_pool2d
from tapelab.ops.nn.sliding import pair_of
from tapelab.tf.keras._core.layer import Layer
from tapelab.tf.keras._layers.shaping import require_axes, require_channels_last


class _Pooling(Layer):
    _rank: int
    _pool: Any

    def __init__(
        self,
        pool_size: Any = 2,
        strides: Any = None,
        padding: str = "valid",
        data_format: str | None = None,
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, **kwargs)
        require_channels_last(self, data_format)
        self.pool_size, self.padding = pair_of("pool_size", pool_size)[: self._rank], padding
        self.strides = pair_of("strides", strides or pool_size)[: self._rank]

    def call(self, inputs: Tensor) -> Any:
        require_axes(self, inputs.shape, self._rank + 2)
        pool, padding = type(self)._pool, self.padding.upper()
        if self._rank == 2:
            return pool(inputs, self.pool_size, self.strides, padding)
        return pool(inputs[:, None], (1, *self.pool_size), (1, *self.strides), padding)[:, 0]


class MaxPooling1D(_Pooling):
    _rank, _pool = 1, max_pool2d


class MaxPooling2D(_Pooling):
    _rank, _pool = 2, max_pool2d


class AveragePooling1D(_Pooling):
    _rank, _pool = 1, avg_pool2d


class AveragePooling2D(_Pooling):
    _rank, _pool = 2, avg_pool2d


class _GlobalPooling(Layer):
    _axes: tuple[int, ...]
    _reduce: Any

    def __init__(
        self, data_format: str | None = None, keepdims: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        require_channels_last(self, data_format)
        self.keepdims = keepdims

    def call(self, inputs: Tensor) -> Any:
        require_axes(self, inputs.shape, len(self._axes) + 2)
        return self._reduce(inputs, self._axes, self.keepdims)


class GlobalMaxPooling1D(_GlobalPooling):
    _axes, _reduce = (1,), reduce_max


class GlobalMaxPooling2D(_GlobalPooling):
    _axes, _reduce = (1, 2), reduce_max


class GlobalAveragePooling1D(_GlobalPooling):
    _axes, _reduce = (1,), reduce_mean

    def call(self, inputs: Tensor, mask: Any = None) -> Any:
        if mask is None:
            return super().call(inputs)
        counts = cast(mask, "bool")[..., None]
        total = reduce_sum(where(counts, inputs, 0), 1, self.keepdims)
        return total / reduce_sum(cast(counts, inputs.dtype), 1, self.keepdims)


class GlobalAveragePooling2D(_GlobalPooling):
    _axes, _reduce = (1, 2), reduce_mean
