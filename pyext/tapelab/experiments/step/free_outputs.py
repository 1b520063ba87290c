"""What the loss would be if the model could give any outputs, or only one for all examples."""

import math
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tapelab.common.arrays import Array
from tapelab.common.traits import Trait
from tapelab.experiments.step.step_copy import Arrays, StepCopy, once
from tapelab.trace.computation import Substitute
from tapelab.trace.numbers import largest

_ROUNDS, _GROWTH, _SHRINKING = 45, 1.9, 0.4  # enough to reach 1e9, or to settle to three digits
_FIRST_STEP = 0.1
_SETTLED = 0.002  # of the whole fall: what the last few rounds may still gain


@dataclass(frozen=True)
class Bounds:
    """For each term that judges an output, the loss that a model has to beat, and the least."""

    constant: Array
    floor: Array | None  # None if the loss can fall without end

    @property
    def leave_room(self) -> bool:
        """Whether a constant can be beaten at all."""
        return self.floor is not None and bool(self._gaps.any())

    @property
    def _gaps(self) -> Array:
        gaps = self.constant - self.floor
        return np.where(gaps > 0.01 * abs(self.constant), gaps, 0)  # less is within our precision

    def error_left(self, losses: Array) -> float:
        """1 for a constant prediction and 0 for a perfect one, whatever the loss and its scale."""
        gaps = self._gaps
        share = float(np.mean((losses - self.floor)[gaps > 0] / gaps[gaps > 0]))
        return share if math.isfinite(share) else math.inf


class FreeOutputs:
    """The loss as a function of the outputs of the last weights. Penalties are left out."""

    def __init__(self, copy: StepCopy, substitutes: Mapping[int, Substitute] | None = None) -> None:
        # The copy keeps this, and a cycle would keep the recording's arrays after it is dropped.
        self._copy: StepCopy = weakref.proxy(copy)
        parts = copy.parts
        self._penalties = [x for term in copy.terms if not term.outputs for x in term.values]
        inputs = [*parts.outputs, *parts.data, *parts.draws, *self._penalties]
        # The search grows quickly and shrinks slowly, so for tiny targets it starts at their size.
        plain = [one for one in copy.comparisons if one.by == "distance" and not one.activation]
        sizes = [largest(one.targets.numbers) for one in plain if not substitutes]
        self._size = min([1.0, *filter(None, sizes)])
        self._function = copy.function(inputs, copy.judged, parts.outputs, substitutes)

    def losses(self, outputs: Arrays, batch: Arrays) -> Array:
        return self._copy.losses_in(self._function.values(self._arguments(outputs, batch)))

    def random_outputs(self, seed: int) -> list[Array]:
        rng = np.random.default_rng(seed)
        return [rng.uniform(0.1, 0.9, y.shape) for y in self._copy.parts.outputs]

    def _arguments(self, outputs: Arrays, batch: Arrays) -> list[Array]:
        pairs = zip(outputs, self._copy.parts.outputs, strict=True)
        whole = [np.broadcast_to(array, y.shape).astype(y.dtype) for array, y in pairs]
        nothing = [np.zeros(x.shape, x.dtype) for x in self._penalties]
        return [*whole, *batch, *self._copy.draws(), *nothing]

    def bounds(self, batches: Sequence[Arrays]) -> Bounds:
        """A floor is much the same in every batch, so the first two stand for all."""
        shapes = [y.shape for y in self._copy.parts.outputs]
        shared, _ = self._best([(1, *shape[1:]) for shape in shapes], batches)
        constant = np.mean([self.losses(shared, batch) for batch in batches], axis=0)
        free = [(*self._best(shapes, [batch]), batch) for batch in batches[:2]]
        if not all(has_settled for _, has_settled, _ in free):
            return Bounds(constant, None)
        floor = np.mean([self.losses(y, batch) for y, _, batch in free], axis=0)
        return Bounds(constant, None if floor.sum() < -1e-3 and self._is_a_likelihood else floor)

    @property
    def _is_a_likelihood(self) -> bool:
        """One that goes below 0 is a density. That has no floor, wherever the search stalls."""
        after = self._copy.parts.after(self._copy.parts.outputs)
        records = self._copy.parts.network.having(Trait.TAKES_LOG, Trait.GROWS)
        return any(record.outputs[0].id in after for record in records)

    def _best(
        self, shapes: list[tuple[int, ...]], batches: Sequence[Arrays]
    ) -> tuple[Arrays, bool]:
        """Rprop, which follows only the gradient's sign, and so finds outputs of any size."""
        rng = np.random.default_rng(0)
        # No activation is flat there.
        outputs = [self._size * rng.uniform(0.3, 0.7, shape) for shape in shapes]
        steps = [np.full(shape, self._size * _FIRST_STEP) for shape in shapes]
        earlier: list[Array] = [np.zeros(shape) for shape in shapes]
        best, lowest = outputs, [math.inf]
        for _ in range(_ROUNDS):
            loss, signs = self._slopes(outputs, batches)
            best = outputs if loss < lowest[-1] else best
            lowest.append(loss if loss < lowest[-1] else lowest[-1])
            if _has_settled(lowest):
                return best, True
            for i, sign in enumerate(signs):
                turned = sign * earlier[i] < 0
                steps[i] = steps[i] * np.where(turned, _SHRINKING, _GROWTH ** (sign * earlier[i]))
                earlier[i] = np.where(turned, 0, sign)
            outputs = [
                y - sign * step for y, sign, step in zip(outputs, earlier, steps, strict=True)
            ]
        return best, lowest[-1] >= 0

    def _slopes(self, outputs: Arrays, batches: Sequence[Arrays]) -> tuple[float, list[Array]]:
        answers = [self._function.gradients(self._arguments(outputs, batch)) for batch in batches]
        totals = [np.nan_to_num(sum(g)) for g in zip(*(found for _, found in answers), strict=True)]
        shared = [
            g if y.shape == g.shape else g.sum(0) for y, g in zip(outputs, totals, strict=True)
        ]
        return sum(loss for loss, _ in answers), [*map(np.sign, shared)]


@once
def free_outputs(copy: StepCopy) -> FreeOutputs:
    """Of the step as it is."""
    return FreeOutputs(copy)


def _has_settled(lowest: list[float]) -> bool:
    """It has fallen, and in eight more rounds it has hardly fallen further."""
    fall = lowest[1] - lowest[-1]
    if len(lowest) < 12 or not 0 < fall < math.inf:
        return False
    return lowest[-9] - lowest[-1] < _SETTLED * min(fall, max(abs(lowest[-1]), _SETTLED * fall))
