"""Lesson 9."""

from typing import Any

import numpy as np

from tapelab import tf
from tapelab.course import exercise, generic_inputs, numeric_gradient
from tapelab.course._checks._shared import expect, one_input


@exercise(hint="Stack the two coordinates inside the block, and ask for `tape.jacobian`.", points=2)
def polar(answer: Any) -> None:
    for point in ([2.0, 0.5], [0.5, -2.0], *generic_inputs(2)):
        wanted = numeric_gradient(lambda p: [p[0] * np.cos(p[1]), p[0] * np.sin(p[1])], point)
        expect(answer(tf.Variable(point)), wanted, f"The Jacobian at {point}")


@exercise(hint="Take the full Jacobian. The block of example `i` is `full[i, :, i, :]`.", points=2)
def own_blocks(answer: Any) -> None:
    def layer(x: Any) -> Any:
        return (x * tf.reduce_mean(x, axis=0) + x[:, :1])[:, :2]

    for x in ([[1.0, 2.0], [3.0, -1.0], [0.5, 4.0]], *generic_inputs((4, 3), count=2)):
        full = numeric_gradient(lambda x: (x * x.mean(axis=0) + x[:, :1])[:, :2], x)
        got = answer(layer, tf.Variable(x))
        expect(got, np.einsum("iaib->iab", full), "For a layer that mixes examples, the result")


@exercise(hint="Nest two tapes, and give `v` to the outer call as `output_gradients`.", points=2)
def hessian_times(answer: Any) -> None:
    def f(x: Any) -> Any:
        return tf.reduce_sum(x) * tf.reduce_sum(x**3) / 4

    for x, v in (([1.0, 2.0, -1.0], [0.5, -1.0, 2.0]), *[one_input(n, n) for n in (2, 3, 5)]):
        hessian = numeric_gradient(lambda x: (np.sum(x**3) + 3 * x**2 * np.sum(x)) / 4, x)
        expect(answer(f, tf.Variable(x), tf.constant(v)), hessian @ v, "The product")
