"""The backward pass as a student would write it: one equation per value."""

from dataclasses import dataclass

import numpy as np

from tapelab.explain.case import Case, Share
from tapelab.explain.graph.scene import Scene, Vertex
from tapelab.explain.names import derivative, fields_of, grouped
from tapelab.trace.numbers import brief
from tapelab.trace.values import Value


@dataclass(frozen=True)
class Term:
    """What one use of a value adds to its gradient."""

    share: Share
    user: Vertex
    rule: str  # upstream · x
    formula: str  # ∂z/∂y · x
    numbers: str  # 18 · 3
    broadcast: str  # how a broadcast was undone, if one was


def shares_by_value(scene: Scene, case: Case) -> dict[Vertex, list[Share]]:
    """Each value's shares, the values in the order in which their gradients were complete."""
    order = {backward: i for i, backward in enumerate(map(id, case.query.steps))}
    found: dict[Vertex, list[Share]] = {}
    for key, shares in case.shares.items():
        value = scene.value_of(key)
        for share in shares:
            user = scene.value_of(share.step.outputs[0].id)
            if value is not None and user is not None and user is not value:
                found.setdefault(value, []).append(share)
    for shares in found.values():
        shares.sort(key=lambda share: (order[id(share.backward)], share.index))
    return dict(sorted(found.items(), key=lambda item: order[id(item[1][-1].backward)]))


def term(scene: Scene, case: Case, share: Share) -> Term:
    step, target = share.step, target_symbol(scene, case)
    user = scene.value_of(step.outputs[0].id)
    assert user is not None
    inputs, outputs = ([case.now(x) for x in xs] for xs in (step.inputs, step.outputs))
    upstream = ", ".join(derivative(target, scene.symbol(y)) for y in outputs[:3])
    symbols = fields_of(step, [grouped(scene.symbol(x)) for x in inputs[:8]])
    symbols.update(grad=upstream, y=grouped(user.symbol))
    numbers = fields_of(step, [_number(x) for x in inputs[:8]])
    numbers.update(grad=", ".join(map(_number, share.backward.upstream[:3])), y=_number(outputs[0]))
    template, broadcast = step.op.formula(share.index), _broadcast(share)
    if broadcast:
        template = f"sum({template})"
    fillings = (symbols | {"grad": "upstream"}, symbols, numbers)
    rule, formula, with_numbers = (template.format_map(fields) for fields in fillings)
    return Term(share, user, rule, formula, with_numbers, broadcast)


def target_symbol(scene: Scene, case: Case) -> str:
    targets = case.query.targets
    return scene.symbol(targets[0]) if len(targets) == 1 else case.names.joined(targets)


def _number(tensor: Value) -> str:
    return grouped(brief(tensor.numbers))


def _broadcast(share: Share) -> str:
    small, large = share.step.inputs[share.index], share.step.outputs[0]
    if not share.step.op.elementwise or small.shape == large.shape:
        return ""
    padded = (1,) * (len(large.shape) - len(small.shape)) + small.shape
    axes = np.flatnonzero(np.not_equal(padded, large.shape)).tolist() or [0]
    over = f"axis {axes[0]}" if len(axes) == 1 else f"axes {', '.join(map(str, axes))}"
    return (
        f"It was broadcast from {small.shape} to {large.shape}, so its gradient is summed over "
        f"{over}."
    )
