"""A student's answers as a check is handed them, and what their errors mean."""

import functools
import inspect
import traceback
from collections.abc import Sequence
from typing import Any

from tapelab.course._checking.comparing import Blank
from tapelab.course._checking.tape_ban import without_a_tape
from tapelab.engine import nest
from tapelab.source.call_stacks import is_users


def prepared(answers: Sequence[Any], allows_tape: bool) -> list[Any]:
    given = map(_attempted, answers)
    return [without_a_tape(x) if callable(x) and not allows_tape else x for x in given]


def _attempted(answer: Any) -> Any:
    """The answer itself, after raising Blank for any `...` in it or from it."""
    if any(leaf is ... for leaf in nest.flatten(answer)):
        raise Blank
    if not inspect.isfunction(answer):
        return answer

    @functools.wraps(answer)
    def guarded(*arguments: Any, **keywords: Any) -> Any:
        result = answer(*arguments, **keywords)
        return result if callable(result) else _attempted(result)

    return guarded


def is_a_blank(error: BaseException | None) -> bool:
    """The library raises NotImplementedError too, as for a layer that has no `call`."""
    if not isinstance(error, NotImplementedError):
        return False
    raised_in = traceback.extract_tb(error.__traceback__)[-1].filename
    return isinstance(error, Blank) or is_users(raised_in)


def file_of(answers: Sequence[Any]) -> str:
    """The cell or module where the student wrote their function, if they wrote one."""
    functions = [inspect.unwrap(answer) for answer in answers if callable(answer)]
    files = [f.__code__.co_filename for f in functions if inspect.isfunction(f)]
    return next(filter(is_users, files), "")


def line_of(error: BaseException, file: str) -> int | None:
    frames = traceback.extract_tb(error.__traceback__)
    return next((frame.lineno for frame in reversed(frames) if frame.filename == file), None)


def reason(error: Exception, line: int | None) -> str:
    if isinstance(error, AssertionError):
        return str(error) or "Your answer is not right."
    who = f"Line {line}" if line else "Trying your answer"
    return f"{who} raised {type(error).__name__}: {error}"
