"""Exercises that check themselves.

A student calls `check`. A teacher writes a new exercise with `exercise`, `expect` and
`numeric_gradient`, as the course's own are written.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tapelab.course._checks import check
    from tapelab.course._comparing import expect, numeric_gradient
    from tapelab.course._exercise import exercise
    from tapelab.course._verdict import Verdict

__all__ = ["Verdict", "check", "exercise", "expect", "numeric_gradient"]

_HOMES = {
    "Verdict": "_verdict",
    "check": "_checks",
    "exercise": "_exercise",
    "expect": "_comparing",
    "numeric_gradient": "_comparing",
}


def __getattr__(name: str) -> Any:
    # Loaded on first use, as every run of pytest imports this package for its plugin.
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
