"""Lesson 11."""

from typing import Any

import numpy as np

from tapelab import tf
from tapelab.course import exercise, expect, numeric_gradient
from tapelab.course._checks._rules import expect_rule


@exercise(hint="Watch `x`, wrap `gate` in `tf.stop_gradient`, and pass `output_gradients`.")
def translate_question(answer: Any) -> None:
    point = [0.5, -1.5]
    gate = 1 / (1 + np.exp(-np.array(point)))
    wanted = numeric_gradient(lambda x: (gate * x) @ [1.0, -2.0], point)
    expect(answer(tf.constant(point)), wanted, f"The result for {point}")


@exercise(hint="Use `@tf.custom_gradient`. `op.outputs[0]` is the value that the function returns.")
def translate_rule(answer: Any) -> None:
    x, upstream = np.array([-1.0, -2.0, 3.0, 4.0]), np.array([5.0, -6.0, 7.0, -8.0])
    kept = np.where((x > 0) & (upstream > 0), upstream, 0)
    expect_rule(answer, x, upstream, value=np.maximum(x, 0), gradient=kept)
