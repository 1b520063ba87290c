"""The examples that a run kept, as rows that can be put together into new batches."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tapelab.analysis.step.parts import StepParts
from tapelab.common.arrays import Array
from tapelab.experiments.step.step_copy import Arrays, StepCopy, once
from tapelab.trace.values import CannotReplay

# With fewer, a held-out third says too little, and training on them is only learning by heart.
_ENOUGH = 64
_JUDGED = 128  # rows: the loss of so many is within a tenth or so of the whole set's
_MOST_BATCHES = 24


class TooFewExamples(CannotReplay):
    advice = "Train with larger batches, all of one shape, while you debug."

    def __init__(self, count: int) -> None:
        super().__init__(f"The steps that were kept hold only {count} examples.")


@dataclass(frozen=True)
class Examples:
    arrays: list[Array]  # as `StepParts.data`, with a row for each distinct example
    batch_size: int
    seen: int  # rows, counting repeats

    @classmethod
    def in_batches(cls, batches: list[Arrays]) -> "Examples":
        arrays = [np.concatenate(columns) for columns in zip(*batches, strict=True)]
        rows = zip(*arrays, strict=True)
        distinct = {hash(tuple(x.tobytes() for x in row)): i for i, row in enumerate(rows)}
        order = np.random.default_rng(0).permutation(sorted(distinct.values()))
        return cls([x[order] for x in arrays], len(batches[0][0]), len(arrays[0]))

    def __len__(self) -> int:
        return len(self.arrays[0])

    @property
    def held_out(self) -> int:
        """How many of the first rows a copy is judged on, and not trained on."""
        return min(len(self) // 3, max(_JUDGED, self.batch_size)) if len(self) >= _ENOUGH else 0

    @property
    def are_enough(self) -> bool:
        """Few will do if they are all that the run has, which shows in their coming again."""
        return len(self) >= _ENOUGH or self.seen >= 1.5 * len(self)

    @property
    def come_again(self) -> bool:
        return self.seen > len(self)

    def require_enough(self) -> None:
        if not self.are_enough:
            raise TooFewExamples(len(self))

    def batch(self, rows: Array) -> list[Array]:
        return [x[rows] for x in self.arrays]

    def to_judge(self) -> list[list[Array]]:
        return self._batches(self.held_out or len(self))

    def sample(self) -> list[list[Array]]:
        return self._batches(min(len(self), 2 * _JUDGED))

    def _batches(self, first_rows: int) -> list[list[Array]]:
        rows = np.arange(first_rows)
        count = min(-(-len(rows) // self.batch_size), _MOST_BATCHES)
        return [*map(self.batch, np.resize(rows, (count, self.batch_size)))]

    def to_train_on(self, steps: int, rng: np.random.Generator) -> Array:
        """The rows of each step's batch. They are shuffled anew each time round."""
        rows = np.arange(self.held_out, len(self))
        epochs = -(-steps * self.batch_size // len(rows))
        order = np.concatenate([rng.permutation(rows) for _ in range(epochs)])
        return np.resize(order, (steps, self.batch_size))


@once
def training_batches(copy: StepCopy) -> list[Arrays]:
    """The batches that were kept, as far as they have the shapes of the first step's."""
    history = copy.loop.history
    if batches := _like_the_first(copy, history.batches):
        return batches
    steps = [[x.array for x in StepParts(network).data] for network in copy.loop.networks]
    return [batch for batch in steps if _forms(batch) == _forms(steps[0])]


def validation_batches(copy: StepCopy) -> list[Arrays]:
    """Each is cut or repeated to the size of a training batch."""
    size = copy.parts.batch_size
    batches = [b for b in copy.loop.history.validation if all(np.shape(x)[:1] for x in b)]
    return _like_the_first(copy, [[np.resize(x, (size, *x.shape[1:])) for x in b] for b in batches])


def _like_the_first(copy: StepCopy, batches: Sequence[Arrays]) -> list[Arrays]:
    given, data = [x.id for x in copy.network.context.call.batch], copy.parts.data
    is_given = all(x.id in given for x in data)
    whole = [batch for batch in batches if is_given and len(batch) == len(given)]
    used = [[batch[given.index(x.id)] for x in data] for batch in whole]
    return [batch for batch in used if _forms(batch) == _forms([x.numbers for x in data])]


def _forms(batch: Arrays) -> list[object]:
    return [(x.shape, x.dtype.kind) for x in batch]
