"""Functions whose arguments or meaning were different in TensorFlow 1."""

from collections.abc import Callable
from typing import Any

from tapelab.engine.operators.convert import alike, to_tensor
from tapelab.engine.tensor import Tensor
from tapelab.ops.arrays import gathering
from tapelab.ops.arrays.shaping import reshape

_RENAMED = {"reduction_indices": "axis", "keep_dims": "keepdims", "dimension": "axis"}


def with_old_keywords(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def old_form(*args: Any, **kwargs: Any) -> Tensor:
        return function(*args, **{_RENAMED.get(key, key): value for key, value in kwargs.items()})

    return old_form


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


def with_dtype(initializer: Callable[..., Any]) -> Callable[..., Any]:
    """An initializer once took a dtype. The variable's own decides."""

    def old_form(*args: Any, dtype: Any = None, **kwargs: Any) -> Any:
        return initializer(*args, **kwargs)

    return old_form
