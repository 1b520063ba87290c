"""Lesson 3."""

from typing import Any

import numpy as np

from tapelab import tf
from tapelab.course import exercise, expect, numeric_gradient

_X = np.array([[1.0, 2.0, 0.5], [-1.0, 0.0, 2.0], [3.0, 1.0, -1.0], [0.5, -2.0, 1.0]], np.float32)
_Y = np.array([1.0, -2.0, 4.0, 0.0], np.float32)


@exercise(hint="A gradient has its source's shape. Add up all that each element was multiplied by.")
def both_ways(d_column: Any, d_row: Any) -> None:
    column, row = np.array([[1.0], [2.0]]), np.array([10.0, 20.0, 30.0])
    expect(d_column, numeric_gradient(lambda c: np.sum(c * row), column), "`d_column`")
    expect(d_row, numeric_gradient(lambda r: np.sum(column * r), row), "`d_row`")


@exercise(hint="Take the mean of the squared errors, and give the whole dict to `tape.gradient`.")
def fit_gradients(answer: Any) -> None:
    w, b, y = [[0.5], [-1.0], [2.0]], 0.25, _Y[:, None]
    wanted = {
        "w": numeric_gradient(lambda w: np.mean((_X @ w + b - y) ** 2), w),
        "b": numeric_gradient(lambda b: np.mean((_X @ np.array(w) + b - y) ** 2), b),
    }
    got = answer({"w": tf.Variable(w), "b": tf.Variable(b)}, tf.constant(_X), tf.constant(y))
    expect(got, wanted, "The result")


@exercise(hint="There should be four errors. What is the shape of `errors`?")
def silent_broadcast(answer: Any) -> None:
    w, x = [[0.5], [-1.0]], _X[:, :2]
    wanted = numeric_gradient(lambda w: np.mean(((x @ w)[:, 0] - _Y) ** 2), w)
    expect(answer(tf.Variable(w), tf.constant(x), tf.constant(_Y)), wanted, "The gradient")
