"""TensorFlow's argument names, put around the ops that are called like functions."""

from collections.abc import Callable
from typing import Any

from tapelab.engine.state import named
from tapelab.engine.tensor import Tensor


def unary(op: Callable[[Any], Tensor], public_name: str) -> Callable[..., Tensor]:
    def function(x: Any, name: str | None = None) -> Tensor:
        return named(op(x), name)

    function.__name__ = function.__qualname__ = public_name
    return function


def binary(op: Callable[[Any, Any], Tensor], public_name: str) -> Callable[..., Tensor]:
    def function(x: Any, y: Any, name: str | None = None) -> Tensor:
        return named(op(x, y), name)

    function.__name__ = function.__qualname__ = public_name
    return function
