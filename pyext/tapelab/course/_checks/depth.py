"""Lesson 15."""

from typing import Any

import numpy as np

from tapelab import tf
from tapelab.course import exercise, generic_inputs, numeric_gradient
from tapelab.course._checks._shared import constant, expect


@exercise(
    hint="A unit adds up `inputs` terms, and relu then silences half of what it gives.", points=2
)
def he_deviation(answer: Any) -> None:
    for inputs in (50, *[round(100 * abs(x)) for x in generic_inputs()]):
        expect(answer(inputs), np.sqrt(2 / inputs), f"For {inputs} inputs, the deviation")


@exercise(hint="Take the mean and the variance along the last axis, and keep that axis.", points=2)
def standardise(answer: Any) -> None:
    def reference(x: Any) -> Any:
        return (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 0.001)

    for point, upstream in generic_inputs((4, 4), (4, 4)):
        x = tf.Variable(point)
        with tf.GradientTape() as tape:
            y = answer(x)
        expect(y, reference(np.array(point)), "The result")
        wanted = np.tensordot(upstream, numeric_gradient(reference, point))
        expect(tape.gradient(y, x, constant(upstream)), wanted, "The gradient through it")


@exercise(hint="One call can take the whole list. Then take `tf.norm` of each gradient.", points=2)
def gradient_sizes(answer: Any) -> None:
    for x, *kernels in generic_inputs((2, 3), (3, 3), (3, 3), (3, 3), low=0.1, high=0.9):
        weights = [*map(tf.Variable, kernels)]
        with tf.GradientTape() as tape:
            h = constant(x)
            for w in weights:
                h = tf.tanh(h @ w)
        wanted = [np.linalg.norm(g) for g in tape.gradient(h, weights)]
        expect(answer(constant(x), weights), wanted, "The list")
