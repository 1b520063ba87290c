"""Functions whose arguments or meaning were different in TensorFlow 1."""

import inspect
from collections.abc import Callable
from inspect import Parameter
from typing import Any

from tapelab import tf
from tapelab.engine.operators.convert import alike, to_tensor
from tapelab.engine.tensor import Tensor
from tapelab.ops.arrays import gathering
from tapelab.ops.arrays.shaping import reshape

# TensorFlow 1's name for an argument, and today's.
_RENAMED = {
    "device_name_or_function": "device_name",
    "dim": "axis",
    "dimension": "axis",
    "keep_dims": "keepdims",
    "preferred_dtype": "dtype_hint",
    "reduction_indices": "axis",
    "tensor": "input",
}
# These change no result. An initializer's dtype is decided by its variable.
_IGNORED = ("colocate_gradients_with_ops", "dtype")


def old_form(function: Callable[..., Any], order: str) -> Callable[..., Any]:
    """The same function, with TensorFlow 1's names for its arguments, and in this order."""
    own = inspect.signature(function).parameters

    def today(name: str) -> str:
        return name if name in own else _RENAMED.get(name, name)

    def parameter(name: str) -> Parameter:
        default = own[today(name)].default if today(name) in own else None
        return Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=default)

    signature = inspect.Signature(
        [*map(parameter, order.split()), Parameter("others", Parameter.VAR_KEYWORD)]
    )

    def call(*args: Any, **kwargs: Any) -> Any:
        bound = signature.bind(*args, **kwargs).arguments
        bound |= bound.pop("others", {})
        # Where an argument came under both of its names, the one that is not None counts.
        given = {today(name): None for name in bound}
        given |= {today(name): value for name, value in bound.items() if value is not None}
        return function(**{k: v for k, v in given.items() if k in own or k not in _IGNORED})

    vars(call)["__signature__"] = signature
    return call


def random_normal_initializer(
    mean: float = 0.0, stddev: float = 1.0, seed: int | None = None, dtype: Any = None
) -> Any:
    """Its deviation is 1 by default, where today's is 0.05."""
    return tf.random_normal_initializer(mean, stddev, seed)


def random_uniform_initializer(
    minval: float = 0.0, maxval: float | None = None, seed: int | None = None, dtype: Any = None
) -> Any:
    """From 0 to 1 by default, where today's is from -0.05 to 0.05."""
    return tf.random_uniform_initializer(minval, 1.0 if maxval is None else maxval, seed)


def where(condition: Any, x: Any = None, y: Any = None, name: str | None = None) -> Tensor:
    """Like tf.where, but a vector of conditions chooses whole rows."""
    if x is not None and y is not None:
        condition, (x, y) = to_tensor(condition), alike("where", x, y)
        if condition.ndim == 1 and (x.ndim or 0) > 1:
            condition = reshape(condition, [-1] + [1] * (x.ndim - 1))
    return gathering.where(condition, x, y)


def div(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Python 2's `/`: integers are rounded down."""
    a, b = alike("div", x, y)
    return a / b if a.dtype.is_floating else a // b
