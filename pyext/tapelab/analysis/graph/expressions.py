"""Folding further, for a picture that is too large: each expression becomes one box."""

from collections import defaultdict

from tapelab.analysis.graph.folding import Folding, Unit


def by_expression(folding: Folding, units: list[Unit]) -> list[Unit]:
    """An unnamed operand joins the operation that uses it, unless a finding is about it."""
    outer = _outer_operations(folding, units)
    parts: defaultdict[Unit, list[Unit]] = defaultdict(list)
    for unit in units:
        head = unit
        while head in outer:
            head = outer[head]
        parts[head].append(unit)
    return [head if len(inner) == 1 else _box(head, inner) for head, inner in parts.items()]


def _outer_operations(folding: Folding, units: list[Unit]) -> dict[Unit, Unit]:
    unit_of = {value: unit for unit in units for value in unit.values}
    users: defaultdict[Unit, set[Unit | None]] = defaultdict(set)
    for link in folding.scene.links:
        tail, head = unit_of.get(link.parent), unit_of.get(link.child)
        if tail is not None and tail is not head:
            users[tail].add(None if link.style == "cut" else head)
    call = folding.scene.context.call
    asked = {x.id for x in (*call.targets, *call.sources)}
    outer = {}
    for unit, (user, *others) in users.items():
        stands_out = any(v.mark or v.is_named or v.tensor.id in asked for v in unit.values)
        if user and not others and not stands_out and _is_inside(folding, unit, user):
            outer[unit] = user
    return outer


def _is_inside(folding: Folding, unit: Unit, user: Unit) -> bool:
    inner, outer = folding.site(unit), folding.site(user)
    if inner is None or outer is None or folding.repeats(unit) != folding.repeats(user):
        return False
    is_alike = unit.values[-1].role == user.values[-1].role
    return is_alike and any(node is outer.node for node in inner.file.ancestors(inner.node))


def _box(head: Unit, parts: list[Unit]) -> Unit:
    values = sorted((value for part in parts for value in part.values), key=lambda v: v.number)
    return Unit(values, head.depth, True, head.frame, parts, head)
