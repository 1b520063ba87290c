"""The checks of the course's own exercises: a module for each lesson.

Students' copies of the lessons call these by name, so a name stays once it has shipped.
"""

import difflib
import functools
import importlib
import inspect
import pkgutil
from collections.abc import Callable
from typing import Any

from tapelab.course._checking.verdict import Verdict


def check(name: str, *answers: Any) -> Verdict:
    """Check an answer to the course's exercise of this name."""
    checkers = all_checkers()
    if name not in checkers:
        close = difflib.get_close_matches(str(name), checkers, n=1)
        suggestion = f" Did you mean {close[0]!r}?" if close else ""
        raise ValueError(f"The course has no exercise {name!r}.{suggestion}")
    return checkers[name](*answers)


@functools.cache
def all_checkers() -> dict[str, Callable[..., Verdict]]:
    names = [m.name for m in pkgutil.iter_modules(__path__) if not m.name.startswith("_")]
    lessons = [importlib.import_module(f"{__name__}.{name}") for name in names]
    return {
        name: function
        for lesson in lessons
        for name, function in inspect.getmembers(lesson, inspect.isfunction)
        if function.__module__ == lesson.__name__ and not name.startswith("_")
    }
