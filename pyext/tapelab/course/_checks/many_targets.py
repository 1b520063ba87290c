"""Lesson 5."""

from typing import Any

import numpy as np

from tapelab import tf
from tapelab.course import exercise, generic_inputs, numeric_gradient
from tapelab.course._checks._shared import constant, expect

_X, _Y = np.array([1.0, 2.0, -3.0], np.float32), np.array([2.0, 1.0, 0.5], np.float32)


def _slopes(w: float, x: Any, y: Any) -> Any:
    """Of each example's squared error."""
    return 2 * (w * np.array(x) - y) * x


@exercise(hint="The weights apply to `y`. Write out `1 * y[0] + 10 * y[1]` and differentiate that.")
def weights_by_hand(result: Any) -> None:
    jacobian = numeric_gradient(lambda x: [x[0] * x[1], x[0] + x[1]], [2.0, 3.0])
    expect(result, np.array([1.0, 10.0]) @ jacobian, "`result`")


@exercise(hint="Leave `losses` as the target, and put the weights in `output_gradients`.", points=2)
def weighted_mean(answer: Any) -> None:
    for start, x, y, weights in ((1.5, _X, _Y, [1.0, 4.0, 3.0]), *generic_inputs((), 4, 4, 4)):
        w, importance = tf.Variable(start), np.abs(weights)
        with tf.GradientTape() as tape:
            losses = (w * constant(x) - y) ** 2
        wanted = np.average(_slopes(start, x, y), weights=importance)
        expect(answer(tape, losses, w, constant(importance)), wanted, "The gradient")


@exercise(hint="Taking a tensor apart is an operation, and the tape has to see it.", points=2)
def per_example(answer: Any) -> None:
    for w, x, y in ((1.5, _X, _Y), *generic_inputs((), 4, 4)):
        expect(answer(tf.Variable(w), constant(x), constant(y)), _slopes(w, x, y), "The result")
