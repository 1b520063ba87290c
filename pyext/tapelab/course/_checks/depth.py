"""Lesson 15."""

from itertools import pairwise
from typing import Any

import numpy as np

from tapelab import tf
from tapelab.course import exercise, generic_inputs, numeric_gradient
from tapelab.course._checks._shared import constant, expect, one_input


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

    for shape in ((4, 4), (3, 6), (2, 5)):  # square as well, where a wrong axis raises nothing
        point, upstream = one_input(shape, shape)
        x = tf.Variable(point)
        with tf.GradientTape() as tape:
            y = answer(x)
        expect(y, reference(np.array(point)), f"For the shape {shape}, the result", tolerance=1e-4)
        wanted = np.tensordot(upstream, numeric_gradient(reference, point))
        got = tape.gradient(y, x, constant(upstream))
        expect(got, wanted, "The gradient through it", tolerance=1e-4)


@exercise(hint="One call can take the whole list. Then take `tf.norm` of each gradient.", points=2)
def gradient_sizes(answer: Any) -> None:
    for sizes in ((2, 3, 3, 3, 3), (6, 4, 2), (3, 2, 4, 3, 5, 3)):
        x, *kernels = one_input(*pairwise(sizes), low=0.1, high=0.9)
        weights = [*map(tf.Variable, kernels)]
        with tf.GradientTape() as tape:
            h = constant(x)
            for w in weights:
                h = tf.tanh(h @ w)
        wanted = [np.linalg.norm(g) for g in tape.gradient(h, weights)]
        expect(answer(constant(x), weights), wanted, f"For {len(weights)} layers, the list")
