"""A value that is both added and subtracted, so that its gradient is zero whatever the numbers."""

import ast
from collections import Counter

from tapelab.analysis.call_context import CallContext, Share
from tapelab.common.traits import Trait
from tapelab.rules.cause import Cause, at
from tapelab.rules.rewrites import engine_at, filled, operands_of, rewritten, write_or
from tapelab.trace.facts import OpRecord
from tapelab.trace.numbers import is_zero
from tapelab.trace.values import Value


def paths_cancel(context: CallContext, source: Value) -> Cause | None:
    """For a source whose gradient is zero."""
    onwards = context.flow.descendants([source.id], context.is_open)
    for key in sorted(onwards):
        shares = context.shares[key]
        if len(shares) > 1 and not is_zero(shares[0].gradient.numbers) and _cancel(context, shares):
            record = next(
                (s.record for s in shares if Trait.SUBTRACTS in s.record.op), shares[0].record
            )
            site, name = context.index.culprit(record), context.index.called(key)
            return Cause(
                "paths-cancel",
                site,
                f"{name} is both added and subtracted on {at(site)}, so the gradients along its "
                "paths cancel exactly.",
                write_or(
                    _stopped(context, record),
                    "For a straight-through estimator, put `tf.stop_gradient` around the "
                    "difference",
                ),
                culprit=key,
            )
    return None


def _stopped(context: CallContext, record: OpRecord) -> str | None:
    """For `soft + (hard - soft)`."""
    site = context.index.site(record.call_stack)
    tf, given = engine_at(context.trace, site), operands_of(context.index, record)
    if not (site and site.node and tf and given and isinstance(site.node, ast.BinOp)):
        return None
    match site.file.parents.get(site.node):
        case ast.BinOp(left, ast.Add(), right):
            other = right if left is site.node else left
            if ast.unparse(other) == ast.unparse(given[1]):
                return rewritten(
                    site, {site.node: filled("tf.stop_gradient(x)", tf=tf, x=site.node)}
                )
    return None


def _cancel(context: CallContext, shares: list[Share]) -> bool:
    """Follow each share up through sums, to the value that it is a term of."""
    signs: Counter[int] = Counter()
    for share in shares:
        sign, above = 1, [share]
        if not _is_a_term(share):
            return False
        while len(above) == 1 and _is_a_term(above[0]):
            record = above[0].record
            sign *= -1 if Trait.SUBTRACTS in record.op and above[0].index == 1 else 1
            above = context.shares[total := record.outputs[0].id]
        signs[total] += sign
    return not any(signs.values())


def _is_a_term(share: Share) -> bool:
    record = share.record
    is_sum = Trait.ADDS in record.op or Trait.SUBTRACTS in record.op
    return is_sum and record.inputs[share.index].shape == record.outputs[0].shape
