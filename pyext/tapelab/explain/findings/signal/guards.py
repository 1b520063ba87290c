"""The user's line with a guard against the point where an op has no finite value or slope."""

import ast

import numpy as np

from tapelab.explain.case import Case
from tapelab.explain.findings.rewrites import engine_at, filled, operands_of, rewritten, write_or
from tapelab.trace.facts import Step
from tapelab.trace.values import summarise
from tapelab.vocabulary import Trait


def away_from_the_point(case: Case, step: Step) -> str:
    index = _risky_input(step)
    low = summarise(step.inputs[index or 0].numbers).low
    if Trait.NEEDS_POSITIVE in step.op and low < 0:
        line = _around(case, step, 0, "tf.maximum(x, 1e-6)")
        return write_or(line, "It is not defined below 0. Keep the input positive")
    # Next to a negative number, adding would only move the trouble.
    line = _around(case, step, index, "x + 1e-6") if index is not None and low == 0 else None
    fix = write_or(
        line, "Keep the input away from that point" + ", as by adding a small constant" * (not line)
    )
    return f"{fix} {step.op.if_singular}".strip()


def safe_side(case: Case, step: Step, choice: Step) -> str:
    """A second `where` inside the first."""
    words = "Make that side's input safe first, with a second `tf.where` on the same condition"
    index = 0 if Trait.GROWS in step.op else _risky_input(step)
    sides, site = operands_of(case.study, choice), case.study.site(step.place)
    if (
        index is None
        or not sides
        or site is None
        or not np.isfinite(step.inputs[index].array).all()
    ):
        return write_or(None, words)
    if step.inputs[index].shape != choice.inputs[0].shape:
        return write_or(None, words)
    condition, chosen, otherwise = sides
    for side, template in ((chosen, "tf.where(c, x, 1.0)"), (otherwise, "tf.where(c, 1.0, x)")):
        if site.node in set(ast.walk(side)):
            return write_or(_around(case, step, index, template, c=condition), words)
    return write_or(None, words)


def _risky_input(step: Step) -> int | None:
    """The one that must not be 0."""
    return 1 if Trait.DIVIDES in step.op else 0 if Trait.NEEDS_POSITIVE in step.op else None


def _around(case: Case, step: Step, index: int, template: str, **parts: ast.AST) -> str | None:
    site, given = case.study.site(step.place), operands_of(case.study, step)
    tf = engine_at(case.trace, site)
    is_too_coarse = step.inputs[index].dtype.itemsize < 4  # for so small a constant
    if not given or tf is None or is_too_coarse:
        return None
    return rewritten(site, {given[index]: filled(template, tf=tf, x=given[index], **parts)})
