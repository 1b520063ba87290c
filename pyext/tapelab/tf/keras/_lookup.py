"""Keras lets a string stand for an activation or an initializer."""

from collections.abc import Callable, Mapping
from typing import Any


def look_up(kind: str, identifier: Any, offered: Mapping[str, Any]) -> Callable[..., Any]:
    found = offered.get(identifier) if isinstance(identifier, str) else identifier
    if not callable(found):
        raise ValueError(
            f"tapelab has no {kind} {identifier!r}. Pass a function, or one of: "
            f"{', '.join(sorted(offered))}."
        )
    function: Callable[..., Any] = found() if isinstance(found, type) else found
    return function
