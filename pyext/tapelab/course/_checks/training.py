"""Lesson 12."""

from typing import Any

import numpy as np

from tapelab import tf
from tapelab.course import exercise, expect, numeric_gradient


@exercise(hint="Call the model inside the block, then `apply_gradients(zip(grads, variables))`.")
def train_step(answer: Any) -> None:
    x, y = np.array([[1.0, 2.0], [-1.0, 0.5], [3.0, 1.0]]), np.array([[1.0], [0.0], [-2.0]])

    def loss(p: Any) -> Any:
        return np.mean((x @ p[:2, None] + p[2] - y) ** 2)

    start = np.array([0.5, 0.5, 0.0])
    model = tf.keras.layers.Dense(1, kernel_initializer=tf.keras.initializers.Constant(0.5))
    batch = tf.constant(x, tf.float32), tf.constant(y, tf.float32)
    model(batch[0])
    expect(answer(model, tf.keras.optimizers.SGD(0.1), *batch), loss(start), "The loss")
    after = np.concatenate([model.kernel.numpy().ravel(), model.bias.numpy()])
    expect(after, start - 0.1 * numeric_gradient(loss, start), "The updated list of weights")


@exercise(hint="Find one length for all the gradients, and scale them all by the same factor.")
def clip_together(answer: Any) -> None:
    grads = [np.array([3.0, -4.0]), np.array([[12.0]])]
    length = np.linalg.norm(np.concatenate([g.ravel() for g in grads]))
    for limit in (2.0, 20.0):
        got = answer([tf.constant(g, tf.float32) for g in grads], limit)
        wanted = [g * min(1, limit / length) for g in grads]
        expect(got, wanted, f"With a limit of {limit}, the result")


@exercise(hint="The old state should reach the new one by a path that avoids the `tanh`.")
def residual(answer: Any) -> None:
    def after_30_steps(advance: Any, state: Any, w: Any) -> Any:
        for _ in range(30):
            state = advance(state, w)
        return state

    start, w = tf.Variable(0.5), tf.constant(0.1)
    with tf.GradientTape() as tape:
        end = after_30_steps(answer, start, w)
    wanted = numeric_gradient(
        lambda start: after_30_steps(lambda s, w: s + np.tanh(w * s), start, 0.1), 0.5
    )
    expect(tape.gradient(end, start), wanted, "The gradient that reaches the start")
