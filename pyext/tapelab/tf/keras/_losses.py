"""Losses. A function gives one for each example; a class also averages them."""

from typing import Any

from tapelab.engine.operators.arithmetic import log
from tapelab.engine.operators.comparison import not_equal
from tapelab.engine.operators.convert import cast, to_tensor
from tapelab.engine.tensor import Tensor
from tapelab.ops.arrays.creation import convert_to_tensor
from tapelab.ops.arrays.shaping import expand_dims, reshape, shape, squeeze
from tapelab.ops.math.elementary import divide_no_nan, square
from tapelab.ops.math.norms import clip_by_value
from tapelab.ops.math.reductions import reduce_mean, reduce_sum
from tapelab.ops.nn import networks
from tapelab.tf._module import snake_case
from tapelab.tf.keras._activations import logits_behind

# Probabilities are kept this far from 0 and 1, where the logarithm has no value.
_EPSILON = 1e-7


def _pair(y_true: Any, y_pred: Any) -> tuple[Tensor, Tensor]:
    y_pred = convert_to_tensor(y_pred)
    return cast(convert_to_tensor(y_true), y_pred.dtype), y_pred


def _of_one_rank(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """Keras takes (batch,) and (batch, 1) for the same thing, and does not broadcast them."""
    if len(a.shape) == len(b.shape) + 1 and a.shape[-1] == 1:
        return (a, expand_dims(b, -1)) if len(b.shape) == 1 else (squeeze(a, -1), b)
    if len(b.shape) == len(a.shape) + 1 and b.shape[-1] == 1:
        b, a = _of_one_rank(b, a)
    return a, b


def mean_squared_error(y_true: Any, y_pred: Any) -> Tensor:
    y_true, y_pred = _of_one_rank(*_pair(y_true, y_pred))
    return reduce_mean(square(y_true - y_pred), -1)


def mean_absolute_error(y_true: Any, y_pred: Any) -> Tensor:
    y_true, y_pred = _of_one_rank(*_pair(y_true, y_pred))
    return reduce_mean(abs(y_true - y_pred), -1)


def binary_crossentropy(
    y_true: Any,
    y_pred: Any,
    from_logits: bool = False,
    label_smoothing: float = 0.0,
    axis: int = -1,
) -> Tensor:
    y_true, y_pred = _pair(y_true, y_pred)
    if not y_true.shape.is_compatible_with(y_pred.shape):
        raise ValueError(
            f"y_true and y_pred need one shape, not {y_true.shape} and {y_pred.shape}."
        )
    if label_smoothing:
        y_true = y_true * (1 - label_smoothing) + label_smoothing / 2
    logits = _logits(y_pred, "sigmoid", from_logits)
    if logits is not None:
        return reduce_mean(networks.sigmoid_cross_entropy_with_logits(y_true, logits), axis)
    p = clip_by_value(y_pred, _EPSILON, 1 - _EPSILON)
    return reduce_mean(-(y_true * log(p) + (1 - y_true) * log(1 - p)), axis)


def sparse_categorical_crossentropy(y_true: Any, y_pred: Any, from_logits: bool = False) -> Tensor:
    labels, y_pred = cast(convert_to_tensor(y_true), "int64"), convert_to_tensor(y_pred)
    if len(labels.shape) == len(y_pred.shape) and labels.shape[-1] == 1:
        labels = squeeze(labels, -1)
    logits = _logits(y_pred, "softmax", from_logits)
    if logits is None:
        logits = log(clip_by_value(y_pred, _EPSILON, 1 - _EPSILON))
    return networks.sparse_softmax_cross_entropy_with_logits(labels, logits)


def _logits(y_pred: Tensor, activation: str, from_logits: bool) -> Tensor | None:
    logits = logits_behind(y_pred, activation)
    return y_pred if logits is None and from_logits else logits


class Reduction:
    """Names for the ways to reduce a batch of losses."""

    NONE, SUM, SUM_OVER_BATCH_SIZE = "none", "sum", "sum_over_batch_size"


class Loss:
    """Subclasses define `call(y_true, y_pred)`, which gives a loss for each example."""

    def __init__(
        self,
        reduction: str | None = "sum_over_batch_size",
        name: str | None = None,
        dtype: Any = None,
    ) -> None:
        if reduction not in ("sum_over_batch_size", "mean", "sum", "none", None):
            raise ValueError(
                f'reduction must be "sum_over_batch_size", "sum" or None, not {reduction!r}.'
            )
        self.reduction, self.dtype = reduction, dtype or "float32"
        self.name = name or snake_case(type(self).__name__)

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} needs a `call` method.")

    def __call__(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Tensor:
        y_true, y_pred = (cast(convert_to_tensor(y), self.dtype) for y in (y_true, y_pred))
        losses = self.call(y_true, y_pred)
        if sample_weight is not None:
            losses, weights = _of_one_rank(losses, cast(to_tensor(sample_weight), losses.dtype))
            losses = losses * weights
        if self.reduction in (None, "none"):
            return losses
        return reduce_sum(losses) if self.reduction == "sum" else reduce_mean(losses)


class MeanSquaredError(Loss):
    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return mean_squared_error(y_true, y_pred)


class MeanAbsoluteError(Loss):
    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return mean_absolute_error(y_true, y_pred)


class BinaryCrossentropy(Loss):
    def __init__(
        self,
        from_logits: bool = False,
        label_smoothing: float = 0.0,
        axis: int = -1,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        self.from_logits, self.label_smoothing, self.axis = from_logits, label_smoothing, axis

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        y_true, y_pred = _of_one_rank(y_true, y_pred)
        return binary_crossentropy(
            y_true, y_pred, self.from_logits, self.label_smoothing, self.axis
        )


class SparseCategoricalCrossentropy(Loss):
    def __init__(
        self, from_logits: bool = False, ignore_class: int | None = None, *args: Any, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self.from_logits, self.ignore_class = from_logits, ignore_class

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        if self.ignore_class is None:
            return sparse_categorical_crossentropy(y_true, y_pred, self.from_logits)
        counts = cast(not_equal(y_true, self.ignore_class), y_true.dtype)
        losses = sparse_categorical_crossentropy(y_true * counts, y_pred, self.from_logits)
        counts = reshape(counts, shape(losses))
        # A mean is over the examples that count.
        is_mean = self.reduction in ("sum_over_batch_size", "mean")
        return losses * (divide_no_nan(counts, reduce_mean(counts)) if is_mean else counts)
