"""What the judge is told."""

from collections.abc import Sequence
from dataclasses import dataclass

from tapelab.course._cells import Task


@dataclass(frozen=True)
class CodeCell:
    source: str
    id: str = ""
    tags: Sequence[str] = ()


@dataclass(frozen=True)
class Job:
    tasks: Sequence[Task]
    teachers: Sequence[CodeCell]  # with the solutions
    students: Sequence[CodeCell]
    seed: int
    seconds: float
