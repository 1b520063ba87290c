"""The backward rule of one use, taken apart: its local slope, its factors, and its formula."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tapelab.analysis.call_context import CallContext
from tapelab.analysis.dataflow.flow import Edge, is_op
from tapelab.analysis.notation import filled, first_few, grouped
from tapelab.common.arrays import Array
from tapelab.common.traits import Trait
from tapelab.practice.backward_pass import Use
from tapelab.trace.facts import OpRecord
from tapelab.trace.numbers import largest
from tapelab.trace.replayer import Replayer, ReplayError
from tapelab.trace.values import NEW, CannotReplay, Value

_MATRIX_PRODUCT = re.compile(r"\{(\w+)\}(ᵀ?) @ \{(\w+)\}(ᵀ?)")
_CONSTANT_SLOPES = {"{grad}": 1.0, "−{grad}": -1.0}
_MOST_OPERANDS = 8


class Factor(NamedTuple):
    """One side of a rule such as `xᵀ @ grad`."""

    value: Value
    is_upstream: bool
    is_transposed: bool

    @property
    def array(self) -> Array:
        array = self.value.array
        return np.swapaxes(array, -1, -2) if self.is_transposed else array

    def flipped(self) -> "Factor":
        return Factor(self.value, self.is_upstream, not self.is_transposed)


def factors(use: Use) -> tuple[Factor, Factor] | None:
    """If the rule is a product of two matrices."""
    match = _MATRIX_PRODUCT.fullmatch(use.formula)
    if match is None:
        return None
    values = dict(zip(use.record.op.inputs, use.record.inputs, strict=True), grad=use.upstream[0])
    left, right = (
        Factor(values[name], name == "grad", bool(mark))
        for name, mark in (match.group(1, 2), match.group(3, 4))
    )
    return left, right


def slope(replayer: Replayer, use: Use, index: int) -> Array | None:
    """Of an elementwise operation for one of its inputs, in the shape of its result."""
    record, upstream = use.record, use.upstream[0].array
    if not record.op.has_rule(index) or not record.inputs[index].is_float:
        return None
    if (constant := _CONSTANT_SLOPES.get(record.op.formula(index))) is not None:
        return np.full_like(upstream, constant)
    if Trait.MULTIPLIES in record.op:
        return np.broadcast_to(record.inputs[1 - index].array, upstream.shape)
    if index == use.index and not use.is_broadcast and upstream.all():
        return np.asarray(use.sent.array / upstream)
    whole = [Value(x.id, np.broadcast_to(x.array, upstream.shape).copy()) for x in record.inputs]
    return sent_for_ones(replayer, replace(record, inputs=whole), index)


def sent_for_ones(replayer: Replayer, record: OpRecord, index: int) -> Array | None:
    """What an operation would send back to an input if its upstream gradient were all ones."""
    if record.op.rule:  # no user's function is called for this
        return None
    # With ids of their own, the two inputs of x * x are told apart.
    inputs = [Value(NEW - i, x.numbers) for i, x in enumerate(record.inputs, 1)]
    source, ones = inputs[index], [None for _ in record.outputs]
    try:
        (sent,) = replayer.backward(
            [replace(record, inputs=inputs)], {source.id}, record.outputs, [*ones], [source]
        )
        return sent.array if sent else None
    except (ReplayError, CannotReplay):
        return None


def sent_by_the_body(context: CallContext, use: Use) -> Array | None:
    """What an operation with a custom gradient would send back without it."""
    record, flow = use.record, context.flow
    results, made = record.inputs[: record.op.carried], context.trace.made_by.get(use.operand.id)
    source = made.inputs[0] if made and made.is_read else use.operand  # the body reads it anew

    def has_rule(edge: Edge) -> bool:
        return is_op(edge) and edge.record is not None and edge.record.op.has_rule(edge.index)

    on_a_path = flow.descendants([source.id], has_rule) & flow.ancestors(
        [y.id for y in results], has_rule
    )
    body = {context.trace.made_by[key] for key in on_a_path - {source.id}}
    if context.changed or any(inner.op.rule for inner in body):
        return None
    records = sorted(body, key=lambda inner: inner.time)
    try:
        (sent,) = context.replayer.backward(records, on_a_path, results, [*use.upstream], [source])
        return sent.array if sent else None
    except (ReplayError, CannotReplay):
        return None


def broadcast_axes(shape: tuple[int, ...], larger: tuple[int, ...]) -> tuple[int, ...]:
    padded = (1,) * (len(larger) - len(shape)) + shape
    return tuple(
        axis
        for axis, (before, after) in enumerate(zip(padded, larger, strict=True))
        if before != after or axis < len(larger) - len(shape)
    )


def summed_to(shape: tuple[int, ...], terms: Array) -> Array:
    """Undo a broadcast."""
    if terms.shape == shape:
        return terms
    return np.asarray(terms.sum(broadcast_axes(shape, terms.shape))).reshape(shape)


def operands(use: Use) -> list[Value]:
    """The values that a student has to look at: the inputs, and the result if the rule uses it."""
    record = use.record
    if "{y}" in use.formula:
        return [*record.inputs, record.outputs[0]]
    needs_numbers = record.op.rule or record.needed({use.operand.id})
    return [*record.inputs[record.op.carried :]] if needs_numbers else []


def rule_text(
    use: Use, write: Callable[[Value], str], upstream: str, template: str | None = None
) -> str:
    """The rule, or a part of it, with a name or numbers for each value."""
    record = use.record
    inputs = first_few(record.inputs, lambda x: grouped(write(x)), _MOST_OPERANDS)
    result = grouped(write(record.outputs[0]))
    return filled(template or use.formula, record, inputs, grad=upstream, y=result)


def is_a_mean(use: Use) -> bool:
    """A sum hands its gradient whole to each element, and a mean shares it out."""
    return Trait.TOTALS in use.record.op and largest(use.sent.array) < largest(
        use.upstream[0].array
    )
