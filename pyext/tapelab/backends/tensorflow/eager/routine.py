"""A training loop's tapes in a plain cell, which must cost next to nothing.

Such a tape is opened, closed, and asked for variables that it watched by itself. The sidebar
can be told all that without a mirror of the tape. Any other use goes the long way.
"""

from collections.abc import Callable, Container
from typing import Any

from tapelab.backends.observer import BaseObserver
from tapelab.backends.tensorflow import private
from tapelab.backends.tensorflow.operands import id_of, unwrapped
from tapelab.backends.tensorflow.thread_state import thread

Method = Callable[..., Any]


class Routine:
    def __init__(self, mirrored: Container[Any]) -> None:
        self._mirrored = mirrored
        self.observer: BaseObserver | None = None  # of plain cells

    def enter(self, long_way: Method, original: Method, tape: Any) -> Any:
        __tracebackhide__ = True
        if private.raw_tape(tape) is not None or not (plain := self._observer_of(tape)):
            return long_way(original, tape)
        entered = original(tape)
        try:
            plain.watchlist.tape_changed(plain.backend, tape, "enter")
        except Exception as error:
            plain.failed(error)
        return entered

    def exit(self, long_way: Method, original: Method, tape: Any, *exception: Any) -> Any:
        if not private.is_recording(tape) or not (plain := self._observer_of(tape)):
            return long_way(original, tape, *exception)
        result, watchlist = original(tape, *exception), plain.watchlist
        try:
            for variable in private.variables_on(tape):
                if id_of(variable) not in watchlist.familiar:
                    plain.watched(tape, variable, True)
            watchlist.tape_changed(plain.backend, tape, "exit")
        except Exception as error:
            plain.failed(error)
        return result

    def gradient(
        self, long_way: Method, original: Method, tape: Any, *args: Any, **kwargs: Any
    ) -> Any:
        __tracebackhide__ = True
        plain = self._observer_of(tape)
        if not plain or kwargs or thread.pending or not _are_watched(tape, *args[1:]):
            return long_way(original, tape, *args, **kwargs)
        thread.report_to_other_threads()
        try:
            thread.is_muted = True
            answer = original(tape, *args)
            try:
                plain.watchlist.answered(plain.backend, "gradient", args[1], answer)
            except Exception as error:
                plain.failed(error)
            return answer
        finally:
            thread.is_muted = False

    def _observer_of(self, tape: Any) -> Any:
        """None unless the tape can take the short way."""
        if thread.observers or thread.is_muted or tape in self._mirrored:
            return None
        return self.observer if private.is_eager() else None


def _are_watched(tape: Any, sources: Any = None, *others: Any) -> bool:
    """Whether its block is over, and they are a flat list of its variables."""
    if others or type(sources) not in (list, tuple) or not sources or private.is_recording(tape):
        return False
    return {*map(id, map(unwrapped, sources))} <= {*map(id, private.variables_on(tape))}
