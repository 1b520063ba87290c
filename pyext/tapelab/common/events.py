"""What an engine reports about tapes, optimizers and exits to numpy."""

from typing import Literal, NamedTuple

from tapelab.common.frames import CallStack


class OptimizerInfo(NamedTuple):
    """How an optimizer was made."""

    made_at: CallStack = ()
    rate: float | None = None  # None for a schedule
    decays: bool = False
    clips: bool = False


TapeChange = Literal["enter", "enter twice", "exit", "pause", "resume", "reset"]
# How a tensor's numbers were handed to numpy or Python.
Exit = Literal["numpy", "float", "int", "bool", "index"]
