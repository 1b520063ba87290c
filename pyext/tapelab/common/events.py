"""What an engine reports about tapes, optimizers and exits to numpy."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:  # it would slow the import of tf
    from tapelab.common.frames import CallStack


class OptimizerInfo(NamedTuple):
    """An optimizer as it was at one step."""

    made_at: "CallStack" = ()
    rate: float | None = None
    algorithm: str = ""  # such as "Adam"
    settings: Mapping[str, float] = MappingProxyType({})  # those that are set, by Keras's names
    rate_set_at: "CallStack" = ()  # the line that last changed the rate, or made its schedule

    @property
    def decays(self) -> bool:
        return "weight_decay" in self.settings

    @property
    def clips(self) -> bool:
        return any(name in self.settings for name in ("clipnorm", "clipvalue", "global_clipnorm"))


TapeChange = Literal["enter", "enter twice", "exit", "pause", "resume", "reset"]
# How a tensor's numbers were handed to numpy or Python.
Exit = Literal["numpy", "float", "int", "bool", "index"]
