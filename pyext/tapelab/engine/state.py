"""Who is listening to operations right now. Each thread has its own answer."""

from __future__ import annotations

import contextvars
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import numpy as np

if TYPE_CHECKING:
    from tapelab.engine.autodiff.forward_mode import ForwardAccumulator
    from tapelab.engine.observer import Observer
    from tapelab.engine.op import Attrs, Op, Tensors
    from tapelab.engine.places import Place
    from tapelab.engine.tensor import Tensor
    from tapelab.engine.variable import Variable

T = TypeVar("T")


class Recorder(Protocol):
    """Something that follows operations in order to differentiate them."""

    def record(self, op: Op, inputs: Tensors, outputs: Tensors, attrs: Attrs) -> None:
        """An operation has just run."""

    def variable_used(self, variable: Variable) -> None:
        """A variable is about to be read."""


class Builder(Protocol):
    """Something that takes operations down for later, instead of letting them run."""

    variable_class: type[Variable]

    def __call__(self, op: Op, inputs: Tensors, attrs: Attrs) -> list[Tensor]:
        """Stand-ins for the outputs of an operation."""

    def rename(self, tensor: Tensor, name: str) -> None:
        """The user chose a name for the operation that gave this stand-in."""

    def settled_value(self, tensor: Any) -> Any:
        """The value that a stand-in is certain to have."""


class State:
    def __init__(self) -> None:
        self.recorders: tuple[Recorder, ...] = ()
        self.accumulators: tuple[ForwardAccumulator, ...] = ()
        self.observers: tuple[Observer, ...] = tuple(_observers_of_every_thread)
        # While set, it is handed each operation in place of numpy: see apply().
        self.builder: Builder | None = None
        # The labels of the within() calls that are running, outermost first.
        self.scopes: tuple[str, ...] = ()
        # While set, operations count as written there, whatever the stack says.
        self.place: Place | None = None
        # Like TensorFlow, we make inf and NaN in silence. numpy keeps that setting in
        # a context variable, and one prepared context is cheaper than errstate per op.
        self.silence = contextvars.Context()
        self.quietly = self.silence.run
        self.quietly(np.seterr, all="ignore")
        _states.add(self)

    def push(self, recorder: Recorder) -> None:
        self.recorders += (recorder,)

    def remove(self, recorder: Recorder | None) -> None:
        if recorder in self.recorders:
            index = self.recorders.index(recorder)
            self.recorders = self.recorders[:index] + self.recorders[index + 1 :]

    def forget(self, observer: Observer) -> None:
        self.observers = tuple(o for o in self.observers if o is not observer)


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.state = State()


_observers_of_every_thread: list[Observer] = []
_states: weakref.WeakSet[State] = weakref.WeakSet()
thread = _PerThread()


def observe_every_thread(observer: Observer) -> None:
    _observers_of_every_thread.append(observer)
    for state in list(_states):
        state.observers += (observer,)


def stop_observing_every_thread(observer: Observer) -> None:
    _observers_of_every_thread.remove(observer)
    for state in list(_states):
        state.forget(observer)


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
    return changed(recorders=(), accumulators=())


def backstage() -> AbstractContextManager[None]:
    """A block of the library's own work. Observers see it only if a tape might record it."""
    return changed() if thread.state.recorders else changed(observers=())


def within(label: str, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    """Call a function. The inspector draws its operations in a box with this label."""
    state = thread.state
    outer = state.scopes
    try:
        state.scopes = (*outer, label)
        return function(*args, **kwargs)
    finally:
        state.scopes = outer
