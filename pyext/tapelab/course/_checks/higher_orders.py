"""Lesson 8."""

from functools import partial
from typing import Any

import numpy as np

from tapelab import tf
from tapelab.course import exercise, generic_inputs, numeric_gradient
from tapelab.course._checks._shared import expect


@exercise(
    hint="Both tapes must watch `x`, and the inner call belongs inside the outer block.", points=2
)
def curvature(answer: Any) -> None:
    for x in (0.7, *generic_inputs()):
        expect(answer(tf.sin, tf.constant(x)), -np.sin(x), f"The result for sin at {x}")
        wanted = -2 * np.tanh(x) / np.cosh(x) ** 2
        expect(answer(tf.tanh, tf.constant(x)), wanted, f"The result for tanh at {x}")


@exercise(
    hint="Each step needs new tapes, and subtracts the first derivative over the second.", points=2
)
def newton(answer: Any) -> None:
    for start, c in (
        (2.0, 3.0),
        *np.abs(generic_inputs((), (), count=2, low=0.8, high=2.4)).tolist(),
    ):
        x = start
        for steps in (1, 2, 3):
            x -= (4 * x**3 - c) / (12 * x**2)
            what = f"For x⁴ − {c:g}x from {start:g}, x after step {steps}"
            expect(answer(lambda x, c=c: x**4 - c * x, tf.Variable(start), steps), x, what)


@exercise(
    hint="`outer` has to record the inner forward pass and the inner `gradient` call.", points=2
)
def gradient_penalty(answer: Any) -> None:
    for w, x in ((0.8, [0.5, -1.0, 0.25]), *generic_inputs((), 4)):
        error, penalty = numeric_gradient(partial(_error_and_penalty, np.array(x)), w)
        got, terms = answer(tf.Variable(w), tf.constant(x)), {"the penalty's share": penalty}
        expect(got, error + penalty, "The gradient", terms=terms)


def _error_and_penalty(x: Any, w: Any) -> list[Any]:
    y = np.tanh(w * x)
    return [np.sum((y - 1) ** 2), np.sum((w * (1 - y * y)) ** 2)]
