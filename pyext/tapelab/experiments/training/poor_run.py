"""A run that has not learned well, and the trials that may show why."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tapelab.analysis.step.update_rule import UpdateRule
from tapelab.common.arrays import Array
from tapelab.experiments.step.allowance import OutOfTime
from tapelab.experiments.step.examples import Examples
from tapelab.experiments.step.free_outputs import Bounds, FreeOutputs
from tapelab.experiments.step.line_search import LineSearch, line_search
from tapelab.experiments.step.step_copy import Arrays, StepCopy
from tapelab.experiments.training.optimizers import Optimizer
from tapelab.experiments.training.standing import standing
from tapelab.experiments.training.trials import (
    Change,
    Trial,
    require_the_same_gradients,
    seconds_per_update,
    train,
)

# A trial goes on for longer than a short run did, so that being short is not taken for a fault.
_USUAL_STEPS, _MOST_STEPS = 100, 300
# How many trials to make room for, each with the fewest steps that are worth that. One run seldom
# needs more than six, and a large model gets what it can.
_PLANS = ((6, 60), (3, 24), (1, 24))
_LONG = 40  # steps. In fewer, a slow start is no sign of anything
# A change helps if it removes this share of the error that is left, and this much of a constant's.
# Two trials that differ only in the order of their batches are seldom more than 0.1 apart.
_RELATIVE_GAIN, _GAIN = 0.4, 0.2
LEARNED = 0.75  # below this, a model has clearly learned something


@dataclass(eq=False)
class PoorRun:
    """`examples` is None for a loss that has no batch of examples, or no floor."""

    copy: StepCopy
    rule: UpdateRule
    examples: Examples | None
    bounds: Bounds
    at_the_start: Array  # each term of the loss, on the examples that are held out
    at_the_end: Array
    has_diverged: bool

    @property
    def trials(self) -> list[Trial]:
        """All that have been made."""
        return standing(self.copy).trials

    @property
    def steps(self) -> int:
        return self.copy.loop.history.steps

    @property
    def is_long(self) -> bool:
        return self.steps >= _LONG

    @property
    def error_left(self) -> float:
        return self.bounds.error_left(self.at_the_end)

    @property
    def is_mild(self) -> bool:
        """Whether it got more than half of the way from a constant to a perfect prediction."""
        return self.error_left < 0.5

    @property
    def line_search(self) -> LineSearch | None:
        return line_search(self.copy)

    @cached_property
    def to_judge(self) -> Sequence[Arrays]:
        return self.examples.to_judge() if self.examples else [self.copy.batch]

    @property
    def can_afford_trials(self) -> bool:
        return self._affordable_steps > 0

    @cached_property
    def _affordable_steps(self) -> int:
        function, left = self.copy.unchanged, self.copy.allowance.planned
        seconds = function.seconds_per_gradient + seconds_per_update(self.copy)
        judging = 1.5 * len(self.to_judge) * function.seconds_per_gradient
        for trials, fewest in _PLANS:
            # About every other trial needs a function of its own.
            each = (left - function.seconds_to_make * (1 + trials // 2)) / trials - judging
            if (steps := int(each / seconds)) >= fewest:
                return min(max(self.steps, _USUAL_STEPS), _MOST_STEPS, steps) // 4 * 4
        return 0

    @cached_property
    def trial_steps(self) -> int:
        if not self.can_afford_trials:
            raise OutOfTime
        require_the_same_gradients(self.copy)
        return self._affordable_steps

    @cached_property
    def unchanged(self) -> Trial:
        """It differs from the run only in having fewer examples, in a random order."""
        return self.trial(Change("unchanged"))

    def helps(self, trial: Trial) -> bool:
        """Whether it did far better than both the run and an unchanged copy."""
        return is_far_better(trial, self.error_left) and is_far_better(trial, self.control[0])

    @cached_property
    def control(self) -> tuple[float, float]:
        """The error that is left with no change, at its best and at the end.

        If there is no time for an unchanged copy, a run that was as long as a trial stands in.
        """
        try:
            return self.unchanged.error_left, self.unchanged.error_left_at_the_end
        except OutOfTime:
            if self.steps < self.trial_steps:
                raise
            return self.error_left, self.error_left

    def trial(self, change: Change, seed: int = 0) -> Trial:
        copy, steps = self.copy, self.trial_steps
        function = copy.whole(change.substitutes) if change.substitutes else copy.unchanged
        optimizer = self.optimizer(change.rate)
        has_other_targets = any(one.targets.id in change.substitutes for one in copy.comparisons)
        bounds = self.bounds
        if has_other_targets:
            bounds = FreeOutputs(copy, change.substitutes).bounds(self.to_judge)
        copy.allowance.require(steps * function.seconds_per_gradient)
        results, weights = [], change.weights or copy.first_weights
        for batches in self._quarters(steps, seed):
            if (trained := train(copy, function, optimizer, weights, batches)) is None:
                results = [(math.inf, math.inf)]
                break
            losses = copy.losses(weights := trained, self.to_judge, function)
            losses = losses / self._factors(change)
            left = bounds.error_left(losses) if bounds.leave_room else math.inf
            results.append((left, float(losses.sum())))
        left, loss = min(results)
        half_way, at_the_end = results[(len(results) - 1) // 2][0], results[-1][0]
        self.trials.append(
            Trial(change, steps, loss, left, half_way, at_the_end, has_other_targets)
        )
        return self.trials[-1]

    def optimizer(self, rate: float | None = None) -> Optimizer:
        return Optimizer(self.rule.algorithm, self.rule.settings, rate or self.rule.rate)

    def _quarters(self, steps: int, seed: int) -> Iterator[Sequence[Arrays]]:
        if self.examples is None:
            yield from ([self.copy.batch for _ in range(steps // 4)] for _ in range(4))
            return
        for rows in np.split(self.examples.to_train_on(steps, np.random.default_rng(seed)), 4):
            yield [*map(self.examples.batch, rows)]

    def _factors(self, change: Change) -> Array:
        """A term that is given less weight is still judged at its full size."""
        terms = [term.values[0] for term in self.copy.terms if term.outputs]
        given = [change.substitutes.get(value.id) for value in terms]
        return np.array([1.0 if one is None else one.factor for one in given] or [1.0])


@dataclass(frozen=True)
class Unexplained:
    """A poor run that no trial has found the cause of."""

    run: PoorRun


def is_far_better(trial: Trial, error_left: float) -> bool:
    most = min(LEARNED, error_left - _GAIN, (1 - _RELATIVE_GAIN) * error_left)
    return trial.error_left < most
