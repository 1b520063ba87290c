"""What can be seen of compiled steps from outside: how many ran, and how far they moved things."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from tapelab.backends.backend import Backend, CompiledStep
from tapelab.common.pacing import Pace
from tapelab.jupyter.sidebar.sparkline import MOST_POINTS, level
from tapelab.render.tensor_json import cell
from tapelab.trace.values import Numbers, Summary, distance

_SHARE_OF_TIME = 0.005  # for measuring, which reads every weight twice


class Change(NamedTuple):
    call: int  # the number of the compiled call
    value: float | str  # afterwards, or its norm
    size: float | str | None  # the norm of what that one call changed, if it does the updating


class CompiledCalls:
    """One cell's calls that train one set of variables, through whichever graph."""

    def __init__(self) -> None:
        self.step = CompiledStep({}, (), (), is_one_step=True)  # the latest
        self.count = 0
        self.due = 0.0  # the first call after this time is measured
        self.pace = Pace(_SHARE_OF_TIME)
        self.changes: dict[int, list[Change]] = {}  # by the variable's id

    def values(self, backend: Backend) -> dict[int, Any]:
        """Without those on a device, since the loop would have to wait for them."""
        variables = {key: reference() for key, reference in self.step.variables.items()}
        return {
            key: backend.numbers_of(variable)
            for key, variable in variables.items()
            if variable is not None and backend.is_at_hand(variable)
        }

    @np.errstate(all="ignore")
    def measure(self, before: Mapping[int, Numbers], after: Mapping[int, Numbers]) -> None:
        for key in before.keys() & after.keys():
            old, new = before[key], after[key]
            if not (isinstance(old, Summary) or isinstance(new, Summary)):
                size = distance(old, new) if old.shape == new.shape else math.nan
                self._add(key, Change(self.count, cell(level(new)), cell(size)))

    def _add(self, key: int, change: Change) -> None:
        """The points stay spread over the whole run, and the last is always the latest."""
        points = self.changes.setdefault(key, [])
        if change.size == 0 and not (points and points[-1].value == change.value):
            change = change._replace(size=None)  # the update may be made outside the function
        points.append(change)
        if len(points) > MOST_POINTS:
            inner = range(1, len(points) - 1)
            del points[min(inner, key=lambda i: points[i + 1].call - points[i - 1].call)]
