"""A tensor as a small grid of numbers, for a heat map."""

from dataclasses import dataclass

import numpy as np

from tapelab.common.arrays import Array
from tapelab.trace.numbers import largest


@dataclass(frozen=True)
class Grid:
    cells: Array
    # How many rows and columns of the whole matrix one cell stands for.
    row_step: int
    column_step: int


def as_matrix(array: Array) -> Array:
    """The last axis across, and all the others down. A complex number gives its size."""
    array = np.abs(array) if array.dtype.kind == "c" else array
    return np.reshape(array, (-1, array.shape[-1]) if array.ndim else (1, 1))


def grid(matrix: Array, most_rows: int, most_columns: int) -> Grid:
    """Of each block that must share a cell, the element farthest from zero, or a NaN."""
    steps = [
        -(-size // most) for size, most in zip(matrix.shape, (most_rows, most_columns), strict=True)
    ]
    if steps == [1, 1]:
        return Grid(matrix.astype(np.float64), 1, 1)
    high = low = matrix
    for axis, step in enumerate(steps):
        if step > 1:
            starts = np.arange(0, matrix.shape[axis], step)
            high = np.maximum.reduceat(high, starts, axis)
            low = np.minimum.reduceat(low, starts, axis)
    high, low = high.astype(np.float64), low.astype(np.float64)
    return Grid(np.where(np.abs(low) > np.abs(high), low, high), *steps)


def colours(array: Array, most_rows: int, most_columns: int) -> list[str]:
    """By row, six hex digits for each cell: pale at zero, blue below, red above, NaN black."""
    cells = grid(as_matrix(array), most_rows, most_columns).cells[..., None]
    end = np.where(cells < 0, (33, 102, 172), (214, 69, 45))
    mixed = 235 + (end - 235) * (np.abs(cells) / (largest(array) or 1))
    channels = np.where(np.isfinite(cells), np.rint(mixed), 0).astype(np.uint8)
    return [row.tobytes().hex() for row in channels]
