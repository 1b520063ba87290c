"""Lesson 10."""

from typing import Any

import numpy as np

from tapelab import tf
from tapelab.course import exercise, expect, numeric_gradient
from tapelab.course._checks._rules import expect_rule

_X, _UPSTREAM = np.array([-1.3, 0.2, 0.9, 2.1]), np.array([2.0, -3.0, 0.5, 4.0])


@exercise(hint="Under `@tf.custom_gradient`, return `tf.identity(x)` and a rule that negates.")
def reversal(answer: Any) -> None:
    expect_rule(answer, _X, _UPSTREAM, value=_X, gradient=-_UPSTREAM)


@exercise(hint="The value is `tf.round(4 * x) / 4`. The rule returns `upstream` as it came.")
def quantize(answer: Any) -> None:
    expect_rule(answer, _X, _UPSTREAM, value=np.round(4 * _X) / 4, gradient=_UPSTREAM)


@exercise(hint="Each input gets a term from each output: that upstream, times that derivative.")
def two_outputs(answer: Any) -> None:
    a, b = tf.Variable(3.0), tf.Variable(2.0)
    with tf.GradientTape() as tape:
        product, ratio = answer(a, b)
        target = 2 * product + 5 * ratio
    expect([product, ratio], [3.0 * 2.0, 3.0 / 2.0], "The result for 3 and 2")
    wanted = numeric_gradient(lambda p: 2 * p[0] * p[1] + 5 * p[0] / p[1], [3.0, 2.0])
    for name, got, slope in zip("ab", tape.gradient(target, [a, b]), wanted, strict=True):
        expect(got, slope, f"The gradient of `2 * product + 5 * ratio` for `{name}`")
