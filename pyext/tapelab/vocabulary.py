"""The words that the engines and the explanations share. It imports nothing of either."""

import enum
from collections import defaultdict
from types import CodeType
from typing import Any, Literal, NamedTuple

from tapelab.invocations import Invocation

# An array, or a numpy scalar where there are no axes: those are much faster.
Array = Any


class Spot(NamedTuple):
    """An expression in a file."""

    filename: str
    position: tuple[int | None, ...]  # line, end line, column, end column
    invocation: Invocation | None = None


# A running function's code, and the offset of the instruction that it has reached. For code
# that a library rewrote, the Spot that it came from. A user's also has the call that it is making.
Frame = tuple[CodeType, int] | tuple[CodeType, int, Invocation] | Spot
# Where something happened, innermost first. A string is the label of a layer or a rule.
Place = tuple[Frame | str, ...]
# How the name of a file's or a cell's own code begins. IPython 7.34 renames a cell's.
TOP_LEVEL = ("<module>", "<cell line")
TANGENT = "tangent"  # the label on the ops that compute one
PENALTY = "penalty"  # and, inside a layer's, on those of its activity regulariser


def invoked(frame: Frame | str) -> Invocation | None:
    return None if isinstance(frame, str) or len(frame) == 2 else frame[2]


def invoking(frame: Frame, invocation: Invocation) -> Frame:
    if isinstance(frame, Spot):
        return Spot(frame.filename, frame.position, invocation)
    return frame[0], frame[1], invocation


class Rerun:
    """One run of a graph. Its places are those of its building, but its calls are new ones."""

    def __init__(self) -> None:
        self._new: defaultdict[Invocation, Invocation] = defaultdict(Invocation)

    def place(self, built_at: Place) -> Place:
        return tuple(
            f if isinstance(f, str) or not (old := invoked(f)) else invoking(f, self._new[old])
            for f in built_at
        )


class Label(str):
    """A box's label that knows more of what it stands for."""

    kind: Literal["layer", "numpy layer", "loss", "function", "keras step"] = "function"
    made_at: Place = ()
    is_frozen = False
    frozen_at: Place = ()
    untracked: frozenset[int] = frozenset()  # the layer's variables that Keras does not list
    frozen: frozenset[int] = frozenset()  # its own variables that are not trainable just now
    regularised: frozenset[int] = frozenset()  # its variables that have a regulariser
    regularises_activity = False
    loops = False  # a layer that runs the same ops at each step of a sequence
    takes_logits = False  # a loss that was made with `from_logits=True`

    @property
    def is_layer(self) -> bool:
        return self.kind in ("layer", "numpy layer")


class OptimizerInfo(NamedTuple):
    """How an optimizer was made."""

    made_at: Place = ()
    rate: float | None = None  # None for a schedule
    decays: bool = False
    clips: bool = False


TapeChange = Literal["enter", "enter twice", "exit", "pause", "resume", "reset"]
# How a tensor's numbers were handed to numpy or Python.
Exit = Literal["numpy", "float", "int", "bool", "index"]


def memory_owner(array: Array) -> Array:
    """The array whose memory this one uses: itself, unless it is a view."""
    while hasattr(array.base, "nbytes"):
        array = array.base
    return array


class Trait(enum.StrEnum):
    """What an explanation may need to know of an op. Each op declares its own."""

    # What it does with its inputs
    ADDS = enum.auto()
    SUBTRACTS = enum.auto()
    MULTIPLIES = enum.auto()
    LINEAR = enum.auto()  # in each input that is not a divisor
    COPIES = enum.auto()  # each output is the input in the same position
    REARRANGES = enum.auto()  # it joins or reshapes, and changes no number
    TAKES_APART = enum.auto()
    SELECTS = enum.auto()  # its first input chooses between the other two
    DIVIDES = enum.auto()
    RAISES = enum.auto()  # its first input to a power
    CASTS = enum.auto()
    TRANSPOSES = enum.auto()
    TOTALS = enum.auto()  # a sum or a mean, along some axes
    TAKES_LOG = enum.auto()
    BOUNDS = enum.auto()  # the larger or the smaller of two
    # What it is in a network
    CONTRACTS = enum.auto()  # sums of products, as a layer makes with its weights
    NORMALISES = enum.auto()  # its outputs add up to 1
    LOG_NORMALISES = enum.auto()  # their exponentials do
    SQUASHES = enum.auto()  # each element into a probability
    SATURATES = enum.auto()  # it is flat far from 0, on both sides
    RECTIFIES = enum.auto()  # it is 0 below 0
    MEASURES_SIZE = enum.auto()  # how far from 0, whatever the sign
    MEASURES_ERROR = enum.auto()  # of a prediction, against a reference
    # What it means to a tape
    READS_VARIABLE = enum.auto()
    STOPS_GRADIENT = enum.auto()
    REWRAPS = enum.auto()
    STANDS_FOR_ROUNDS = enum.auto()  # of a long loop, which the recording leaves out
    # Where its slope is zero, and where it is not finite
    NEVER_FLAT = enum.auto()  # only a zero among its inputs makes the slope zero
    NO_POLE = enum.auto()  # only size makes the slope infinite
    GROWS = enum.auto()  # exponentially
    NEEDS_POSITIVE = enum.auto()  # its domain: the first input may not be below 0
