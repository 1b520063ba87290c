"""The backward pass as a student would write it: one equation per value."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from tapelab.analysis.call_context import CallContext, Contribution, total
from tapelab.analysis.graph.labels import Labels
from tapelab.analysis.graph.scene import Scene, Vertex
from tapelab.analysis.notation import derivative, filled, first_few, grouped
from tapelab.common.traits import Trait
from tapelab.trace.numbers import brief
from tapelab.trace.values import Value

_MOST_OPERANDS = 8


@dataclass(frozen=True)
class Term:
    """What one use of a value adds to its gradient."""

    contribution: Contribution
    user: Vertex
    rule: str  # upstream · x
    formula: str  # ∂z/∂y · x
    numbers: str  # 18 · 3
    broadcast: str  # how a broadcast was undone, if one was


def shares_by_value(scene: Scene, context: CallContext) -> dict[Vertex, list[Contribution]]:
    """Each value's contributions, in the order in which the values' gradients were complete."""
    order = {backward: i for i, backward in enumerate(context.call.steps)}
    found: dict[Vertex, list[Contribution]] = {}
    for key, contributions in context.contributions.items():
        value = scene.value_of(key)
        if value is None:
            continue
        for contribution in contributions:
            user = scene.value_of(contribution.record.outputs[0].id)
            is_drawn = user and user is not value and (value.in_turn or not user.version)
            if is_drawn or is_of_many_rounds(contribution):
                found.setdefault(value, []).append(contribution)
    for value, contributions in found.items():
        if len(contributions) > 1:
            contributions.sort(key=lambda one: (order[one.backward], one.index))
        if value.in_turn:
            contributions[:] = _one_for_each_version(scene, contributions)
    return dict(sorted(found.items(), key=lambda item: order[item[1][-1].backward]))


def is_of_many_rounds(contribution: Contribution) -> bool:
    return Trait.STANDS_FOR_ROUNDS in contribution.record.op.traits


def _one_for_each_version(scene: Scene, contributions: list[Contribution]) -> list[Contribution]:
    by_version: dict[Vertex | None, list[Contribution]] = {}
    for contribution in contributions:
        by_version.setdefault(scene.value_of(contribution.record.outputs[0].id), []).append(
            contribution
        )
    sums = [
        (same[-1], total([contribution.gradient for contribution in same]))
        for same in by_version.values()
    ]
    return [replace(last, gradient=gradient or last.gradient) for last, gradient in sums]


def upstream_of(contribution: Contribution, write: Callable[[Value], str]) -> str:
    """A read passes on just what it gets, and may stand for several reads here."""
    arrived = (
        [contribution.gradient] if contribution.record.is_read else contribution.backward.upstream
    )
    return ", ".join(first_few(arrived, write, 3))


def term(scene: Scene, labels: Labels, context: CallContext, contribution: Contribution) -> Term:
    record, target = contribution.record, labels.target(context)
    user = scene.value_of(record.outputs[0].id)
    assert user is not None
    template, broadcast = record.op.formula(contribution.index), _broadcast(contribution)
    if broadcast:
        template = f"sum({template})"
    symbols = first_few(record.inputs, lambda x: grouped(labels.of(x)), _MOST_OPERANDS)
    upstream = ", ".join(first_few(record.outputs, lambda y: derivative(target, labels.of(y)), 3))
    rule, formula = (
        filled(template, record, symbols, grad=grad, y=grouped(labels[user]))
        for grad in ("upstream", upstream)
    )
    operands = first_few(record.inputs, lambda x: _number(context.now(x)), _MOST_OPERANDS)
    result = _number(context.now(record.outputs[0]))
    numbers = filled(template, record, operands, grad=upstream_of(contribution, _number), y=result)
    return Term(contribution, user, rule, formula, numbers, broadcast)


def _number(tensor: Value) -> str:
    return grouped(brief(tensor.numbers))


def _broadcast(contribution: Contribution) -> str:
    small, large = contribution.record.inputs[contribution.index], contribution.record.outputs[0]
    if not contribution.record.op.elementwise or small.shape == large.shape:
        return ""
    padded = (1,) * (len(large.shape) - len(small.shape)) + small.shape
    axes = np.flatnonzero(np.not_equal(padded, large.shape)).tolist() or [0]
    over = f"axis {axes[0]}" if len(axes) == 1 else f"axes {', '.join(map(str, axes))}"
    return (
        f"It was broadcast from {small.shape} to {large.shape}, so its gradient is summed over "
        f"{over}."
    )
