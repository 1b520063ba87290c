"""What marking one submission gives: plain data, which can be kept as JSON."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

Status = Literal[
    "marked", "timed out", "crashed", "over a limit", "syntax error", "another assignment",
    "not a notebook", "refused",
]  # fmt: skip
ExerciseStatus = Literal[
    "correct", "partly correct", "wrong", "unattempted", "syntax error", "timed out", "not reached"
]


@dataclass(frozen=True)
class ExerciseResult:
    """Its texts come from the student, or may. None of them holds the right answer."""

    status: ExerciseStatus
    share: float = 0.0  # of the exercise's points, from 0 to 1
    message: str = ""  # the reason on its first line, then any finding and hint
    code: str = ""  # of the answer that was marked
    failing_input: str = ""  # the call on which it failed, as in `slope(0.5)`


@dataclass(frozen=True)
class Result:
    status: Status
    detail: str = ""
    exercises: list[ExerciseResult] = field(default_factory=list)  # one for each task, or none

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Result":
        exercises = [ExerciseResult(**one) for one in data["exercises"]]
        return cls(data["status"], data["detail"], exercises)
