"""The user's line with a guard against the point where an op has no finite value or slope."""

import ast

import numpy as np

from tapelab.analysis.call_context import CallContext
from tapelab.common.traits import Trait
from tapelab.rules.rewrites import engine_at, filled, operands_of, rewritten, write_or
from tapelab.trace.facts import OpRecord
from tapelab.trace.values import summarise


def away_from_the_point(context: CallContext, record: OpRecord) -> str:
    index = _risky_input(record)
    low = summarise(record.inputs[index or 0].numbers).low
    if Trait.NEEDS_POSITIVE in record.op and low < 0:
        line = _around(context, record, 0, "tf.maximum(x, 1e-6)")
        return write_or(line, "It is not defined below 0. Keep the input positive")
    # Next to a negative number, adding would only move the trouble.
    line = _around(context, record, index, "x + 1e-6") if index is not None and low == 0 else None
    fix = write_or(
        line, "Keep the input away from that point" + ", as by adding a small constant" * (not line)
    )
    return f"{fix} {record.op.if_singular}".strip()


def safe_side(context: CallContext, record: OpRecord, choice: OpRecord) -> str:
    """A second `where` inside the first."""
    words = "Make that side's input safe first, with a second `tf.where` on the same condition"
    index = 0 if Trait.GROWS in record.op else _risky_input(record)
    sides, site = operands_of(context.index, choice), context.index.site(record.call_stack)
    if (
        index is None
        or not sides
        or site is None
        or not np.isfinite(record.inputs[index].array).all()
    ):
        return write_or(None, words)
    if record.inputs[index].shape != choice.inputs[0].shape:
        return write_or(None, words)
    condition, chosen, otherwise = sides
    for side, template in ((chosen, "tf.where(c, x, 1.0)"), (otherwise, "tf.where(c, 1.0, x)")):
        if site.node in set(ast.walk(side)):
            return write_or(_around(context, record, index, template, c=condition), words)
    return write_or(None, words)


def _risky_input(record: OpRecord) -> int | None:
    """The one that must not be 0."""
    return 1 if Trait.DIVIDES in record.op else 0 if Trait.NEEDS_POSITIVE in record.op else None


def _around(
    context: CallContext, record: OpRecord, index: int, template: str, **parts: ast.AST
) -> str | None:
    site, given = context.index.site(record.call_stack), operands_of(context.index, record)
    tf = engine_at(context.trace, site)
    is_too_coarse = record.inputs[index].dtype.itemsize < 4  # for so small a constant
    if not given or tf is None or is_too_coarse:
        return None
    return rewritten(site, {given[index]: filled(template, tf=tf, x=given[index], **parts)})
