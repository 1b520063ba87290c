"""The light observer for plain cells: it marks each tensor with where it came from.

That is enough for a later %%tape cell to say that a value was computed too early, or
that a name no longer holds the variable that it once did.
"""

from sys import _getframe
from typing import Any, NamedTuple

from tapelab.engine.observer import Call, Observer
from tapelab.engine.op import Attrs, Op, Tensors
from tapelab.engine.operators.elementwise import Elementwise
from tapelab.engine.places import Place
from tapelab.engine.state import thread
from tapelab.engine.tensor import Operand, Tensor
from tapelab.engine.variable import READ, REWRAP, Variable
from tapelab.source.program import is_users

_MOST_ROOTS = 32
_NO_ROOTS: dict[int, Place] = {}
_ASSIGNING = Variable._change.__code__


class Stamp(NamedTuple):
    place: Place
    # The variables and constants that the value was computed from, with their places.
    roots: dict[int, Place]


class Stamper(Observer):
    """It runs for every op, so it leaves plain tuples, and `stamp_of` makes Stamps of them."""

    def __init__(self) -> None:
        self._calls = 0
        self.familiar: dict[int, Any] = {}  # by a variable's id, the stamp of its reads

    def call_started(self, call: Call) -> None:
        self._calls += 1

    def call_ended(self, call: Call) -> None:
        self._calls -= 1

    def recover(self) -> None:
        """Call this between cells: an interrupt can strike before a call has tidied up."""
        self._calls = 0
        if self not in thread.state.observers:
            thread.state.observers += (self,)

    def variable_made(self, variable: Variable, initial: Tensor) -> None:
        self.op_ran(REWRAP, (), (variable,), {})  # type: ignore[arg-type]

    def befriend(self, variable: Operand) -> None:
        """Until `familiar` is cleared, its reads get their roots but no line of their own.

        Reads are a third of a training step's ops, and nearly all go straight into another.
        """
        stamp = stamp_of(variable)
        self.familiar[variable._id] = ((), stamp.roots if stamp else _NO_ROOTS)

    def variable_read(self, variable: Variable) -> None:
        """An unfamiliar variable was read. A subclass need not then hear of every op."""

    def op_ran(self, op: Op, inputs: Tensors, outputs: Tensors, attrs: Attrs) -> None:
        """In one piece, since a call in here shows in the time of a small training step."""
        if self._calls:  # nobody holds on to the middle of a backward pass
            return
        if op is READ:
            if stamp := self.familiar.get(inputs[0]._id):
                outputs[0]._stamp = stamp
                return
            self.variable_read(inputs[0])  # type: ignore[arg-type]

        # Each frame looked at costs time. Ours, `run` and its caller are never the user's,
        # nor is the operator or the tf function that stands before an elementwise op.
        frame: Any = _getframe(4 if type(op) is Elementwise else 3)
        while frame and not is_users((code := frame.f_code).co_filename):
            if code is _ASSIGNING:  # the arithmetic inside assign_add is never seen again
                return
            frame = frame.f_back
        place, roots = ((code, frame.f_lasti),) if frame else (), _NO_ROOTS

        for x in inputs:
            if stamp := getattr(x, "_stamp", None):
                if not roots:
                    roots = stamp[1]
                elif len(roots) < _MOST_ROOTS:
                    roots = roots | stamp[1]
        for output in outputs:
            output._stamp = (place, roots if inputs else {output._id: place})


def stamp_of(operand: Operand) -> Stamp | None:
    stamp = getattr(operand, "_stamp", None)
    return None if stamp is None else Stamp(*stamp)
