"""A tensor as a small grid of numbers, for a heat map."""

from dataclasses import dataclass

import numpy as np

from tapelab.common.arrays import Array


@dataclass(frozen=True)
class Grid:
    cells: Array
    # How many rows and columns of the whole matrix one cell stands for.
    row_step: int
    column_step: int


def as_matrix(array: Array) -> Array:
    """The last axis across, and all the others down."""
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


def colour(value: float, limit: float) -> str:
    """Pale at zero, towards blue below it and red above; NaN and inf are black."""
    if not np.isfinite(value):
        return "#000000"
    end = np.array((33, 102, 172) if value < 0 else (214, 69, 45))
    mixed = 235 + (end - 235) * (abs(value) / limit if limit else 0)
    return "#" + "".join(f"{round(channel):02x}" for channel in mixed)
