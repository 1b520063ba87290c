"""Exercises that check themselves.

A student calls `check`. A teacher writes a new exercise with `exercise`, `expect`,
`generic_inputs` and `numeric_gradient`, as the course's own are written.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tapelab.course._checking.comparing import expect, numeric_gradient
    from tapelab.course._checking.exercise import exercise
    from tapelab.course._checking.inputs import generic_inputs, unseen_inputs
    from tapelab.course._checking.trial import part
    from tapelab.course._checking.verdict import Verdict
    from tapelab.course._checks import check

__all__ = [
    "Verdict", "check", "exercise", "expect", "generic_inputs", "numeric_gradient", "part",
    "unseen_inputs",
]  # fmt: skip

_HOMES = {
    "Verdict": "_checking.verdict",
    "check": "_checks",
    "exercise": "_checking.exercise",
    "expect": "_checking.comparing",
    "generic_inputs": "_checking.inputs",
    "numeric_gradient": "_checking.comparing",
    "part": "_checking.trial",
    "unseen_inputs": "_checking.inputs",
}


def __getattr__(name: str) -> Any:
    # Loaded on first use, as every run of pytest imports this package for its plugin.
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
