"""Losses side by side: the model against a constant and its copies, and in its two modes."""

import math
from collections.abc import Sequence

from tapelab.experiments.plots.plot import Bar, Bars
from tapelab.experiments.step.modes import ModeLosses
from tapelab.experiments.training.standing import Losses
from tapelab.experiments.training.trials import Trial
from tapelab.trace.numbers import figure

_MOST_TRIALS = 5


def against_a_constant(losses: Losses, trials: Sequence[Trial]) -> Bars:
    constant, floor = losses.constant, losses.floor
    origin = min(0.0, floor or 0)

    def bar(label: str, loss: float, role: str = "other") -> Bar:
        return Bar(label, figure(loss), (loss - origin) / (constant - origin), role)

    def of_a_trial(trial: Trial) -> Bar:
        label, left = f"a copy, {trial.change.words}", trial.error_left
        if not math.isfinite(left):
            return Bar(label, "not finite", math.inf)
        if not trial.has_other_targets:
            return bar(label, trial.loss)
        # Its loss is in other units, so only its share of its own constant's error is comparable.
        length = ((floor or 0) + left * (constant - (floor or 0)) - origin) / (constant - origin)
        return Bar(label, f"{max(left, 0.01):.0%} of a constant's", length)

    trials = _best(trials)
    bars = [
        bar("untrained", losses.start),
        bar("its mean output" if floor is None else "the best constant", constant, "reference"),
        bar("your model", losses.end, "own"),
        *map(of_a_trial, trials),
        *([] if floor is None else [bar("the lowest possible", _tidy(floor, constant))]),
    ]
    caption = (
        f"Each bar is a loss on {losses.measured_on}. The dashed line is that of giving every "
        "example the same answer."
    )
    if trials:
        caption += f" Each copy trained for {trials[0].steps} steps from the first weights."
    return Bars("The model against a constant", caption, ["not-learning"], bars)


def _best(trials: Sequence[Trial]) -> list[Trial]:
    first_of_each = {trial.change.words: trial for trial in reversed(trials)}
    best = sorted(first_of_each.values(), key=lambda trial: trial.error_left)[:_MOST_TRIALS]
    return best[::-1]


def _tidy(floor: float, constant: float) -> float:
    """The search for a floor stops near it, so it cannot tell a tiny one from 0."""
    return 0.0 if abs(floor) < 0.01 * abs(constant) else floor


def in_both_modes(losses: ModeLosses) -> Bars:
    named = [
        ("untrained", losses.untrained, "reference"),
        ("trained, in training mode", losses.training, "other"),
        ("trained, in inference mode", losses.inference, "own"),
    ]
    bars = [Bar(label, figure(x), x / losses.untrained, role) for label, x, role in named]
    caption = "Each bar is a loss on the same batches. `evaluate` runs in inference mode."
    return Bars("Training and inference modes", caption, ["mode-mismatch"], bars)
