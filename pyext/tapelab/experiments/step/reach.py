"""The predictions that a model's last activation can give, whatever its weights."""

import math
from dataclasses import dataclass

import numpy as np

from tapelab.analysis.step.predictions import Comparison
from tapelab.common.arrays import Array
from tapelab.common.traits import Trait
from tapelab.experiments.step.step_copy import StepCopy
from tapelab.trace.numbers import number
from tapelab.trace.values import Value

_SIZES = (1.0, 30.0, 1e9)


@dataclass(frozen=True)
class Reach:
    low: float
    high: float
    adds_up_to_one: bool = False

    @property
    def is_limited(self) -> bool:
        return math.isfinite(self.low) or math.isfinite(self.high)

    @property
    def in_words(self) -> str:
        ends = (self.low, self.high)
        low, high = (number(round(x, 3), 3) if math.isfinite(x) else "" for x in ends)
        if low and high:
            return low if low == high else f"{low} to {high}"
        return f"{low} or more" if low else f"{high} or less"

    def nearest(self, targets: Array) -> Array:
        nearest = np.clip(targets, self.low, self.high)
        if not self.adds_up_to_one or not nearest.ndim:
            return nearest
        return nearest / np.maximum(nearest.sum(-1, keepdims=True), 1)


def reach_of(copy: StepCopy, comparison: Comparison) -> Reach:
    """Found by putting small, large and huge outputs through it."""
    output, rng = comparison.output, np.random.default_rng(0)
    if not comparison.path:
        return Reach(-math.inf, math.inf)
    signs, found = rng.choice([-1.0, 1.0], output.shape), []
    for size in (*_SIZES, *(-size for size in _SIZES)):
        probe = Value(
            output.id, (size * signs * rng.uniform(1, 2, output.shape)).astype(output.dtype)
        )
        values = copy.index.replayer.forward(comparison.path, {output.id: probe})
        found.append(values[comparison.prediction.id].array.astype(float))
    low, high = (float(f"{x:.4g}") for x in (np.nanmin(found), np.nanmax(found)))
    is_a_softmax = any(Trait.NORMALISES in record.op for record in comparison.path)
    adds_up = is_a_softmax and np.allclose(found[0].sum(-1), 1, atol=1e-2)
    # A factor after an unbounded activation shrinks the probes, and sets no limit.
    has_grown = [
        abs(x).max() > 1e3 * abs(found[1]).max()
        for x in (np.minimum(found, 0), np.maximum(found, 0))
    ]
    return Reach(-math.inf if has_grown[0] else low, math.inf if has_grown[1] else high, adds_up)
