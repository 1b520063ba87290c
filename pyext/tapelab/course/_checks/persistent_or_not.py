"""Lesson 4."""

from typing import Any

import numpy as np

from tapelab import tf
from tapelab.course import exercise, generic_inputs, numeric_gradient
from tapelab.course._checks._shared import expect
from tapelab.engine.autodiff.memory import bytes_held


@exercise(
    hint="Two targets need two `gradient` calls, and a plain tape answers only one.", points=2
)
def two_answers(answer: Any) -> None:
    calls: list[Any] = []

    def measure(x: Any) -> Any:
        calls.append(x)
        return x * x, tf.sin(x)

    for x in (1.5, *generic_inputs()):
        calls.clear()
        wanted = [numeric_gradient(f, x) for f in (np.square, np.sin)]
        expect(answer(measure, tf.Variable(x)), wanted, "The result")
        assert len(calls) == 1, f"The gradients are right, but `measure` ran {len(calls)} times."


@exercise(hint="One call can take a list of sources.", points=2)
def one_call(answer: Any) -> None:
    for start in ((2.0, -1.0), *generic_inputs((), ())):
        w, b = map(tf.Variable, start)
        with tf.GradientTape() as tape:
            loss = (3 * w + b) ** 2
        wanted = numeric_gradient(lambda p: (3 * p[0] + p[1]) ** 2, start)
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
