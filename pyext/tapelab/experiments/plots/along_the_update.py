"""The loss along the first update, finely enough to draw as a curve."""

import math
from collections.abc import Iterable

from tapelab.analysis.step.update_rule import update_rule_of
from tapelab.experiments.plots.plot import LossAlongALine
from tapelab.experiments.step.line_search import LineSearch, line_search, loss_along_the_update
from tapelab.experiments.step.step_copy import StepCopy
from tapelab.trace.numbers import number

_PER_DECADE = 8
_ROUNDING = 1e-3  # of a loss. A smaller change is not worth pointing at
_KINDS = ["learning-rate-too-high", "learning-rate-too-low"]


def along_the_update(copy: StepCopy) -> LossAlongALine | None:
    search = line_search(copy)
    if search is None or not math.isfinite(search.before):
        return None
    losses = _around_the_best(copy, search)
    best = _lowest(search.before, losses)
    rule = update_rule_of(copy.loop)
    rate = rule.rates[0][1] if rule and rule.rates[0][0] == copy.network.context.call.round else 0
    return LossAlongALine(
        "The loss along the first update",
        _caption(search.before, losses, best, rate),
        _KINDS,
        "learning rate" if rate else "multiple of the update",
        [multiple * (rate or 1) for multiple in losses],
        list(losses.values()),
        search.before,
        list(losses).index(1),
        None if best is None or best in (1, max(losses)) else list(losses).index(best),
    )


def _around_the_best(copy: StepCopy, search: LineSearch) -> dict[float, float]:
    """By the multiple of the update, from where the loss is still flat to where it has risen."""
    loss_at, best = loss_along_the_update(copy), round(math.log10(search.best))
    assert loss_at is not None
    first, last = min(best - 2, -1), max(best + 2, 1)
    losses: dict[float, float] = {}
    for i in range(first * _PER_DECADE, last * _PER_DECADE + 1):
        multiple = 10.0 ** (i / _PER_DECADE)
        loss = search.after[multiple] if multiple in search.after else loss_at(multiple)
        if multiple > 1 and not loss <= _ceiling(search.before, losses.values()):
            break
        losses[multiple] = loss
    return losses


def _ceiling(before: float, so_far: Iterable[float]) -> float:
    """Higher than this, the curve would press its dip flat."""
    finite = [before, *filter(math.isfinite, so_far)]
    depth = max(before - min(finite), _ROUNDING * abs(before))
    return max(before + 2 * depth, *finite)


def _lowest(before: float, losses: dict[float, float]) -> float | None:
    """The shortest multiple that gains all but a hair of what can be gained, if anything can."""
    least = min(filter(math.isfinite, losses.values()), default=before)
    if before - least <= _ROUNDING * abs(before):
        return None
    return next(m for m, loss in losses.items() if loss - least <= _ROUNDING * (before - least))


def _caption(before: float, losses: dict[float, float], best: float | None, rate: float) -> str:
    taken = f"On its own batch, the first step {_effect(before, losses[1])}."
    if best is None:
        return f"{taken} No length that was tried lowers it by more than {_ROUNDING:.1%}."
    if best == 1:
        return f"{taken} That is as low as it goes in this direction."
    if best == max(losses) > 1:
        return f"{taken} It is still falling at the longest step that was tried."
    times = f"{number(max(best, 1 / best), 2)} times {'longer' if best > 1 else 'shorter'}"
    with_a_rate = f", with a rate of {number(best * rate, 2)}," * bool(rate)
    return f"{taken} A step {times}{with_a_rate} gets {number(losses[best], 3)}."


def _effect(before: float, after: float) -> str:
    """With enough digits to show a small change."""
    digits = next((n for n in (3, 4) if number(before, n) != number(after, n)), None)
    if digits is None:
        return f"leaves the loss at {number(before, 3)}"
    return f"takes the loss from {number(before, digits)} to {number(after, digits)}"
