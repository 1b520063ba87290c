"""Call stacks, in a form that is cheap to take for every op."""

from collections import defaultdict
from types import CodeType
from typing import NamedTuple

from tapelab.common.invocations import Invocation


class SourceSpan(NamedTuple):
    """An expression in a file."""

    filename: str
    position: tuple[int | None, ...]  # line, end line, column, end column
    invocation: Invocation | None = None


# A running function's code, and the offset of the instruction that it has reached. For code
# that a library rewrote, the span that it came from. A user's frame also has its Invocation.
Frame = tuple[CodeType, int] | tuple[CodeType, int, Invocation] | SourceSpan
# Where something happened, innermost first. A string is the label of a layer or a rule.
CallStack = tuple[Frame | str, ...]
# How the name of a file's or a cell's own code begins. IPython 7.34 renames a cell's.
TOP_LEVEL = ("<module>", "<cell line")
TANGENT = "tangent"  # the label on the ops that compute one
PENALTY = "penalty"  # and, inside a layer's, on those of its activity regulariser


def invoked(frame: Frame | str) -> Invocation | None:
    return None if isinstance(frame, str) or len(frame) == 2 else frame[2]


def invoking(frame: Frame, invocation: Invocation) -> Frame:
    if isinstance(frame, SourceSpan):
        return SourceSpan(frame.filename, frame.position, invocation)
    return frame[0], frame[1], invocation


class Rerun:
    """One run of a graph. Its ops keep the call stacks of its building, with new Invocations."""

    def __init__(self) -> None:
        self._new: defaultdict[Invocation, Invocation] = defaultdict(Invocation)

    def call_stack(self, built_at: CallStack) -> CallStack:
        return tuple(
            f if isinstance(f, str) or not (old := invoked(f)) else invoking(f, self._new[old])
            for f in built_at
        )
