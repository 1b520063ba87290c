"""Lesson 19."""

from typing import Any

import numpy as np

from tapelab import tf
from tapelab.course import exercise, generic_inputs, numeric_gradient
from tapelab.course._checks._shared import constant, expect


@exercise(hint="A function with `with_logits` in its name takes the softmax itself.", points=2)
def softmax_once(answer: Any) -> None:
    for logits, picks in generic_inputs((4, 3), (4, 3)):
        labels, scores = np.argmax(picks, 1), np.array(logits)
        wanted = np.mean(np.logaddexp.reduce(scores, 1) - scores[np.arange(4), labels])
        expect(answer(constant(logits), tf.constant(labels)), wanted, "The loss")


@exercise(
    hint="A layer only lists its penalty, in `layer.losses`. Adding it is up to you.", points=2
)
def regularised(answer: Any) -> None:
    for case in generic_inputs((4, 2), (4, 1), (2, 1)):
        x, y, kernel = map(np.array, case)
        start = tf.keras.initializers.Constant(kernel)
        penalty = tf.keras.regularizers.L2(0.1)
        layer = tf.keras.layers.Dense(1, None, False, start, kernel_regularizer=penalty)
        terms = {"the error's share": x.T @ (x @ kernel - y) / 2, "the penalty's share": kernel / 5}
        got = answer(layer, constant(x), constant(y))
        expect(got, sum(terms.values()), "The gradient", terms=terms)


@exercise(hint="Ask for the gradients of the same list that you then update.", points=2)
def right_partners(answer: Any) -> None:
    for start in generic_inputs(2):
        w, b = map(tf.Variable, start)
        answer(w, b, tf.keras.optimizers.SGD(0.01))
        wanted = start - 0.01 * numeric_gradient(lambda p: (3 * p[0] + p[1] - 10) ** 2, start)
        expect([w, b], wanted, "After one step, `[w, b]`")
