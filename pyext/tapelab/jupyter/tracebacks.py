"""Ending a traceback at the user's own line, where the engine refused on purpose."""

import dis
from collections.abc import Callable
from types import TracebackType
from typing import Any

from IPython.core.interactiveshell import InteractiveShell

from tapelab.backends.registry import backends


def shorten_tracebacks(shell: InteractiveShell) -> Callable[[], None]:
    """Returns how to undo it. IPython allows one handler, and Colab has taken that."""
    their_kinds = shell.custom_exceptions
    theirs: Any = getattr(shell, "CustomTB", None)
    kinds = (*their_kinds, *backends.numpy.refusals)

    def handle(shell: InteractiveShell, kind: type[BaseException], *rest: Any, **more: Any) -> Any:
        if theirs is not None and issubclass(kind, their_kinds):
            return theirs(kind, *rest, **more)
        return _show_shortened(shell, kind, *rest, **more)

    def undo() -> None:
        if shell.custom_exceptions is kinds:  # and not if someone has replaced ours since
            shell.custom_exceptions, shell.CustomTB = their_kinds, theirs

    shell.set_custom_exc(kinds, handle)
    return undo


def _show_shortened(
    shell: InteractiveShell,
    kind: type[BaseException],
    error: BaseException,
    traceback: TracebackType,
    tb_offset: int | None = None,
) -> None:
    entries = [traceback]
    while entries[-1].tb_next is not None:
        entries.append(entries[-1].tb_next)
    # Any other failure in the engine is a bug, and then its frames are wanted.
    if _is_ours(entries[-1]) and _is_at_a_raise(entries[-1]):
        next(entry for entry in reversed(entries) if not _is_ours(entry)).tb_next = None
    shell.showtraceback((kind, error, traceback), tb_offset=tb_offset)


def _is_ours(entry: TracebackType) -> bool:
    return str(entry.tb_frame.f_globals.get("__name__")).startswith(backends.numpy.modules)


def _is_at_a_raise(entry: TracebackType) -> bool:
    return dis.opname[entry.tb_frame.f_code.co_code[entry.tb_lasti]] == "RAISE_VARARGS"
