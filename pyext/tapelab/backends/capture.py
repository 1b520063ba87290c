"""What capturing has in common on both engines: the life of the cell's tape."""

import abc
from collections.abc import Sequence
from typing import Any

from tapelab.backends.backend import CellOptions
from tapelab.backends.observer import BaseObserver
from tapelab.trace.tracer import TapeState, Tracer
from tapelab.trace.values import Value


class CellCapture(abc.ABC):
    """A tape that the code can name is a real one. Any other only follows ids."""

    def __init__(
        self, observer: BaseObserver, tracer: Tracer, options: CellOptions, tape: Any
    ) -> None:
        self.tracer, self.tape, self.is_bare = tracer, tape, True
        self._observer, self._options = observer, options
        self._unnamed: TapeState | None = None
        observer.on_own_tape = self._drop_cell_tape

    @abc.abstractmethod
    def _start_following(self, state: TapeState) -> None:
        """Keep the ids that the unnamed tape follows in `state.followed`, from now on."""

    @abc.abstractmethod
    def _stop_following(self) -> None: ...

    @abc.abstractmethod
    def _follow(self, operand: Any) -> None: ...

    def watch(self, operands: Sequence[Any]) -> None:
        if self.tape is not None:
            self.tape.watch(list(operands))
        for operand in operands if self._unnamed else ():
            self._follow(operand)
            self._observer.watched(self._unnamed, operand, False)

    def record_backlog(self, needed: set[int] | None) -> bool:
        return False

    def value_of(self, operand: Any) -> Value:
        return self._observer.value_of(operand)

    def _open_tape(self) -> None:
        backend = self._observer.backend
        if self.tape is not None:
            self.tracer.cell_tape.id = backend.id_of(self.tape)
            self.tape.__enter__()
            return
        key = self.tracer.cell_tape.id = backend.clock()
        self._unnamed = TapeState(key, self._options.persistent, True, None, is_empty=True)
        self._start_following(self._unnamed)
        self._observer.unnamed_tape_changed(self._unnamed, "enter")

    def _close_tape(self) -> None:
        self._observer.on_own_tape = None
        if self.tape is not None:
            self.tape.__exit__(None, None, None)
        self._close_unnamed()

    def _drop_cell_tape(self) -> None:
        """The code has tapes of its own, so nobody will ask the cell's unless the code does."""
        self.is_bare = False
        self.tracer.cell_tape.drop()
        self._close_unnamed()

    def _close_unnamed(self) -> None:
        unnamed, self._unnamed = self._unnamed, None
        if unnamed is not None:
            self._stop_following()
            if self._observer.watchlist is not None:
                self._observer.watchlist.settle_provisional(keep=self.is_bare)
            self._observer.unnamed_tape_changed(unnamed, "exit")
