"""A value that is both added and subtracted, so that its gradient is zero whatever the numbers."""

import ast
from collections import Counter

from tapelab.explain.case import Case, Share
from tapelab.explain.findings.cause import Cause, at
from tapelab.explain.findings.rewrites import engine_at, filled, operands_of, rewritten, write_or
from tapelab.trace.facts import Step
from tapelab.trace.numbers import is_zero
from tapelab.trace.values import Value
from tapelab.vocabulary import Trait


def paths_cancel(case: Case, source: Value) -> Cause | None:
    """For a source whose gradient is zero."""
    onwards = case.flow.descendants([source.id], case.is_open)
    for key in sorted(onwards):
        shares = case.shares[key]
        if len(shares) > 1 and not is_zero(shares[0].gradient.numbers) and _cancel(case, shares):
            step = next((s.step for s in shares if Trait.SUBTRACTS in s.step.op), shares[0].step)
            site, name = case.study.culprit(step), case.study.called(key)
            return Cause(
                "paths-cancel",
                site,
                f"{name} is both added and subtracted on {at(site)}, so the gradients along its "
                "paths cancel exactly.",
                write_or(
                    _stopped(case, step),
                    "For a straight-through estimator, put `tf.stop_gradient` around the "
                    "difference",
                ),
                culprit=key,
            )
    return None


def _stopped(case: Case, step: Step) -> str | None:
    """For `soft + (hard - soft)`."""
    site = case.study.site(step.place)
    tf, given = engine_at(case.trace, site), operands_of(case.study, step)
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


def _cancel(case: Case, shares: list[Share]) -> bool:
    """Follow each share up through sums, to the value that it is a term of."""
    signs: Counter[int] = Counter()
    for share in shares:
        sign, above = 1, [share]
        if not _is_a_term(share):
            return False
        while len(above) == 1 and _is_a_term(above[0]):
            step = above[0].step
            sign *= -1 if Trait.SUBTRACTS in step.op and above[0].index == 1 else 1
            above = case.shares[total := step.outputs[0].id]
        signs[total] += sign
    return not any(signs.values())


def _is_a_term(share: Share) -> bool:
    step = share.step
    is_sum = Trait.ADDS in step.op or Trait.SUBTRACTS in step.op
    return is_sum and step.inputs[share.index].shape == step.outputs[0].shape
