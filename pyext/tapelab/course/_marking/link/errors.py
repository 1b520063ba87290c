"""An exception as JSON, and one like it in the other process."""

import builtins
from typing import Any

from tapelab.course._checking.answers import is_a_blank, line_of
from tapelab.course._checking.comparing import Blank
from tapelab.course._marking.link import engines

_MOST_CHARACTERS = 1000


class TimeUp(KeyboardInterrupt):
    """A cell or a check has had its share of the time."""


def error_as_json(error: BaseException, file: str) -> list[Any]:
    """Its name, the names of the classes above it, its message, and its line in `file`."""
    kinds = [kind.__name__ for kind in type(error).__mro__]
    bases = ["Blank"] if is_a_blank(error) else kinds
    return [kinds[0], bases, str(error)[:_MOST_CHARACTERS], line_of(error, file)]


def error_from_json(written: list[Any], ends_a_loop: bool) -> BaseException:
    """Anywhere but from `next`, a StopIteration could end a check's loop before its first case."""
    name, bases, message, line = written
    if "TimeUp" in bases:
        return TimeUp()
    if "Blank" in bases:
        return Blank()
    known = [_class_named(base) for base in bases if ends_a_loop or base != "StopIteration"]
    text = str(message)[:_MOST_CHARACTERS]
    members = {
        "__init__": lambda self: None,
        "__str__": lambda self: text,
        "message": text,
        "students_line": line if isinstance(line, int) else None,
    }
    error: Exception = type(name[:80], (next(filter(None, known), Exception),), members)()
    return error


def _class_named(name: str) -> type[Exception] | None:
    for home in (builtins, *(tf.errors for tf in engines.loaded())):
        kind = vars(home).get(name)
        if isinstance(kind, type) and issubclass(kind, Exception):
            return None if issubclass(kind, BaseExceptionGroup) else kind
    return None
