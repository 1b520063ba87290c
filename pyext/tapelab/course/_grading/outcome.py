"""One student's row: who it is, which file was marked, and the marks."""

from collections.abc import Sequence
from dataclasses import dataclass

from tapelab.course._grading.results import Result


@dataclass(frozen=True)
class Outcome:
    student: str
    name: str
    id: str
    file: str
    is_late: bool
    result: Result
    points: Sequence[float]  # that each exercise is worth

    @property
    def marks(self) -> list[float]:
        return marks_of(self.result, self.points)

    @property
    def total(self) -> float:
        return sum(self.marks)

    @property
    def out_of(self) -> float:
        return sum(self.points)


def marks_of(result: Result, points: Sequence[float]) -> list[float]:
    """Part of an exercise's points is rounded here, so that the marks shown add up to the total."""
    shares = [exercise.share for exercise in result.exercises] or [0.0] * len(points)
    return [
        worth if share == 1 else round(share * worth, 2)
        for share, worth in zip(shares, points, strict=True)
    ]
