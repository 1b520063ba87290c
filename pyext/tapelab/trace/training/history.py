"""What is remembered of a whole training loop: a few numbers for each step, and some batches."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from tapelab.common.arrays import Array
from tapelab.common.frames import CallStack
from tapelab.trace.training.sampling import BatchSample, EvenSample, Peaks

_FIRST_POINTS, _POINTS_BETWEEN, _LATEST_POINTS = 16, 320, 32
_MOST_STRETCHES = 256  # of the curve. Each is then a few pixels wide
_MOST_EPOCHS = 500
_MOST_SPIKES = 3
# A loss is a spike at this many times the highest of the latest steps. Noise seldom comes near it.
# After only one or two steps, which may have been lucky, it takes three times as much.
_SPIKE = 10
# Or at this many, if it also undoes all that the run has gained, and the noise is known by then.
_SETBACK, _STEPS_TO_KNOW_THE_NOISE = 3, 8


@dataclass(slots=True)
class StepFigures:
    """All are counted from 0. None stands for what could not be had without changing the run."""

    step: int
    epoch: int | None = None
    batch: int | None = None  # within its epoch
    loss: float | None = None
    terms: dict[str, float] = field(default_factory=dict)
    rate: float | None = None
    gradient_norm: float | None = None
    update_norm: float | None = None
    # Of each source that got a gradient, by its id. A saved file has them by layer instead.
    source_norms: dict[int, float] = field(default_factory=dict, compare=False, repr=False)
    # The gradient's, as a compiled step's optimizer shows it. It is drawn, and no rule reads it.
    inferred_norm: float | None = field(default=None, compare=False, repr=False)

    @property
    def has_finite_update(self) -> bool:
        return self.update_norm is None or math.isfinite(self.update_norm)

    @property
    def is_finite(self) -> bool:
        loss, gradient = self.loss or 0, self.gradient_norm or 0
        return math.isfinite(loss) and math.isfinite(gradient) and self.has_finite_update


class History:
    """The steps of one line that asks for gradients. It thins itself out, so it never grows."""

    def __init__(self, call_stack: CallStack = (), batch_bytes: int = 0) -> None:
        self.call_stack = call_stack
        self.fit_at: CallStack = ()
        self.steps = 0
        self.is_compiled = False  # so only a few of its steps were observed op by op
        self.spikes: list[int] = []  # the first, and later ones that went much higher
        self.first_not_finite: int | None = None
        self.without_gradient: set[int] | None = None  # the variables that always got None
        self.validation: list[Sequence[Array]] = []
        self.batch_sample = BatchSample(batch_bytes)
        self.epoch_count = 0
        self._epochs = EvenSample[Mapping[str, float]](_MOST_EPOCHS, first=1, latest=1)
        self._epoch_ends = EvenSample[int](_MOST_EPOCHS, first=1, latest=1)
        self._peaks = Peaks[StepFigures](_MOST_STRETCHES)
        self._points = EvenSample[StepFigures](_POINTS_BETWEEN, _FIRST_POINTS, _LATEST_POINTS)
        self._pinned: dict[int, StepFigures] = {}
        self._highest: tuple[float, StepFigures | None] = -math.inf, None
        self._lowest: tuple[float, StepFigures | None] = math.inf, None
        self._first_loss: float | None = None
        self._latest_losses: deque[float] = deque(maxlen=_LATEST_POINTS)
        self._highest_spike = -math.inf
        self._is_rising = False  # the last step was a spike, so a higher one is the same event

    @property
    def points(self) -> list[StepFigures]:
        """The first and latest steps, extremes, those kept in full, and a sample of the rest."""
        extremes = {point.step: point for _, point in (self._highest, self._lowest) if point}
        points = self._points.by_number() | extremes | self._pinned
        return [points[step] for step in sorted(points)]

    @property
    def curve(self) -> list[StepFigures]:
        """The steps to draw. Peaks would bias a mean, so `points` are the ones to compute with."""
        sample = self._points.by_number()
        ends = [sample[min(sample)], sample[max(sample)]] if sample else []
        chosen = sample.values() if len(sample) == self.steps else [*ends, *self._peaks.items]
        points = {point.step: point for point in chosen} | self._pinned
        return [points[step] for step in sorted(points)]

    @property
    def stretch(self) -> int:
        """Of every so many steps, the `curve` has those with the highest and lowest figures."""
        return self._peaks.length

    @property
    def epoch_ends(self) -> list[int]:
        """For each of `epochs`, how many steps had run by its end."""
        return list(self._epoch_ends.by_number().values())

    @property
    def epochs(self) -> list[Mapping[str, float]]:
        """Keras's logs. Each also has its number under "epoch", since a long run is thinned."""
        return list(self._epochs.by_number().values())

    @property
    def batches(self) -> list[Sequence[Array]]:
        return self.batch_sample.batches

    @property
    def spike(self) -> int | None:
        return self.spikes[0] if self.spikes else None

    def point(self, step: int) -> StepFigures | None:
        return next((point for point in self.points if point.step == step), None)

    def epoch_and_batch(self, step: int) -> str:
        """As Keras counts them, from 1. Empty where Keras did not run the step."""
        point = self.point(step)
        if point is None or point.epoch is None or point.batch is None:
            return ""
        return f"epoch {point.epoch + 1:,}, batch {point.batch + 1:,}"

    def place(self, step: int, *, out_of_all: bool = False) -> str:
        """Such as "step 57 (epoch 3, batch 17)"."""
        words = f"step {step + 1:,}" + f" of {self.steps:,}" * out_of_all
        return f"{words} ({keras})" if (keras := self.epoch_and_batch(step)) else words

    def add(self, point: StepFigures) -> bool:
        """Take the next step in. True if it and the one before should be kept in full."""
        self.steps, is_finite = max(self.steps, point.step + 1), point.is_finite
        self._points.add(point.step, point)
        self._peaks.add(point.step, point, _scores(point, is_finite))
        if self.first_not_finite is not None:
            return False
        if not is_finite:
            self.first_not_finite = point.step
            return True
        if point.loss is None:
            return False
        if point.loss > self._highest[0]:
            self._highest = point.loss, point
        if point.loss < self._lowest[0]:
            self._lowest = point.loss, point
        return self._is_a_new_spike(point.step, point.loss)

    def pin(self, point: StepFigures) -> None:
        """It is never thinned out."""
        self._pinned[point.step] = point

    def add_epoch(self, logs: Mapping[str, float], epoch: int) -> None:
        self._epochs.add(self.epoch_count, {**logs, "epoch": epoch})
        self._epoch_ends.add(self.epoch_count, self.steps)
        self.epoch_count += 1

    def _is_a_new_spike(self, step: int, loss: float) -> bool:
        was_rising, self._is_rising = self._is_rising, self._stands_above_the_latest(loss)
        self._latest_losses.append(loss)
        if self._first_loss is None:
            self._first_loss = loss
        if not self._is_rising:
            return False
        is_new = not was_rising and loss > _SETBACK * self._highest_spike
        self._highest_spike = max(self._highest_spike, loss)
        if is_new and len(self.spikes) < _MOST_SPIKES:
            self.spikes.append(step)
            return True
        return False

    def _stands_above_the_latest(self, loss: float) -> bool:
        latest = self._latest_losses
        if self._first_loss is None or loss <= latest[-1] or loss <= (high := max(latest)):
            return False
        # A loss that crosses 0 has no size of its own, so its range stands in for one.
        size = max(abs(high), high - min(latest))
        is_a_setback = loss > self._first_loss and len(latest) >= _STEPS_TO_KNOW_THE_NOISE
        factor = _SETBACK if is_a_setback else _SPIKE if len(latest) > 2 else 3 * _SPIKE
        return 0 < size * (factor - 1) < loss - high


def _scores(point: StepFigures, is_finite: bool) -> tuple[float | None, ...]:
    """The highest loss and norm, the lowest, and the first step that is not finite."""
    loss, norm = point.loss, point.gradient_norm
    if norm is None:
        norm = point.update_norm if point.inferred_norm is None else point.inferred_norm
    return loss, norm, loss and -loss, norm and -norm, None if is_finite else -point.step
