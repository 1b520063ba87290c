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
from tapelab.common.events import TapeChange
from tapelab.common.frames import CallStack
from tapelab.source.call_stacks import users_frame
from tapelab.trace.budget import LARGE
from tapelab.trace.faults import Fault, Faults
from tapelab.trace.tracer import TapeState, Tracer
from tapelab.trace.unseen import Unseen
from tapelab.trace.values import Value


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

    def here(self, event: str) -> CallStack:
        return self._threads.listener.here()

    def tape_changed(self, tape: Any, change: TapeChange) -> None:
        watchlist = self.watchlist
        try:  # a tape that plays a function's part is none of the user's live tapes
            self.watchlist = watchlist if self._threads.listener.call_stack is None else None
            super().tape_changed(tape, change)
        finally:
            self.watchlist = watchlist

    def value_of(self, operand: Any) -> Value:
        if type(operand) is private.EagerTensor and self.tracer is not None:
            note = operands.note_on(operand)
            if note.value is not None and note.value.provenance is note.provenance:
                return note.value
            key, numbers = operands.id_of(operand), operands.fetch(operand, note)
            if numbers.nbytes >= LARGE:  # the budget follows it, so the note must not hold on
                return self.tracer.budget.value(key, numbers, note.provenance)
            note.value = Value(key, numbers, note.provenance)
            return note.value
        return super().value_of(operand)


class Listener:
    """One thread's state."""

    def __init__(self, stacks: CallStacks) -> None:
        self._stacks, self._faults = stacks, Faults()
        self.observers: list[TensorFlowObserver] = []  # those that record
        self.is_muted = False
        self.callback: Callable[..., None] | None = None  # by which TensorFlow tells of its ops
        self.is_asking = False  # a tape is working on an answer
        self.accumulators = 0  # forward mode's, inside their blocks
        self.shadows: list[Shadow] = []  # of the tapes that are inside their blocks
        self.call_stack: CallStack | None = None  # while set, ops count as written there
        # Whatever is at work inside a hook leaves word here for another, by the hook's name.
        self.pending: dict[str, Any] = {}
        self._last_call_stack: CallStack = ()
        self._last_line: CallStack = ()

    @property
    def is_on(self) -> bool:
        return bool(self.observers) and not self.is_muted

    @property
    def tracers(self) -> list[Tracer]:
        return [observer.tracer for observer in self.observers if observer.tracer]

    def here(self) -> CallStack:
        if self.call_stack is not None:
            return self.call_stack
        return self._stacks.here(self.observers[0].top if self.observers else None)

    def line_of(self, call_stack: CallStack) -> CallStack:
        """The user's innermost frame. The steps of one kernel all ask for the same."""
        if call_stack is not self._last_call_stack:
            self._last_call_stack, self._last_line = call_stack, users_frame(call_stack)
        return self._last_line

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
    def hearing(self, is_wanted: bool) -> Iterator[None]:
        """For a block of many ops. Muted or not, a callback costs half as much as a small op."""
        was_muted, was_called = self.is_muted, self.callback in private.callbacks()
        try:
            self.is_muted = not is_wanted
            self._be_called(is_wanted)
            yield
        finally:
            self.is_muted = was_muted
            self._be_called(was_called)

    def _be_called(self, is_wanted: bool) -> None:
        callbacks = private.callbacks()
        if self.observers and is_wanted and self.callback not in callbacks:
            callbacks.insert(0, self.callback)  # first, as `enable_check_numerics`'s may raise
        elif self.observers and not is_wanted and self.callback in callbacks:
            callbacks.remove(self.callback)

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

    def report_unseen(self, what: str, reason: str, advice: str) -> None:
        for tracer in self.tracers:
            tracer.unseen[Unseen(what, reason, advice)] = None

    def report_sampling(self, sentence: str) -> None:
        for tracer in self.tracers:
            tracer.sampling[sentence] = None


class Listeners(threading.local):
    def __init__(self, stacks: CallStacks) -> None:
        self.listener = Listener(stacks)
