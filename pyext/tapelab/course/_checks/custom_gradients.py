"""Lesson 10."""

from typing import Any

import numpy as np

from tapelab import tf
from tapelab.course import exercise, generic_inputs
from tapelab.course._checks._shared import expect, expect_rule


def _cases() -> list[Any]:
    return [([-1.3, 0.2, 0.9, 2.1], [2.0, -3.0, 0.5, 4.0]), *generic_inputs(6, 6)]


@exercise(
    hint="Under `@tf.custom_gradient`, return `tf.identity(x)` and a rule that negates.", points=2
)
def reversal(answer: Any) -> None:
    expect_rule(answer, _cases(), value=lambda x: x, gradient=lambda x, upstream: -upstream)


@exercise(
    hint="The value is `tf.round(4 * x) / 4`. The rule returns `upstream` as it came.", points=2
)
def quantize(answer: Any) -> None:
    cases = [([*map(_off_a_tie, x)], upstream) for x, upstream in _cases()]
    expect_rule(
        answer, cases, value=lambda x: np.round(4 * x) / 4, gradient=lambda x, upstream: upstream
    )


def _off_a_tie(x: float) -> float:
    """Half way between two multiples of 0.25, either of them would be right."""
    return round(x + 0.01, 3) if x % 0.25 == 0.125 else x


@exercise(
    hint="Each input gets a term from each output: that upstream, times that derivative.", points=2
)
def two_outputs(answer: Any) -> None:
    for a, b, d_product, d_ratio in (
        (3.0, 2.0, 2.0, 5.0),
        (0.5, 4.0, -3.0, -7.0),
        *generic_inputs(4),
    ):
        sources = tf.Variable(a), tf.Variable(b)
        with tf.GradientTape() as tape:
            product, ratio = answer(*sources)
            target = d_product * product + d_ratio * ratio
        expect([product, ratio], [a * b, a / b], f"The result for {a:g} and {b:g}")
        shares = (d_product * b, d_ratio / b), (d_product * a, -d_ratio * a / b**2)
        when = f"At {a:g} and {b:g}, when {d_product:g} and {d_ratio:g} arrive"
        for name, got, parts in zip("ab", tape.gradient(target, sources), shares, strict=True):
            terms = {"the term from `product`": parts[0], "the term from `ratio`": parts[1]}
            expect(got, sum(parts), f"{when}, the gradient for `{name}`", terms=terms)
