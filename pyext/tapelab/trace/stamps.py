"""The light observer for plain cells: it marks each tensor with where it came from.

That is enough for a later %%tape cell to say that a value was computed too early, or
that a name no longer holds the variable that it once did.
"""

import sys
from types import FrameType
from typing import NamedTuple

from tapelab.engine.observer import Call, Observer
from tapelab.engine.op import Attrs, Op, Tensors
from tapelab.engine.places import Place
from tapelab.engine.state import thread
from tapelab.engine.tensor import Operand, Tensor
from tapelab.engine.variable import READ, Variable
from tapelab.trace.source import is_users

_MOST_ROOTS = 32
_NO_ROOTS: dict[int, Place] = {}


class Stamp(NamedTuple):
    place: Place
    # The variables and constants that the value was computed from, with their places.
    roots: dict[int, Place]


class Stamper(Observer):
    """It runs for every op, so it leaves plain tuples, and `stamp_of` makes Stamps of them."""

    def __init__(self) -> None:
        self._calls = 0

    def call_started(self, call: Call) -> None:
        self._calls += 1
        state, tape = thread.state, call.tape._tape
        # With no observer, the backward pass takes a shortcut. We stay for a user's own rule.
        is_alone = len(state.observers) == 1 and not state.recorders
        if is_alone and tape is not None and not any(entry[0].carried for entry in tape.entries):
            state.observers = ()

    def call_ended(self, call: Call) -> None:
        self._calls -= 1
        if not thread.state.observers:
            thread.state.observers = (self,)

    def recover(self) -> None:
        """Call this between cells: an interrupt can keep a call from reporting its end."""
        self._calls = 0
        if self not in thread.state.observers:
            thread.state.observers += (self,)

    def variable_made(self, variable: Variable, initial: Tensor) -> None:
        place = _users_line()
        variable._stamp = (place, {variable._id: place})

    def variable_read(self, variable: Variable) -> None:
        """For a subclass, which need not then hear of every op."""

    def op_ran(self, op: Op, inputs: Tensors, outputs: Tensors, attrs: Attrs) -> None:
        if self._calls:  # nobody holds on to the middle of a backward pass
            return
        if op is READ:
            self.variable_read(inputs[0])  # type: ignore[arg-type]
        place, roots = _users_line(), _NO_ROOTS
        for x in inputs:
            stamp = getattr(x, "_stamp", None)
            if stamp is not None and len(roots) < _MOST_ROOTS:
                roots = roots | stamp[1] if roots else stamp[1]
        for output in outputs:
            output._stamp = (place, roots if inputs else {output._id: place})


def _users_line() -> Place:
    frame: FrameType | None = sys._getframe(3)
    while frame is not None and not is_users(frame.f_code.co_filename):
        frame = frame.f_back
    return () if frame is None else ((frame.f_code, frame.f_lasti),)


def stamp_of(operand: Operand) -> Stamp | None:
    stamp = getattr(operand, "_stamp", None)
    return None if stamp is None else Stamp(*stamp)
