"""A value or a gradient in a few words, and its heat map if that is wanted."""

import math
from typing import NamedTuple

import numpy as np

from tapelab.render.captions import in_figures
from tapelab.render.tensor_json import Json, tensor_json
from tapelab.trace.numbers import is_finite, is_zero, span
from tapelab.trace.values import Numbers, norm

_HEAT_MAP_SIDE = 16


class Figure(NamedTuple):
    text: str  # the numbers if they are few, and else their range
    norm: float
    badge: str | None  # what would be wrong with it as a gradient
    tensor: Json | None


@np.errstate(all="ignore")
def figure(array: Numbers, heat_map: bool) -> Figure:
    if array.dtype.kind not in "fiubc":
        return Figure(f"{array.size} elements", math.nan, None, None)
    size = norm(array)
    tensor = tensor_json(array, _HEAT_MAP_SIDE) if heat_map else None
    return Figure(in_figures(array) or span(array) or "empty", size, _badge(array, size), tensor)


def _badge(array: Numbers, size: float) -> str | None:
    if math.isnan(size):
        return "NaN"
    if math.isinf(size) and not is_finite(array):
        return "inf"
    return "zero" if size == 0 and array.size and is_zero(array) else None
