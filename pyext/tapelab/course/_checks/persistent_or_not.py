"""Lesson 4."""

from typing import Any

import numpy as np

from tapelab import tf
from tapelab.course import exercise, expect, numeric_gradient
from tapelab.engine.autodiff.memory import bytes_held


@exercise(hint="Two targets need two `gradient` calls, and a plain tape answers only one.")
def two_answers(answer: Any) -> None:
    calls = []

    def measure(x: Any) -> Any:
        calls.append(x)
        return x * x, tf.sin(x)

    wanted = [numeric_gradient(f, 1.5) for f in (np.square, np.sin)]
    expect(answer(measure, tf.Variable(1.5)), wanted, "The result")
    assert len(calls) == 1, f"The gradients are right, but `measure` ran {len(calls)} times."


@exercise(hint="One call can take a list of sources.")
def one_call(answer: Any) -> None:
    w, b = tf.Variable(2.0), tf.Variable(-1.0)
    with tf.GradientTape() as tape:
        loss = (3 * w + b) ** 2
    wanted = numeric_gradient(lambda p: (3 * p[0] + p[1]) ** 2, [2.0, -1.0])
    expect(answer(tape, loss, w, b), wanted, "The result")


@exercise(hint="Which of the two operations needs a value going back? When does this tape let go?")
def megabytes(after_the_block: Any, after_one_call: Any) -> None:
    start = tf.Variable(tf.ones([1000]))  # the count is the same at any size
    h: Any = start
    with tf.GradientTape(persistent=True) as tape:
        for _ in range(5):
            h = tf.tanh(-h)

    def tensors_held() -> int:
        return round(bytes_held(tape._tape.entries) / start.numpy().nbytes) if tape._tape else 0

    expect(after_the_block, tensors_held(), "`after_the_block`", tolerance=0.05)
    tape.gradient(h, start)
    expect(after_one_call, tensors_held(), "`after_one_call`", tolerance=0.05)
