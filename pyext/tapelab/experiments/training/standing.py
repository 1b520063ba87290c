"""Where a run ended, beside where it began, a constant prediction and the copies of it."""

from dataclasses import dataclass, field
from typing import NamedTuple

from tapelab.experiments.step.step_copy import StepCopy, once
from tapelab.experiments.training.trials import Trial


class Losses(NamedTuple):
    """Each is without its penalties."""

    measured_on: str
    start: float
    end: float
    constant: float
    floor: float | None = None  # None if it was not searched for


@dataclass
class Standing:
    losses: Losses | None = None  # None if the run was not compared with a constant
    trials: list[Trial] = field(default_factory=list)


@once
def standing(_: StepCopy) -> Standing:
    """It is filled in as the experiments are made."""
    return Standing()
