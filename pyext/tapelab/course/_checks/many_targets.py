"""Lesson 5."""

from typing import Any

import numpy as np

from tapelab import tf
from tapelab.course import exercise, expect, numeric_gradient

_X, _Y = np.array([1.0, 2.0, -3.0], np.float32), np.array([2.0, 1.0, 0.5], np.float32)


def _losses(w: Any) -> Any:
    return (w * _X - _Y) ** 2


@exercise(hint="The weights apply to `y`. Write out `1 * y[0] + 10 * y[1]` and differentiate that.")
def weights_by_hand(result: Any) -> None:
    jacobian = numeric_gradient(lambda x: [x[0] * x[1], x[0] + x[1]], [2.0, 3.0])
    expect(result, np.array([1.0, 10.0]) @ jacobian, "`result`")


@exercise(hint="Leave `losses` as the target, and put the weights in `output_gradients`.")
def weighted_mean(answer: Any) -> None:
    w, importance = tf.Variable(1.5), [1.0, 4.0, 3.0]
    with tf.GradientTape() as tape:
        losses = _losses(w)
    wanted = numeric_gradient(lambda w: np.average(_losses(w), weights=importance), [1.5])[0]
    expect(answer(tape, losses, w, tf.constant(importance)), wanted, "The gradient")


@exercise(hint="Taking a tensor apart is an operation, and the tape has to see it.")
def per_example(answer: Any) -> None:
    got = answer(tf.Variable(1.5), tf.constant(_X), tf.constant(_Y))
    expect(got, numeric_gradient(_losses, [1.5])[:, 0], "The result")
