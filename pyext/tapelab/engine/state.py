"""The tapes and observers that are active right now. Each thread has its own."""

import contextvars
import threading
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

if TYPE_CHECKING:  # it would slow the import of tf
    from tapelab.common.frames import CallStack

T = TypeVar("T")


class State:
    """Its members are typed Any, because the modules that define them import this one."""

    def __init__(self, observers: tuple[Any, ...]) -> None:
        self.recorders: tuple[Any, ...] = ()  # the tapes that are recording
        self.accumulators: tuple[Any, ...] = ()  # forward mode's counterpart of those
        self.observers = observers
        # While set, this graph is handed each operation in place of numpy: see apply.py.
        self.builder: Any = None
        # The labels of the within() calls that are running, outermost first.
        self.scopes: tuple[str, ...] = ()
        self.name_scope = ""  # what the names of new variables begin with
        # While set, operations count as written there, whatever the stack says.
        self.call_stack: CallStack | None = None
        # Like TensorFlow, we make inf and NaN in silence. numpy keeps that setting in
        # a context variable, and one prepared context is cheaper than errstate per op.
        self.silence = contextvars.Context()
        self.quietly = self.silence.run
        self.quietly(np.seterr, all="ignore")

    def push(self, recorder: object) -> None:
        self.recorders += (recorder,)

    def remove(self, recorder: object) -> None:
        if recorder in self.recorders:
            index = self.recorders.index(recorder)
            self.recorders = self.recorders[:index] + self.recorders[index + 1 :]

    def forget(self, observer: object) -> None:
        self.observers = tuple(o for o in self.observers if o is not observer)


class Threads:
    """Every thread's state, and the observers that they all have."""

    def __init__(self) -> None:
        self.observers: tuple[Any, ...] = ()
        self._states: weakref.WeakSet[State] = weakref.WeakSet()

    def new_state(self) -> State:
        state = State(self.observers)
        self._states.add(state)
        return state

    def observe(self, observer: object) -> None:
        self.observers += (observer,)
        for state in list(self._states):
            state.observers += (observer,)

    def forget(self, observer: object) -> None:
        self.observers = tuple(o for o in self.observers if o is not observer)
        for state in list(self._states):
            state.forget(observer)


class _PerThread(threading.local):
    def __init__(self, threads: Threads) -> None:
        self.all, self.state = threads, threads.new_state()


thread = _PerThread(Threads())


@contextmanager
def changed(**fields: Any) -> Iterator[None]:
    """Set fields of this thread's state for the length of a block."""
    state = thread.state
    before = {name: getattr(state, name) for name in fields}
    try:
        for name, value in fields.items():
            setattr(state, name, value)
        yield
    finally:
        for name, value in before.items():
            setattr(state, name, value)


def unrecorded() -> AbstractContextManager[None]:
    """A block whose operations nothing differentiates."""
    if thread.state.recorders or thread.state.accumulators:
        return changed(recorders=(), accumulators=())
    return nullcontext()  # which is quicker, and most updates come this way


def unobserved() -> AbstractContextManager[None]:
    """A block whose operations nothing differentiates, and no recording shows."""
    return changed(recorders=(), accumulators=(), observers=())


def internal_ops() -> AbstractContextManager[None]:
    """A block of the library's own work. Observers see it only if a tape might record it."""
    return changed() if thread.state.recorders else changed(observers=())


def named(tensor: T, name: str | None) -> T:
    """Names mean nothing to eager tensors, but a graph that is being built may want them."""
    if name and thread.state.builder is not None:
        thread.state.builder.rename(tensor, name)
    return tensor
