"""Lesson 12."""

from typing import Any

import numpy as np

from tapelab import tf
from tapelab.course import exercise, generic_inputs
from tapelab.course._checks._shared import constant, expect, one_input, with_momentum


@exercise(
    hint="Call the model inside the block, then `apply_gradients(zip(grads, variables))`.", points=2
)
def train_step(answer: Any) -> None:
    usual = [[1.0, 2.0], [-1.0, 0.5], [3.0, 1.0]], [[1.0], [0.0], [-2.0]]
    for rate, (x, y) in ((0.1, usual), (0.03, one_input((5, 3), (5, 1)))):
        _expect_steps(answer, np.array(x), np.array(y), rate)


def _expect_steps(answer: Any, x: Any, y: Any, rate: float) -> None:
    def loss(p: Any) -> Any:
        return np.mean((x @ p[:-1, None] + p[-1] - y) ** 2)

    model = tf.keras.layers.Dense(1, kernel_initializer=tf.keras.initializers.Constant(0.5))
    model(constant(x))
    optimizer, path = with_momentum(loss, [0.5] * x.shape[1] + [0.0], rate)
    for step in (1, 2):
        got = answer(model, optimizer, constant(x), constant(y))
        expect(got, loss(path[step - 1]), f"At step {step}, the loss")
        after = np.concatenate([model.kernel.numpy().ravel(), model.bias.numpy()])
        expect(after, path[step], f"After step {step} of the given optimizer, the list of weights")


@exercise(
    hint="Find one length for all the gradients, and scale them all by the same factor.", points=2
)
def clip_together(answer: Any) -> None:
    for grads in (([3.0, -4.0], [[12.0]]), *generic_inputs(3, (2, 2), 2, count=2)):
        length = np.linalg.norm(np.concatenate([np.ravel(g) for g in grads]))
        for limit in (2.0, 20.0):
            wanted = [np.multiply(g, min(1, limit / length)) for g in grads]
            expect(
                answer([*map(constant, grads)], limit),
                wanted,
                f"With a limit of {limit}, the result",
            )


@exercise(hint="The old state should reach the new one by a path that avoids the `tanh`.", points=2)
def residual(answer: Any) -> None:
    for first, w in ((0.5, 0.1), *[(x, w / 20) for x, w in generic_inputs((), (), count=2)]):
        start = state = tf.Variable(first)
        number, wanted = first, 1.0
        with tf.GradientTape() as tape:
            for _ in range(30):
                state = answer(state, tf.constant(w))
                wanted *= 1 + w / np.cosh(w * number) ** 2
                number += np.tanh(w * number)
        expect(
            tape.gradient(state, start),
            wanted,
            "The gradient that reaches the start",
            tolerance=1e-4,
        )
