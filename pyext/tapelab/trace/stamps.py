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
from tapelab.engine.tensor import Operand, Tensor
from tapelab.engine.variable import Variable
from tapelab.trace.source import is_users

_MOST_ROOTS = 32


class Stamp(NamedTuple):
    place: Place
    # The variables and constants that the value was computed from, with their places.
    roots: dict[int, Place]


class Stamper(Observer):
    def __init__(self) -> None:
        self._calls = 0

    def call_started(self, call: Call) -> None:
        self._calls += 1

    def call_ended(self, call: Call) -> None:
        self._calls -= 1

    def variable_made(self, variable: Variable, initial: Tensor) -> None:
        place = _users_line()
        variable._stamp = Stamp(place, {variable._id: place})

    def op_ran(self, op: Op, inputs: Tensors, outputs: Tensors, attrs: Attrs) -> None:
        if self._calls:  # nobody holds on to the middle of a backward pass
            return
        place = _users_line()
        for output in outputs:
            output._stamp = Stamp(place, _roots(inputs) if inputs else {output._id: place})


def _roots(inputs: Tensors) -> dict[int, Place]:
    roots: dict[int, Place] = {}
    for x in inputs:
        stamp = getattr(x, "_stamp", None)
        if stamp is not None and len(roots) < _MOST_ROOTS:
            roots = roots | stamp.roots if roots else stamp.roots
    return roots


def _users_line() -> Place:
    frame: FrameType | None = sys._getframe(3)
    while frame is not None and not is_users(frame.f_code.co_filename):
        frame = frame.f_back
    return () if frame is None else ((frame.f_code, frame.f_lasti),)


def stamp_of(operand: Operand) -> Stamp | None:
    return getattr(operand, "_stamp", None)
