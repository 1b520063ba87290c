"""Lesson 3."""

from typing import Any

import numpy as np

from tapelab.course import exercise, generic_inputs, numeric_gradient
from tapelab.course._checks._shared import constant, expect, variable

_X = np.array([[1.0, 2.0, 0.5], [-1.0, 0.0, 2.0], [3.0, 1.0, -1.0], [0.5, -2.0, 1.0]], np.float32)
_Y = np.array([1.0, -2.0, 4.0, 0.0], np.float32)


@exercise(hint="A gradient has its source's shape. Add up all that each element was multiplied by.")
def both_ways(d_column: Any, d_row: Any) -> None:
    column, row = np.array([[1.0], [2.0]]), np.array([10.0, 20.0, 30.0])
    expect(d_column, numeric_gradient(lambda c: np.sum(c * row), column), "`d_column`")
    expect(d_row, numeric_gradient(lambda r: np.sum(column * r), row), "`d_row`")


@exercise(
    hint="Take the mean of the squared errors, and give the whole dict to `tape.gradient`.",
    points=2,
)
def fit_gradients(answer: Any) -> None:
    usual = [[0.5], [-1.0], [2.0]], 0.25, _X, _Y[:, None]
    for case in (usual, *generic_inputs((3, 1), (), (5, 3), (5, 1))):
        _expect_fit(answer, *map(np.array, case))


def _expect_fit(answer: Any, w: Any, b: Any, x: Any, y: Any) -> None:
    wanted = {
        "w": numeric_gradient(lambda w: np.mean((x @ w + b - y) ** 2), w),
        "b": numeric_gradient(lambda b: np.mean((x @ w + b - y) ** 2), b),
    }
    got = answer({"w": variable(w), "b": variable(b)}, constant(x), constant(y))
    expect(got, wanted, "The result")


@exercise(hint="There should be four errors. What is the shape of `errors`?", points=2)
def silent_broadcast(answer: Any) -> None:
    for w, x, y in (([[0.5], [-1.0]], _X[:, :2], _Y), *generic_inputs((2, 1), (4, 2), 4)):
        errors = np.dot(x, w) - np.reshape(y, (4, 1))
        wanted = np.transpose(x) @ errors * 2 / 4
        expect(answer(variable(w), constant(x), constant(y)), wanted, "The gradient")
