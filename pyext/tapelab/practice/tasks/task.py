"""What a student can be asked at a node. labext/src/inspector/practice/types.ts has the same."""

from dataclasses import dataclass
from typing import Generic, Literal

from tapelab.common.arrays import Array
from tapelab.practice.slips import Answer, Slip

Given = dict[str, Array]
Shape = tuple[int, ...]


@dataclass(frozen=True)
class Asked(Generic[Answer]):
    prompt: str
    answer: Answer
    slips: list[Slip[Answer]]
    hints: tuple[str, str, str]  # the rule, the rule with this node's numbers, and the answer


@dataclass(frozen=True)
class NumbersTask(Asked[Array | None]):
    kind: Literal["gradient", "element"]
    name: str
    given: Given
    slack: Array | None = None  # how far off each element may be from working with four digits


@dataclass(frozen=True)
class ShapeTask(Asked[Shape | None]):
    pass


@dataclass(frozen=True)
class PiecesTask(Asked[tuple[int, int]]):
    pieces: list[str]
    operator: str
    commutes: bool


Task = NumbersTask | ShapeTask | PiecesTask
