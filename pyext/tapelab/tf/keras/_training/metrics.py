"""Metrics: running totals over many batches. They are for reading, and have no gradient."""

from collections.abc import Callable
from functools import partial
from typing import Any

from tapelab.engine.operators.comparison import equal
from tapelab.engine.operators.convert import cast
from tapelab.engine.state import changed
from tapelab.engine.tensor import Tensor
from tapelab.ops.arrays.creation import convert_to_tensor, zeros
from tapelab.ops.arrays.shaping import broadcast_to, reshape
from tapelab.ops.math.elementary import divide_no_nan, sqrt
from tapelab.ops.math.reductions import argmax, reduce_mean, reduce_sum
from tapelab.tf._module import contents, snake_case
from tapelab.tf._namespaces import refuse
from tapelab.tf.keras import initializers
from tapelab.tf.keras._core.lookup import by_name, look_up
from tapelab.tf.keras._core.masks import mask_of
from tapelab.tf.keras._core.weight import Weight
from tapelab.tf.keras._training import loss_functions
from tapelab.tf.keras._training.loss_functions import as_floats, of_one_rank


class Metric:
    """Subclasses define `update_state` and `result`, and keep their totals in weights."""

    def __init__(self, dtype: Any = None, name: str | None = None) -> None:
        self.name, self.dtype = name or snake_case(type(self).__name__), dtype or "float32"
        self._variables: list[Weight] = []

    def add_weight(
        self, shape: Any = (), initializer: Any = None, dtype: Any = None, name: str | None = None
    ) -> Weight:
        with changed(observers=(), builder=None):
            value = initializers.get(initializer or "zeros")(shape, dtype=dtype or self.dtype)
            self._variables.append(Weight(value, name or "variable", self.name, trainable=False))
        return self._variables[-1]

    def add_variable(
        self, shape: Any, initializer: Any, dtype: Any = None, *, name: str | None = None
    ) -> Weight:
        return self.add_weight(shape, initializer, dtype, name)

    @property
    def variables(self) -> list[Weight]:
        inner = [x for x in contents(list(vars(self).values())) if isinstance(x, Metric)]
        return self._variables + [v for metric in inner for v in metric.variables]

    def update_state(self, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError(f"{type(self).__name__} needs an `update_state` method.")

    def result(self) -> Any:
        raise NotImplementedError(f"{type(self).__name__} needs a `result` method.")

    def reset_state(self) -> None:
        for variable in self.variables:
            variable.assign(zeros(variable.shape, variable.dtype))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        self.update_state(*args, **kwargs)
        return self.result()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} name={self.name}>"


class Sum(Metric):
    def __init__(self, name: str | None = None, dtype: Any = None) -> None:
        super().__init__(dtype, name)
        self.total = self.add_weight(name="total")

    def update_state(self, values: Any, sample_weight: Any = None) -> None:
        values = cast(values, self.dtype)
        if sample_weight is not None:
            values, weights = _weighted(values, cast(sample_weight, self.dtype), reduce_sum)
            values = values * weights
        self.total.assign_add(reduce_sum(values))

    def result(self) -> Tensor:
        return self.total.read_value()


class Mean(Metric):
    def __init__(self, name: str | None = None, dtype: Any = None) -> None:
        super().__init__(dtype, name)
        self.total, self.count = self.add_weight(name="total"), self.add_weight(name="count")

    def update_state(self, values: Any, sample_weight: Any = None) -> None:
        values, count = cast(values, self.dtype), None
        if sample_weight is not None:
            values, weights = _weighted(values, cast(sample_weight, self.dtype), reduce_mean)
            values, count = values * weights, reduce_mean(weights)
        # Each example counts once, however many numbers it has.
        examples = values.shape[0] if values.ndim else 1
        self.total.assign_add(reduce_mean(values) * examples)
        self.count.assign_add(examples if count is None else count * examples)

    def result(self) -> Tensor:
        return divide_no_nan(self.total, self.count)


def _weighted(values: Tensor, weights: Tensor, reduce: Any) -> tuple[Tensor, Tensor]:
    """One value for each weight."""
    values, weights = of_one_rank(values, weights)
    if weights.ndim and len(values.shape) > len(weights.shape):
        values = reduce(values, range(len(weights.shape), len(values.shape)))
    return values, broadcast_to(weights, values.shape)


class MeanMetricWrapper(Mean):
    """The mean of a function of `y_true` and `y_pred`."""

    def __init__(
        self, fn: Callable[..., Any], name: str | None = None, dtype: Any = None, **kwargs: Any
    ) -> None:
        super().__init__(name, dtype)
        self._function = partial(fn, **kwargs)

    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> None:  # type: ignore[override]
        values = self._function(convert_to_tensor(y_true), convert_to_tensor(y_pred))
        if (mask := mask_of(y_pred)) is not None:
            counts = cast(mask, self.dtype)
            if sample_weight is not None:
                counts, weights = of_one_rank(counts, cast(sample_weight, self.dtype))
                counts = counts * weights
            sample_weight = counts
        super().update_state(values, sample_weight)


def _share_equal(y_true: Any, y_pred: Any) -> Tensor:
    return cast(equal(*of_one_rank(*as_floats(y_true, y_pred))), "float32")


def binary_accuracy(y_true: Any, y_pred: Any, threshold: float = 0.5) -> Tensor:
    return _share_equal(y_true, cast(convert_to_tensor(y_pred) > threshold, "float32"))


def categorical_accuracy(y_true: Any, y_pred: Any) -> Tensor:
    return sparse_categorical_accuracy(argmax(y_true, -1), y_pred)


def sparse_categorical_accuracy(y_true: Any, y_pred: Any) -> Tensor:
    guesses = argmax(y_pred, -1)
    return _share_equal(reshape(y_true, guesses.shape), guesses)


class _OfAFunction(MeanMetricWrapper):
    _of: Callable[..., Any]

    def __init__(self, name: str | None = None, dtype: Any = None, **options: Any) -> None:
        function = type(self)._of
        known = function.__code__.co_varnames[2 : function.__code__.co_argcount]
        refuse(type(self).__name__, **{k: v for k, v in options.items() if k not in known})
        super().__init__(function, name, dtype, **options)


class Accuracy(_OfAFunction):
    _of = _share_equal


class BinaryAccuracy(_OfAFunction):
    _of = binary_accuracy


class CategoricalAccuracy(_OfAFunction):
    _of = categorical_accuracy


class SparseCategoricalAccuracy(_OfAFunction):
    _of = sparse_categorical_accuracy


class MeanAbsoluteError(_OfAFunction):
    _of = loss_functions.mean_absolute_error


class MeanSquaredError(_OfAFunction):
    _of = loss_functions.mean_squared_error


class RootMeanSquaredError(MeanSquaredError):
    def result(self) -> Tensor:
        return sqrt(super().result())


class BinaryCrossentropy(_OfAFunction):
    _of = loss_functions.binary_crossentropy


class CategoricalCrossentropy(_OfAFunction):
    _of = loss_functions.categorical_crossentropy


class SparseCategoricalCrossentropy(_OfAFunction):
    _of = loss_functions.sparse_categorical_crossentropy


class Precision(Mean):
    """Of the examples that are called positive, the share that are."""

    def __init__(
        self, thresholds: Any = None, *, name: str | None = None, dtype: Any = None, **more: Any
    ) -> None:
        several = thresholds if isinstance(thresholds, list | tuple) else None
        refuse(type(self).__name__, **{"a list of thresholds": several}, **more)
        super().__init__(name, dtype)
        self.threshold = 0.5 if thresholds is None else thresholds

    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> None:  # type: ignore[override]
        y_true, y_pred = of_one_rank(*as_floats(y_true, y_pred))
        are, called = (
            cast(cast(y_true, "bool"), self.dtype),
            cast(y_pred > self.threshold, self.dtype),
        )
        counted = self._counted(are, called)
        if sample_weight is not None:
            counted, weights = of_one_rank(counted, cast(sample_weight, self.dtype))
            counted = counted * weights
        self.total.assign_add(reduce_sum(counted * reshape(are * called, counted.shape)))
        self.count.assign_add(reduce_sum(counted))

    def _counted(self, are: Tensor, called: Tensor) -> Tensor:
        return called


class Recall(Precision):
    """Of the examples that are positive, the share that are called so."""

    def _counted(self, are: Tensor, called: Tensor) -> Tensor:
        return are


_BY_NAME = loss_functions.BY_NAME | by_name(
    *(Accuracy, BinaryAccuracy, CategoricalAccuracy, SparseCategoricalAccuracy, Precision, Recall),
    *(MeanAbsoluteError, MeanSquaredError, RootMeanSquaredError),
)


def get(identifier: Any) -> Any:
    return look_up("metric", identifier, _BY_NAME)
