"""Who observes TensorFlow in this thread, and what our hooks need to tell each other."""

import contextlib
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from tapelab.backends.blind_spots import OTHER_THREAD
from tapelab.backends.observer import BaseObserver
from tapelab.backends.tensorflow import call_stack, private
from tapelab.backends.tensorflow.patching.hooked_call import UsersError
from tapelab.common.frames import CallStack
from tapelab.trace.faults import Fault, Faults
from tapelab.trace.tracer import TapeState, Tracer
from tapelab.trace.training.history import History
from tapelab.trace.unseen import Unseen

all_observers: set[BaseObserver] = set()  # those that record, in any thread


@dataclass(eq=False)
class TapeMirror:
    """Which tensors a tape follows. TensorFlow's own tape does not tell."""

    tape: Callable[[], Any]  # a weak reference to it; or to nothing, for a cell's unnamed one
    state: TapeState
    followed: set[int] = field(default_factory=set)
    variables: set[int] = field(default_factory=set)  # the ids of those that it watches
    is_complete: bool = True  # False if it recorded while ops were not observed
    was_started: bool = False  # so if it holds nothing now, it is used up

    @property
    def is_recording(self) -> bool:
        tape = self.tape()
        return self.state.recording if tape is None else private.is_recording(tape)


class ThreadState(threading.local):
    def __init__(self) -> None:
        self._faults = Faults()
        self.observers: list[BaseObserver] = []  # those that record
        self.is_muted = False
        self.callback: Callable[..., None] | None = None  # by which TensorFlow reports its ops
        self.is_asking = False  # a tape is working on an answer
        self.accumulators = 0  # forward mode's, inside their blocks
        self.mirrors: list[TapeMirror] = []  # of the tapes that are inside their blocks
        self.call_stack: CallStack | None = None  # while set, ops count as written there
        # What one hook leaves for another that runs inside it, by a name that both use.
        self.pending: dict[str, Any] = {}

    @property
    def is_on(self) -> bool:
        return bool(self.observers) and not self.is_muted

    @property
    def tracers(self) -> list[Tracer]:
        return [observer.tracer for observer in self.observers if observer.tracer]

    def here(self) -> CallStack:
        if self.call_stack is not None:
            return self.call_stack
        return call_stack.here(self.observers[0].top if self.observers else None)

    def recording(self) -> list[TapeMirror]:
        if not self.mirrors or private.are_tapes_stopped():
            return []
        return [mirror for mirror in self.mirrors if mirror.is_recording]

    def is_under_a_real_tape(self) -> bool:
        return any(mirror.tape() for mirror in self.recording())

    @contextlib.contextmanager
    def changed(self, **fields: Any) -> Iterator[None]:
        before = {name: getattr(self, name) for name in fields}
        try:
            vars(self).update(fields)
            yield
        finally:
            vars(self).update(before)

    def muted(self) -> "_Muted":
        return _Muted()

    @contextlib.contextmanager
    def observing(self, is_wanted: bool) -> Iterator[None]:
        """For a block of many ops. Muted or not, a callback costs half as much as a small op."""
        was_muted, was_called = self.is_muted, self.callback in private.callbacks()
        try:
            self.is_muted = not is_wanted
            self._set_callback(is_wanted)
            yield
        finally:
            self.is_muted = was_muted
            self._set_callback(was_called)

    def _set_callback(self, is_wanted: bool) -> None:
        callbacks = private.callbacks()
        if self.observers and is_wanted and self.callback not in callbacks:
            callbacks.insert(0, self.callback)  # first, as `enable_check_numerics`'s may raise
            # If the list was emptied meanwhile, TensorFlow stopped reporting its slower ops.
            private.add_op_callback(self.callback)
        elif self.observers and not is_wanted and self.callback in callbacks:
            callbacks.remove(self.callback)

    def guarded(self) -> "_Guarded":
        """For our own work inside the user's code. It is muted, and a bug in it is contained."""
        return _Guarded()

    def failed(self, error: Exception) -> None:
        for observer in self.observers:
            observer.failed(error)
        if not self.observers:
            self._faults.add(Fault.of("the sidebar", error))

    def report_unseen(self, unseen: Unseen) -> None:
        for tracer in self.tracers:
            tracer.unseen[unseen] = None

    def report_sampling(self, sentence: str, loops: Iterable[History] = ()) -> None:
        for tracer in self.tracers:
            tracer.sampling[sentence] = [*loops]

    def report_to_other_threads(self) -> None:
        """Gradients are being computed here. If nothing records them, other recordings say so."""
        if all_observers and not self.observers and not self.is_muted:
            for tracer in filter(None, [observer.tracer for observer in all_observers.copy()]):
                tracer.unseen[OTHER_THREAD] = None


class _Muted:
    """Every step enters several, and one made by `contextlib` would take five times as long."""

    __slots__ = ("_was_muted",)

    def __enter__(self) -> None:
        self._was_muted, thread.is_muted = thread.is_muted, True

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        thread.is_muted = self._was_muted


class _Guarded(_Muted):
    __slots__ = ()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:  # type: ignore[override]
        try:
            if not isinstance(error, Exception) or isinstance(error, UsersError):
                return False
            thread.failed(error)
            return True
        finally:
            thread.is_muted = self._was_muted


thread = ThreadState()
