"""The loss along the first update: what a shorter or a longer step would have done."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tapelab.experiments.step.step_copy import StepCopy, once

_MULTIPLES = [10.0**power for power in range(-9, 7)]  # rates that people try span all of these


@dataclass(frozen=True)
class LineSearch:
    before: float
    after: dict[float, float]  # by the multiple of the update that was taken

    @property
    def best(self) -> float:
        """The shortest multiple that gains nearly all that can be gained before the loss rises."""
        falling = {min(self.after): self.before}
        for multiple, loss in self.after.items():
            if not loss <= min(falling.values()) + 1e-4 * abs(self.before):  # less is rounding
                break
            falling[multiple] = loss
        lowest = min(falling.values())
        if lowest >= self.before:
            return max(falling)
        return next(
            m for m, loss in falling.items() if loss - lowest <= 0.1 * (self.before - lowest)
        )

    @property
    def highest(self) -> float:
        """The highest finite loss on the way to where the update went."""
        losses = [loss for multiple, loss in self.after.items() if multiple <= 1]
        return max(filter(math.isfinite, losses), default=self.before)


@once
def line_search(copy: StepCopy) -> LineSearch | None:
    loss_at = loss_along_the_update(copy)
    if loss_at is None:
        return None
    return LineSearch(loss_at(0), {multiple: loss_at(multiple) for multiple in _MULTIPLES})


def loss_along_the_update(copy: StepCopy) -> Callable[[float], float] | None:
    """By the multiple of the update, on the step's own batch. None if it moved no weight."""
    updates = copy.loop.updates.by_call[copy.network.context.call]
    moved = {update.variable: step for update in updates if (step := update.step) is not None}
    if not any(step.any() and np.isfinite(step).all() for step in moved.values()):
        return None

    def loss_at(multiple: float) -> float:
        weights = [x.array + multiple * moved.get(x.id, 0) for x in copy.parts.weights]
        return float(copy.unchanged.values([*weights, *copy.batch, *copy.draws()])[0].sum())

    return loss_at
