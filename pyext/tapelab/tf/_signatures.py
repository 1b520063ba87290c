"""TensorFlow's argument names, put around the ops that are called like functions."""

from collections.abc import Callable
from typing import Any

from tapelab.engine.tensor import Tensor


def unary(op: Callable[[Any], Tensor], public_name: str) -> Callable[..., Tensor]:
    def function(x: Any, name: str | None = None) -> Tensor:
        return op(x)

    function.__name__ = function.__qualname__ = public_name
    return function


def binary(op: Callable[[Any, Any], Tensor], public_name: str) -> Callable[..., Tensor]:
    def function(x: Any, y: Any, name: str | None = None) -> Tensor:
        return op(x, y)

    function.__name__ = function.__qualname__ = public_name
    return function
