"""Keras lets a string stand for an activation, an initializer, a loss and more."""

from collections.abc import Mapping
from typing import Any

from tapelab.tf._module import snake_case
from tapelab.tf._namespaces import SWITCH


def by_name(*things: Any, **others: Any) -> dict[str, Any]:
    """A class goes by `HeNormal` and by `he_normal`."""
    named = {thing.__name__: thing for thing in things}
    return {snake_case(name): thing for name, thing in named.items()} | named | others


def look_up(kind: str, identifier: Any, offered: Mapping[str, Any]) -> Any:
    found = offered.get(identifier) if isinstance(identifier, str) else identifier
    if not callable(found):
        names = ", ".join(sorted(name for name in offered if name.islower()))
        raise ValueError(f"tapelab has no {kind} {identifier!r}. It offers: {names}. {SWITCH}")
    return found() if isinstance(found, type) else found
