"""The light observer for plain cells: it marks each tensor with where it came from.

That is enough for a later %%tape cell to say that a value was computed too early, or
that a name no longer holds the variable that it once did.
"""

from sys import _getframe
from types import FrameType
from typing import Any, NamedTuple

from tapelab.engine.convert import pair
from tapelab.engine.observer import Call, Observer
from tapelab.engine.op import Attrs, Op, Tensors
from tapelab.engine.places import Place
from tapelab.engine.state import thread
from tapelab.engine.tensor import Operand, Tensor
from tapelab.engine.variable import READ, Variable
from tapelab.trace.source import is_users

_MOST_ROOTS = 32
_NO_ROOTS: dict[int, Place] = {}
_TAKING_OPERANDS = pair.__code__
_ASSIGNING = Variable._change.__code__
_library_files: set[str] = set()


class Stamp(NamedTuple):
    place: Place
    # The variables and constants that the value was computed from, with their places.
    roots: dict[int, Place]


class Stamper(Observer):
    """It runs for every op, so it leaves plain tuples, and `stamp_of` makes Stamps of them."""

    def __init__(self) -> None:
        self._calls = 0
        self.familiar: set[int] = set()  # the variables that `variable_read` is spared

    def call_started(self, call: Call) -> None:
        self._calls += 1
        state, tape = thread.state, call.tape._tape
        # With no observer, the backward pass takes a shortcut. We stay for a user's own rule.
        if len(state.observers) == 1 and not state.recorders and tape is not None:
            for entry in tape.entries:
                if entry[0].carried:
                    return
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
        place = _users_line(_getframe(2)) or ()
        variable._stamp = (place, {variable._id: place})

    def variable_read(self, variable: Variable) -> None:
        """For a subclass, which need not then hear of every op."""

    def op_ran(self, op: Op, inputs: Tensors, outputs: Tensors, attrs: Attrs) -> None:
        if self._calls:  # nobody holds on to the middle of a backward pass
            return
        frame = _getframe(3)  # past this frame, the engine's `run` and its caller
        if op is READ:
            variable: Any = inputs[0]
            if variable._id not in self.familiar:
                self.variable_read(variable)
            if frame.f_code is _TAKING_OPERANDS:  # it goes straight into an op: only roots matter
                outputs[0]._stamp = getattr(variable, "_stamp", None)
                return
        place, roots = _users_line(frame), _NO_ROOTS
        if place is None:
            return
        for x in inputs:
            if stamp := getattr(x, "_stamp", None):
                if not roots:
                    roots = stamp[1]
                elif len(roots) < _MOST_ROOTS:
                    roots = roots | stamp[1]
        for output in outputs:
            output._stamp = (place, roots if inputs else {output._id: place})


def _users_line(frame: FrameType | None) -> Place | None:
    """None inside an assignment, whose arithmetic nobody can hold on to."""
    while frame is not None:
        code = frame.f_code
        if code is _ASSIGNING:
            return None
        if code.co_filename not in _library_files:
            if is_users(code.co_filename):
                return ((code, frame.f_lasti),)
            _library_files.add(code.co_filename)
        frame = frame.f_back
    return ()


def stamp_of(operand: Operand) -> Stamp | None:
    stamp = getattr(operand, "_stamp", None)
    return None if stamp is None else Stamp(*stamp)
