"""How long the experiments may take.

They are planned by counting operations, so that the same run gets the same experiments on every
machine. The clock is only a backstop, for a machine that is far slower than the count assumes.
"""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tapelab.analysis.training.training_loop import TrainingLoop
from tapelab.common.traits import Trait
from tapelab.trace.facts import OpRecord
from tapelab.trace.values import CannotReplay

SECONDS = 3.0
SHARE_OF_THE_RUN = 0.2
BACKWARD = 3  # a forward and a backward pass, in forward passes
_PLANNED = 0.7  # of the time, which leaves room for what the count overlooks
# Seconds on one core of a laptop, for a forward pass.
_PER_ELEMENT, _PER_PRODUCT = 1.5e-9, 1e-10

# It is told the seconds that have passed and the most that may. It can raise CannotReplay.
Progress = Callable[[float, float], None]


class OutOfTime(CannotReplay):
    advice = "Give the experiments longer, with `--experiments 30` or `record(experiments=30)`."

    def __init__(self) -> None:
        super().__init__("The experiments had used up their time.")


@dataclass(frozen=True)
class TimeLimit:
    asked: float | None = None  # seconds, if the user chose
    of_the_run: float = 0.0  # how long the recorded code took
    progress: Progress | None = None


@dataclass
class Allowance:
    planned: float  # seconds, as they are counted
    most: float  # seconds by the clock
    progress: Progress | None = None

    def __post_init__(self) -> None:
        self._began = time.perf_counter(), time.process_time()

    @classmethod
    def of(cls, limit: TimeLimit, loops: Sequence[TrainingLoop]) -> "Allowance":
        if limit.asked is not None:
            return cls(_PLANNED * limit.asked, limit.asked, limit.progress)
        run = sum(one.history.steps * arithmetic_seconds(one.first.records) for one in loops)
        counted, timed = (
            max(SECONDS, SHARE_OF_THE_RUN * x) for x in (BACKWARD * run, limit.of_the_run)
        )
        return cls(_PLANNED * counted, timed, limit.progress)

    def renew(self, seconds: float) -> None:
        """For a little more work, after the experiments have ended."""
        self.planned, self.most, self.progress = _PLANNED * seconds, seconds, None
        self.__post_init__()

    def require(self, seconds: float) -> None:
        """Before a long experiment, so that none is left half done."""
        if seconds > self.planned:
            raise OutOfTime

    def spend(self, seconds: float) -> None:
        # Time in which other programs had the processor is not ours.
        elapsed = min(time.perf_counter() - self._began[0], time.process_time() - self._began[1])
        if self.progress is not None:
            self.progress(elapsed, self.most)
        if seconds > self.planned or elapsed + seconds > self.most:
            raise OutOfTime
        self.planned -= seconds


def arithmetic_seconds(records: Sequence[OpRecord]) -> float:
    seconds = 0.0
    for record in (r for r in records if Trait.COPIES not in r.op):
        size = sum(y.size for y in record.outputs)
        seconds += _PER_ELEMENT * size
        if Trait.CONTRACTS in record.op:  # exact for two matrices, and near enough for the rest
            seconds += _PER_PRODUCT * math.sqrt(
                size * math.prod(x.size for x in record.inputs[-2:])
            )
    return seconds
