"""The words that the engines and the explanations share. It imports nothing of either."""

import enum
from types import CodeType
from typing import Any, Literal, NamedTuple

# An array, or a numpy scalar where there are no axes: those are much faster.
Array = Any


class Spot(NamedTuple):
    """An expression in a file."""

    filename: str
    position: tuple[int | None, ...]  # line, end line, column, end column


# A running function's code, and the offset of the instruction that it has reached. For code
# that a library rewrote, the Spot that it came from.
Frame = tuple[CodeType, int] | Spot
# Where something happened, innermost first. A string is the label of a layer or a rule.
Place = tuple[Frame | str, ...]
TANGENT = "tangent"  # the label on the ops that compute one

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
    NORMALISES = enum.auto()  # its outputs add up to 1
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
