"""Lesson 7."""

from typing import Any

import numpy as np

from tapelab import tf
from tapelab.course import exercise, generic_inputs, numeric_gradient
from tapelab.course._checks._shared import expect


@exercise(hint="Every step from `x` to the target has to be a `tf` operation.", points=2)
def spread(answer: Any) -> None:
    for x in ([1.0, 2.0, 6.0], *generic_inputs(5)):
        expect(answer(tf.Variable(x)), numeric_gradient(np.var, x), "The gradient")


@exercise(hint="Which operations run while the tape is recording?", points=2)
def idle_penalty(answer: Any) -> None:
    for w in ([1.0, -2.0, 4.0], *generic_inputs(4)):
        wanted = numeric_gradient(lambda w: (w.sum() - 1) ** 2 + 0.5 * w @ w, w)
        expect(answer(tf.Variable(w)), wanted, "The gradient", terms={"the penalty's share": w})


@exercise(
    hint="Use `tf.where` twice: first to keep 0 out of the division, then for the result.", points=2
)
def sinc(answer: Any) -> None:
    for point in ([-2.0, 0.0, 0.0625, 0.5], *[[0.0, *others] for others in generic_inputs(3)]):
        _expect_value_and_gradient(answer, lambda x: np.sinc(x / np.pi), point)


@exercise(
    hint="Simplify `-log(exp(a) / sum)` on paper. `tf.reduce_logsumexp` does not overflow.",
    points=2,
)
def overconfident(answer: Any) -> None:
    usual = [1.0, 2.0, 0.5], [5.0, 200.0, -3.0], [-2000.0, 1000.0]  # the last overflows float64 too
    for scores in (*usual, *generic_inputs(4, low=1, high=161)):
        _expect_value_and_gradient(answer, lambda s: np.logaddexp.reduce(s) - s[0], scores)


def _expect_value_and_gradient(answer: Any, reference: Any, point: list[float]) -> None:
    x = tf.Variable(point)
    with tf.GradientTape() as tape:
        y = answer(x)
    gradient = tape.gradient(y, x)  # asked first, so that a bad value has a finding too
    expect(y, reference(np.array(point)), f"The value at {point}")
    wanted = numeric_gradient(lambda x: np.sum(reference(x)), point)
    expect(gradient, wanted, f"The gradient at {point}")
