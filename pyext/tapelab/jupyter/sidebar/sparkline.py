"""The points of a row's sparklines."""

from typing import NamedTuple

import numpy as np

from tapelab.render.tensor_json import cell
from tapelab.trace.numbers import is_few
from tapelab.trace.values import Numbers, norm

MOST_POINTS = 32


class Sample(NamedTuple):
    call: int  # the number of the gradient call
    value: float | str  # or its norm
    gradient: float | str | None  # its norm


class Sparkline:
    """Evenly spaced calls. The spacing doubles as it fills, so a long loop is rarely sampled."""

    __slots__ = ("due", "points", "stride")

    def __init__(self) -> None:
        self.points: list[Sample] = []
        self.stride = self.due = 1

    @np.errstate(all="ignore")
    def add(self, call: int, value: Numbers, gradient: Numbers | None) -> None:
        size = None if gradient is None else cell(norm(gradient))
        self.points.append(Sample(call, cell(level(value)), size))
        if len(self.points) > MOST_POINTS:
            self.points, self.stride = self.points[::2], self.stride * 2
        self.due = call + self.stride


def level(value: Numbers) -> float:
    """A lone real number itself, and of anything else the norm."""
    is_number = value.size and is_few(value, 1) and value.dtype.kind != "c"
    return float(value.item()) if is_number else norm(value)
