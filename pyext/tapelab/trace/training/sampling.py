"""Samples that are spread over a run of unknown length, and draw no random numbers."""

import math
from collections import deque
from collections.abc import Sequence
from typing import Generic, TypeVar

from tapelab.common.arrays import Array

T = TypeVar("T")
MOST_BATCHES = 32
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


def _rank(number: int) -> float:
    """The numbers below any rank are evenly spread. Unlike every n-th step, they do not fall on
    the same batch of each epoch."""
    return number * _GOLDEN_RATIO % 1


class EvenSample(Generic[T]):
    """The `first` and the `latest` items of a series, and at most `most` of those between."""

    def __init__(self, most: int, first: int, latest: int) -> None:
        self._most, self._first, self._share = most + first, first, 1.0
        self._items: dict[int, T] = {}
        self._latest: deque[tuple[int, T]] = deque(maxlen=latest)

    def add(self, number: int, item: T) -> None:
        self._latest.append((number, item))
        if self._wants(number):
            self._items[number] = item
            while len(self._items) > self._most:
                self._share *= 0.75
                self._items = {n: kept for n, kept in self._items.items() if self._wants(n)}

    def by_number(self) -> dict[int, T]:
        return self._items | dict(self._latest)

    def _wants(self, number: int) -> bool:
        return number < self._first or _rank(number) < self._share


class Peaks(Generic[T]):
    """A series cut into at most `most` stretches, and of each the item that scores highest in
    each of several ways. Unlike a sample, it cannot miss a spike."""

    def __init__(self, most: int) -> None:
        self._most, self.length = most, 1  # of a stretch
        self._best: dict[int, dict[int, tuple[float, T]]] = {}  # by stretch, and then by way

    @property
    def items(self) -> list[T]:
        return [item for best in list(self._best.values()) for _, item in list(best.values())]

    def add(self, number: int, item: T, scores: Sequence[float | None]) -> None:
        while number >= self._most * self.length:
            self._widen()
        best = self._best.setdefault(number // self.length, {})
        for way, score in enumerate(scores):
            if score is None or (way in best and score <= best[way][0]):
                continue
            if math.isfinite(score):
                best[way] = score, item

    def _widen(self) -> None:
        wider: dict[int, dict[int, tuple[float, T]]] = {}
        for stretch, narrow in self._best.items():
            best = wider.setdefault(stretch // 2, {})
            best |= {w: one for w, one in narrow.items() if w not in best or one[0] > best[w][0]}
        self._best, self.length = wider, 2 * self.length


class BatchSample:
    """Up to MOST_BATCHES batches, none of them short, in at most `limit` bytes."""

    def __init__(self, limit: int) -> None:
        self.limit, self.nbytes = limit, 0
        self._rows, self._share = 0, 1.0
        self._batches: dict[int, Sequence[Array]] = {}

    @property
    def batches(self) -> list[Sequence[Array]]:
        return list(self._batches.values())

    @property
    def steps(self) -> list[int]:
        return list(self._batches)

    def wants(self, step: int) -> bool:
        return _rank(step) < self._share

    def add(self, step: int, batch: Sequence[Array]) -> None:
        rows = next((len(x) for x in batch if x.ndim), 0)
        if not batch or rows < self._rows or size_of(batch) > self.limit:
            return
        if rows > self._rows:
            self._rows, self._batches, self.nbytes = rows, {}, 0
        self.nbytes += size_of(batch)
        # A batch may be a view of a whole dataset, which the user may also go on to change.
        self._batches[step] = [x.copy() for x in batch]
        while len(self._batches) > MOST_BATCHES or self.nbytes > self.limit:
            last = max(self._batches, key=_rank)
            self._share = _rank(last)
            self.nbytes -= size_of(self._batches.pop(last))


def size_of(batch: Sequence[Array]) -> int:
    return sum(x.nbytes for x in batch)
