"""Lesson 10."""

from typing import Any

import numpy as np

from tapelab import tf
from tapelab.course import exercise, generic_inputs
from tapelab.course._checks._shared import expect, expect_rule

_X, _UPSTREAM = np.array([-1.3, 0.2, 0.9, 2.1]), np.array([2.0, -3.0, 0.5, 4.0])


@exercise(
    hint="Under `@tf.custom_gradient`, return `tf.identity(x)` and a rule that negates.", points=2
)
def reversal(answer: Any) -> None:
    expect_rule(answer, _X, _UPSTREAM, value=lambda x: x, gradient=lambda x, upstream: -upstream)


@exercise(
    hint="The value is `tf.round(4 * x) / 4`. The rule returns `upstream` as it came.", points=2
)
def quantize(answer: Any) -> None:
    expect_rule(
        answer,
        _X,
        _UPSTREAM,
        value=lambda x: np.round(4 * x) / 4,
        gradient=lambda x, upstream: upstream,
    )


@exercise(
    hint="Each input gets a term from each output: that upstream, times that derivative.", points=2
)
def two_outputs(answer: Any) -> None:
    for a, b in ((3.0, 2.0), *generic_inputs((), ())):
        sources = tf.Variable(a), tf.Variable(b)
        with tf.GradientTape() as tape:
            product, ratio = answer(*sources)
            target = 2 * product + 5 * ratio
        expect([product, ratio], [a * b, a / b], f"The result for {a:g} and {b:g}")
        shares = (2 * b, 5 / b), (2 * a, -5 * a / b**2)
        for name, got, parts in zip("ab", tape.gradient(target, sources), shares, strict=True):
            what = f"At {a:g} and {b:g}, the gradient of `2 * product + 5 * ratio` for `{name}`"
            terms = dict(
                zip(("the term from `product`", "the term from `ratio`"), parts, strict=True)
            )
            expect(got, sum(parts), what, terms=terms)
