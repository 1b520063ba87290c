"""The points of a row's sparklines."""

import math

import numpy as np

from tapelab.engine.state import thread
from tapelab.engine.tensor import Array
from tapelab.render.tensor_json import cell

MOST_POINTS = 32

# The number of the gradient call; the value, or its norm; the gradient's norm.
Point = tuple[int, float | str, float | str | None]


class Sparkline:
    """Evenly spaced calls. The spacing doubles as it fills, so a long loop is rarely sampled."""

    __slots__ = ("due", "points", "stride")

    def __init__(self) -> None:
        self.points: list[Point] = []
        self.stride = self.due = 1

    def add(self, call: int, value: Array, gradient: Array | None) -> None:
        self.points.append(thread.state.quietly(point, call, value, gradient))
        if len(self.points) > MOST_POINTS:
            self.points, self.stride = self.points[::2], self.stride * 2
        self.due = call + self.stride


def point(call: int, value: Array, gradient: Array | None) -> Point:
    level = value.item() if value.size == 1 else norm(value)
    return call, cell(level), None if gradient is None else cell(norm(gradient))


def norm(array: Array) -> float:
    squares = float(np.vdot(array, array)) if array.dtype.kind == "f" else 0.0
    if not 1e-30 < squares < 1e30 or array.itemsize < 4:  # the squares may not have fitted
        wide = np.asarray(array, np.float64)
        squares = float(np.vdot(wide, wide))
    return math.sqrt(squares)
