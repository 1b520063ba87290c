"""Lesson 19."""

from typing import Any

import numpy as np

from tapelab import tf
from tapelab.course import exercise
from tapelab.course._checks._shared import (
    constant,
    cross_entropy,
    expect,
    logits_and_labels,
    one_input,
    with_momentum,
)


@exercise(hint="A function with `with_logits` in its name takes the softmax itself.", points=2)
def softmax_once(answer: Any) -> None:
    for logits, labels in logits_and_labels():
        got = answer(constant(logits), tf.constant(labels))
        expect(got, cross_entropy(labels, logits), f"For logits of shape {logits.shape}, the loss")


@exercise(
    hint="A layer only lists its penalty, in `layer.losses`. Adding it is up to you.", points=2
)
def regularised(answer: Any) -> None:
    for examples, inputs, strength in ((4, 2, 0.1), (7, 3, 0.04), (2, 4, 0.3)):
        x, y, kernel = map(np.array, one_input((examples, inputs), (examples, 1), (inputs, 1)))
        start = tf.keras.initializers.Constant(kernel)
        penalty = tf.keras.regularizers.L2(strength)
        layer = tf.keras.layers.Dense(1, None, False, start, kernel_regularizer=penalty)
        layer(constant(x))  # makes the kernel, which an answer may use before it calls the layer
        terms = {
            "the error's share": 2 * x.T @ (x @ kernel - y) / examples,
            "the penalty's share": 2 * strength * kernel,
        }
        got = answer(layer, constant(x), constant(y))
        what = f"For {examples} examples and an L2 penalty of {strength}, the gradient"
        expect(got, sum(terms.values()), what, terms=terms)


@exercise(hint="Ask for the gradients of the same list that you then update.", points=2)
def right_partners(answer: Any) -> None:
    for rate in (0.01, 0.003, 0.02):
        start = one_input(2)
        w, b = map(tf.Variable, start)
        optimizer, path = with_momentum(lambda p: (3 * p[0] + p[1] - 10) ** 2, start, rate)
        for step in (1, 2):
            answer(w, b, optimizer)
            expect([w, b], path[step], f"After step {step} of the given optimizer, `[w, b]`")
