"""How far a run got, between a constant prediction and a perfect one."""

import math
from collections.abc import Sequence

import numpy as np

from tapelab.analysis.step.update_rule import update_rule_of
from tapelab.common.arrays import Array
from tapelab.experiments.step.examples import Examples, training_batches
from tapelab.experiments.step.free_outputs import Bounds, free_outputs
from tapelab.experiments.step.line_search import line_search
from tapelab.experiments.step.step_copy import Arrays, StepCopy
from tapelab.experiments.training.optimizers import UnknownOptimizer
from tapelab.experiments.training.poor_run import LEARNED, PoorRun
from tapelab.experiments.training.standing import Losses, standing
from tapelab.trace.numbers import is_finite

_FEWEST_STEPS = 20  # a shorter run is judged only if it diverges
_GROWTH = 10  # times its first size. No loss gets there by the luck of its batches
_NOT_JUDGED = "How well it learns was not judged"
_PLAINLY, _WELL = 0.1, 0.25  # shares of a constant's error: by a rough measure, and a careful one


def poor_run(copy: StepCopy) -> PoorRun | None:
    """None if the run learned well, or if there is no telling how well it should have."""
    history = copy.loop.history
    if history.first_not_finite == 0 or not copy.has_a_fixed_goal():
        copy.left_open = f"{_NOT_JUDGED}, since its goal moves as it trains."
        return None
    has_grown = _has_grown(copy)
    if not has_grown and history.steps < _FEWEST_STEPS:
        copy.left_open = f"{_NOT_JUDGED}, since the run has fewer than {_FEWEST_STEPS} steps."
        return None
    if copy.parts.outputs and _is_plainly_learning(copy):
        _note_success(copy)
        return None
    examples = _examples(copy) if copy.parts.outputs else None
    bounds = free_outputs(copy).bounds(examples.to_judge()) if examples else None
    if examples and bounds and bounds.leave_room and (examples.are_enough or not has_grown):
        examples.require_enough()
        return _against_a_constant(copy, examples, bounds, has_grown)
    copy.left_open = f"{_NOT_JUDGED}, since there is no constant prediction to compare it with."
    return _against_its_start(copy) if has_grown else None


def _note_success(copy: StepCopy) -> None:
    copy.has_learned = True
    copy.checks_passed.append("the model beats a constant by far")


def _has_grown(copy: StepCopy) -> bool:
    history = copy.loop.history
    losses = [p.loss for p in history.points if p.loss is not None and math.isfinite(p.loss)]
    if history.first_not_finite == 1 and (search := line_search(copy)):
        losses.append(search.highest)  # it got there in one step
    return bool(losses) and max(losses) > losses[0] + _GROWTH * abs(losses[0])


def _is_plainly_learning(copy: StepCopy) -> bool:
    """From the last step alone. It runs only the loss, so it is quick for any model."""
    first, last = copy.parts, copy.last
    forms = [[x.shape for x in (*parts.outputs, *parts.data)] for parts in (first, last)]
    if copy.loop.history.first_not_finite is not None or forms[0] != forms[1]:
        return False
    free, outputs = free_outputs(copy), [y.array for y in last.outputs]
    batch, means = [x.array for x in last.data], [y.mean(0, keepdims=True) for y in outputs]
    untrained = free.losses([y.array for y in first.outputs], copy.batch)
    losses, constant = free.losses(outputs, batch), free.losses(means, batch)
    is_learning = np.all((losses >= 0) & (losses < _PLAINLY * np.minimum(constant, untrained)))
    if is_learning:
        _note_losses(copy, "one training batch", untrained, losses, constant)
    return bool(is_learning)


def _note_losses(copy: StepCopy, measured_on: str, *losses: Array | None) -> None:
    totals = [float(terms.sum()) for terms in losses if terms is not None]
    standing(copy).losses = Losses(measured_on, *totals)


def _examples(copy: StepCopy) -> Examples | None:
    """None unless the rows are examples, which shows in their order making no difference."""
    parts, free = copy.parts, free_outputs(copy)
    batches = training_batches(copy) if parts.data else []
    if not batches or not all(is_finite(x) for batch in batches for x in batch):
        return None
    order, outputs = np.random.default_rng(0).permutation(parts.batch_size), free.random_outputs(0)
    shuffled = free.losses([y[order] for y in outputs], [x[order] for x in copy.batch])
    is_the_same = np.allclose(shuffled, free.losses(outputs, copy.batch), rtol=1e-3)
    return Examples.in_batches(batches) if is_the_same else None


def _against_a_constant(
    copy: StepCopy, examples: Examples, bounds: Bounds, has_grown: bool
) -> PoorRun | None:
    start, end = _first_and_last_losses(copy, examples.to_judge())
    _note_losses(copy, "a sample of the data", start, end, bounds.constant, bounds.floor)
    left = bounds.error_left(end)
    has_diverged = has_grown and left > 2 * max(1, bounds.error_left(start))
    if left < _WELL:
        _note_success(copy)
    if left < _WELL or not (has_diverged or copy.loop.history.steps >= _FEWEST_STEPS):
        return None
    copy.has_learned = left < LEARNED
    if left < 0.9:  # by more than the choice of examples could account for
        copy.checks_passed.append("the model beats a constant")
    else:
        copy.left_open = "So far the model does no better than a constant prediction."
    if (rule := update_rule_of(copy.loop)) is None:
        raise UnknownOptimizer
    return PoorRun(copy, rule, examples, bounds, start, end, has_diverged)


def _against_its_start(copy: StepCopy) -> PoorRun | None:
    """Where the loss has no floor or no examples, only divergence is sure to be wrong."""
    rule = update_rule_of(copy.loop)
    if rule is None:  # it may climb on purpose
        return None
    start, end = _first_and_last_losses(copy, [copy.batch])
    bounds = Bounds(start, start - abs(start))
    if not bounds.leave_room or bounds.error_left(end) < _GROWTH**2:  # it may start near 0
        return None
    return PoorRun(copy, rule, None, bounds, start, end, has_diverged=True)


def _first_and_last_losses(copy: StepCopy, batches: Sequence[Arrays]) -> tuple[Array, Array]:
    """A run that stopped being finite ends at NaN, whatever its last finite weights give."""
    start, end = (copy.losses(w, batches) for w in (copy.first_weights, copy.last_weights))
    if copy.loop.history.first_not_finite is not None:
        end = np.full_like(end, math.nan)
    return start, end
