"""A value is both added and subtracted, so that its gradient is 0 whatever the numbers are.

This is usually a straight-through estimator that lacks `tf.stop_gradient` around the difference.

Faulty:
    w = tf.Variable(1.4)
    soft = w * 3
    y = soft + (tf.round(soft) - soft)  # <-

Sound:
    w = tf.Variable(1.4)
    soft = w * 3
    y = soft + (soft * soft - 2 * soft)
"""

import ast
from collections import Counter
from collections.abc import Iterator

from tapelab.analysis.call_context import Contribution
from tapelab.rules import CallContext, Finding, OpRecord, Trait, ZeroGradient, at, rule
from tapelab.rules.advice.operands import engine_at, operands_of
from tapelab.source.edits import Rewrite, filled, rewrite
from tapelab.trace.numbers import is_zero


@rule("paths-cancel")
def check(zero: ZeroGradient) -> Iterator[Finding]:
    context = zero.context
    for key in sorted(context.flow.descendants([zero.source.id], context.is_open)):
        sent = context.contributions[key]
        if len(sent) > 1 and not is_zero(sent[0].gradient.numbers) and _cancel(context, sent):
            record = max((one.record for one in sent), key=lambda r: Trait.SUBTRACTS in r.op)
            site, name = context.index.culprit(record), context.index.called(key)
            yield Finding.at(
                site,
                f"{name} is both added and subtracted on {at(site)}, so the gradients along its "
                "paths cancel exactly.",
                "For a straight-through estimator, put `tf.stop_gradient` around the difference.",
                _stopped(context, record),
                culprit=key,
            )
            return


def _stopped(context: CallContext, record: OpRecord) -> Rewrite | None:
    """For `soft + (hard - soft)`."""
    site = context.index.site(record.call_stack)
    tf, given = engine_at(context.trace, site), operands_of(context.index, record)
    if not (site and site.node and tf and given and isinstance(site.node, ast.BinOp)):
        return None
    match site.file.parents.get(site.node):
        case ast.BinOp(left, ast.Add(), right):
            other = right if left is site.node else left
            if ast.unparse(other) == ast.unparse(given[1]):
                return rewrite(site, {site.node: filled("tf.stop_gradient(x)", tf=tf, x=site.node)})
    return None


def _cancel(context: CallContext, contributions: list[Contribution]) -> bool:
    """Follow each contribution up through sums, to the value that it is a term of."""
    signs: Counter[int] = Counter()
    for sent in contributions:
        sign, above = 1, [sent]
        if not _is_a_term(sent):
            return False
        while len(above) == 1 and _is_a_term(above[0]):
            record = above[0].record
            sign *= -1 if Trait.SUBTRACTS in record.op and above[0].index == 1 else 1
            above = context.contributions[total := record.outputs[0].id]
        signs[total] += sign
    return not any(signs.values())


def _is_a_term(sent: Contribution) -> bool:
    record = sent.record
    is_sum = Trait.ADDS in record.op or Trait.SUBTRACTS in record.op
    return is_sum and record.inputs[sent.index].shape == record.outputs[0].shape
