"""What can be said of a loop that is still running.

An alert gives a figure that was measured, and never a cause or a verdict. Those are for the
findings, so the two cannot disagree.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from tapelab.analysis.wording import likewise
from tapelab.trace.numbers import number
from tapelab.trace.training.history import History, StepFigures

# No loss grows this much by the luck of its batches, even from a start near 0. Code that
# updates by hand may be climbing on purpose, as in DeepDream, so it has more room.
_GROWTH, _GROWTH_BY_HAND = 100, 10**6
_FIRST_STEPS = 3
_LATEST_STEPS = 5  # all of them must show it, so that one odd batch does not


class Alert(NamedTuple):
    label: str  # for the curves
    text: str
    step: int | None  # where it began, if that is one place
    is_problem: bool  # False if it may be meant


def alerts_of(history: History, name_of: Callable[[int], str]) -> Iterator[Alert]:
    if history.first_not_finite is not None:
        failed = [point for point in history.curve if not point.is_finite]
        yield from (_not_finite(history, point) for point in failed[:1])
    else:
        yield from _growth(points := history.points)
        yield from _standstill(points)
    if history.without_gradient:
        first, *others = (f"`{name_of(key)}`" for key in sorted(history.without_gradient))
        yield Alert("", f"The gradient of {first} is None.{likewise(others)}", None, False)


def _not_finite(history: History, point: StepFigures) -> Alert:
    figures = {"loss": point.loss, "gradient": point.gradient_norm, "update": point.update_norm}
    what, value = next((k, x) for k, x in figures.items() if not math.isfinite(x or 0))
    word = "NaN" if math.isnan(value or 0) else "infinite"
    text = f"The {what} became {word} at {history.place(point.step)}."
    return Alert(f"{word} {what}", text, point.step, True)


def _growth(points: list[StepFigures]) -> Iterator[Alert]:
    losses = [point.loss for point in points if point.loss is not None]
    if len(losses) < 1 + _LATEST_STEPS or not any(point.update_norm for point in points):
        return
    factor = _GROWTH if any(point.rate for point in points) else _GROWTH_BY_HAND
    first, latest = losses[:-_LATEST_STEPS][:_FIRST_STEPS], losses[-_LATEST_STEPS:]
    # A loss that starts below 0, as a critic's may, has no size to compare with.
    if min(first) > 0 and min(latest) > factor * first[0] and min(latest) > max(first):
        text = f"The loss is over {factor:,} times what it was at first, {number(first[0], 3)}."
        yield Alert("", text, None, True)


def _standstill(points: list[StepFigures]) -> Iterator[Alert]:
    """Only since the start: a run that has converged stands still too."""
    updates = [point.update_norm for point in points if point.rate is not None]
    known = [update for update in updates if update is not None]
    if len(known) >= _LATEST_STEPS and not any(known):
        yield Alert("", "The optimizer's updates have not changed the weights.", None, False)
