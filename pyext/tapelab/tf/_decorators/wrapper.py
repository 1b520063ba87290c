"""What TensorFlow's decorators have in common."""

import copy
import functools
from collections.abc import Callable
from typing import Any, Self


class Wrapper:
    """A decorated function. As a method it binds first, so `self` is not an argument."""

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function, updated=())
        self.python_function = function

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError

    def __get__(self, instance: Any, owner: type | None = None) -> Self:
        if instance is None or not hasattr(self.python_function, "__get__"):
            return self
        bound = copy.copy(self)
        Wrapper.__init__(bound, self.python_function.__get__(instance, owner))
        return bound


def name_of(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", type(function).__name__)
