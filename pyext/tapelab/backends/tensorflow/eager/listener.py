"""Who hears TensorFlow in a thread, and what they need to know that it does not tell."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

from tapelab.backends.backend import Backend, Watchlist
from tapelab.backends.observer import Relay
from tapelab.backends.tensorflow import operands, private
from tapelab.backends.tensorflow.call_stack import CallStacks
from tapelab.trace.budget import LARGE
from tapelab.trace.faults import Fault, Faults
from tapelab.trace.tracer import TapeState, Tracer
from tapelab.trace.values import Value
from tapelab.vocabulary import Place, TapeChange


@dataclass(eq=False)
class Shadow:
    """What a tape follows. TensorFlow's own keeps that to itself."""

    tape: Callable[[], Any]  # a weak reference to it; or to nothing, for a cell's unnamed one
    state: TapeState
    followed: set[int] = field(default_factory=set)
    variables: set[int] = field(default_factory=set)  # the ids of those that it watches
    is_complete: bool = True  # False if it recorded where no op was heard

    @property
    def is_recording(self) -> bool:
        tape = self.tape()
        return self.state.recording if tape is None else private.is_recording(tape)


class TensorFlowObserver(Relay):
    def __init__(
        self,
        backend: Backend,
        threads: "Listeners",
        watchlist: Watchlist | None,
        tracer: Tracer | None = None,
        top: FrameType | None = None,
    ) -> None:
        super().__init__(backend, tracer, watchlist)
        self._threads, self.top = threads, top

    def here(self) -> Place:
        return self._threads.listener.here()

    def tape_changed(self, tape: Any, change: TapeChange) -> None:
        watchlist = self.watchlist
        try:  # a tape that plays a function's part is none of the user's live tapes
            self.watchlist = watchlist if self._threads.listener.place is None else None
            super().tape_changed(tape, change)
        finally:
            self.watchlist = watchlist

    def value_of(self, operand: Any) -> Value:
        if type(operand) is private.EagerTensor and self.tracer is not None:
            note = operands.note_on(operand)
            if note.value is not None and note.value.stamp is note.stamp:
                return note.value
            numbers: Any = operands.numbers_of(operand)
            value = self.tracer.budget.value(operands.id_of(operand), numbers, note.stamp)
            note.value = value if numbers.nbytes < LARGE else None  # the budget follows the rest
            return value
        return super().value_of(operand)


class Listener:
    """One thread's state."""

    def __init__(self, stacks: CallStacks) -> None:
        self._stacks, self._faults = stacks, Faults()
        self.observers: list[TensorFlowObserver] = []  # those that record
        self.is_muted = False
        self.is_asking = False  # a tape is working on an answer
        self.accumulators = 0  # forward mode's, inside their blocks
        self.shadows: list[Shadow] = []  # of the tapes that are inside their blocks
        self.place: Place | None = None  # while set, ops count as written there
        # Whatever is at work inside a hook leaves word here for another, by the hook's name.
        self.pending: dict[str, Any] = {}

    @property
    def is_on(self) -> bool:
        return bool(self.observers) and not self.is_muted

    @property
    def tracers(self) -> list[Tracer]:
        return [observer.tracer for observer in self.observers if observer.tracer]

    def here(self) -> Place:
        if self.place is not None:
            return self.place
        return self._stacks.here(self.observers[0].top if self.observers else None)

    def recording(self) -> list[Shadow]:
        if not self.shadows or private.are_tapes_stopped():
            return []
        return [shadow for shadow in self.shadows if shadow.is_recording]

    @contextlib.contextmanager
    def changed(self, **fields: Any) -> Iterator[None]:
        before = {name: getattr(self, name) for name in fields}
        try:
            vars(self).update(fields)
            yield
        finally:
            vars(self).update(before)

    def muted(self) -> contextlib.AbstractContextManager[None]:
        return self.changed(is_muted=True)

    @contextlib.contextmanager
    def guarded(self) -> Iterator[None]:
        """We are inside the user's code, which must not suffer for a bug of ours."""
        try:
            yield
        except Exception as error:
            self.failed(error)

    def failed(self, error: Exception) -> None:
        for observer in self.observers:
            observer.failed(error)
        if not self.observers:
            self._faults.add(Fault.of("the sidebar", error))

    def say(self, notice: str) -> None:
        """Tell the user of something that was not seen."""
        for tracer in self.tracers:
            tracer.unseen[notice] = None


class Listeners(threading.local):
    def __init__(self, stacks: CallStacks) -> None:
        self.listener = Listener(stacks)
