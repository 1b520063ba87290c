"""Values, as the view's JSON holds them."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from tapelab.common.arrays import Array
from tapelab.render import captions, heat
from tapelab.trace.numbers import is_few, is_zero, largest, listed
from tapelab.trace.values import Numbers, Summary

Json = dict[str, Any]
_MOST_LISTED = 12
# All that a float32 has. With fewer, the browser would round a rounded number.
_DIGITS = 7


def cell(value: float) -> float | str:
    """JSON has no NaN or inf, so those are text."""
    return (
        float(f"{value:.{_DIGITS}g}") if math.isfinite(value) else str(value).replace("nan", "NaN")
    )


def packed(values: Iterable[float], digits: int = _DIGITS) -> str:
    """Many numbers as one string. As a list, each would take a line of the notebook's file."""
    numbers = tuple([value + 0.0 for value in values])  # which drops the sign of -0
    return (f"%.{digits}g " * len(numbers) % numbers)[:-1].replace("nan", "NaN")


def tensor_json(array: Numbers, side: int, lines: list[str] | None = None) -> Json:
    """`side` bounds the rows and the columns of its heat map."""
    data: Json = {
        "shape": list(array.shape),
        "dtype": array.dtype.name,
        "lines": lines or captions.on_a_node(array),
    }
    if is_few(array, _MOST_LISTED):
        data["text"] = listed(array)
    if array.size and is_zero(array):
        data["zero"] = True
    if array.size > 1 and not isinstance(array, Summary):
        data["grid"] = _grid(heat.as_matrix(array), side)
    return data


def matrix_json(
    array: Array, row_shape: tuple[int, ...], column_shape: tuple[int, ...], side: int
) -> Json:
    """A Jacobian: a row per element of the target, a column per element of the source."""
    matrix = np.reshape(array, (math.prod(row_shape), math.prod(column_shape)))
    return {
        "rowShape": list(row_shape),
        "columnShape": list(column_shape),
        "grid": _grid(heat.as_matrix(matrix), side),
    }


def _grid(matrix: Array, side: int) -> Json:
    # A vector may use the cells that its one row leaves over.
    columns = side * 2 if matrix.shape[0] == 1 else side
    grid = heat.grid(matrix, side, columns)
    # The cells of a large map are read only by pointing, which shows 4 digits, or a whole number.
    is_large = grid.cells.size > 100 or grid.cells.shape != matrix.shape
    digits = 4 if is_large and largest(grid.cells) < 1e4 else _DIGITS
    return {
        "columns": grid.cells.shape[1],
        "steps": [grid.row_step, grid.column_step],
        "limit": cell(largest(grid.cells)),
        "cells": packed(grid.cells.ravel().tolist(), digits),
    }
