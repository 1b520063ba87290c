"""Lesson 8."""

from typing import Any

import numpy as np

from tapelab import tf
from tapelab.course import exercise, expect, numeric_gradient


def _second(f: Any, x: Any) -> Any:
    return numeric_gradient(lambda x: numeric_gradient(f, x), x)


@exercise(hint="Both tapes must watch `x`, and the inner call belongs inside the outer block.")
def curvature(answer: Any) -> None:
    for name, f, same in (("sin", tf.sin, np.sin), ("tanh", tf.tanh, np.tanh)):
        expect(answer(f, tf.constant(0.7)), _second(same, 0.7), f"The result for {name} at 0.7")


@exercise(hint="Each step needs new tapes, and subtracts the first derivative over the second.")
def newton(answer: Any) -> None:
    def f(x: Any) -> Any:
        return x**4 - 3 * x

    wanted = np.array(2.0)
    for steps in (1, 2, 3):
        wanted = wanted - numeric_gradient(f, wanted) / _second(f, wanted)
        expect(
            answer(f, tf.Variable(2.0), steps), wanted, f"For x⁴ − 3x from 2, x after step {steps}"
        )


@exercise(hint="`outer` has to record the inner forward pass and the inner `gradient` call.")
def gradient_penalty(answer: Any) -> None:
    x = [0.5, -1.0, 0.25]

    def loss(w: Any) -> Any:
        y = np.tanh(w * np.array(x))
        return np.sum((y - 1) ** 2) + np.sum((w * (1 - y * y)) ** 2)

    expect(answer(tf.Variable(0.8), tf.constant(x)), numeric_gradient(loss, 0.8), "The gradient")
