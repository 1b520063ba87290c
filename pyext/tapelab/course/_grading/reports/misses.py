"""Which exercises a class missed, and how."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from tapelab.course._grading.outcome import Outcome


@dataclass(frozen=True)
class Miss:
    """The students whose answers failed for the same reason."""

    status: str
    reason: str
    students: list[Outcome] = field(default_factory=list)
    answers: Counter[tuple[str, str]] = field(default_factory=Counter)  # code and failing input


@dataclass(frozen=True)
class ExerciseSummary:
    name: str
    points: float
    mean: float
    statuses: Counter[str]
    misses: list[Miss]  # the commonest first

    @property
    def missed(self) -> int:
        return self.statuses.total() - self.statuses["correct"]


def exercise_summaries(names: Sequence[str], marked: Sequence[Outcome]) -> list[ExerciseSummary]:
    """The most missed first."""
    summaries = [_summary(name, i, marked) for i, name in enumerate(names)] if marked else []
    return sorted(summaries, key=lambda summary: -summary.missed)


def _summary(name: str, position: int, marked: Sequence[Outcome]) -> ExerciseSummary:
    answers = [outcome.result.exercises[position] for outcome in marked]
    misses: dict[tuple[str, str], Miss] = {}
    for outcome, answer in zip(marked, answers, strict=True):
        if answer.status != "correct":
            # The whole class had the same inputs, so one mistake gives one message.
            reason = "" if answer.status == "unattempted" else answer.message.partition("\n")[0]
            miss = misses.setdefault((answer.status, reason), Miss(answer.status, reason))
            miss.students.append(outcome)
            miss.answers[answer.code, answer.failing_input] += 1
    return ExerciseSummary(
        name,
        points=marked[0].points[position],
        mean=sum(outcome.marks[position] for outcome in marked) / len(marked),
        statuses=Counter(answer.status for answer in answers),
        misses=sorted(misses.values(), key=lambda miss: -len(miss.students)),
    )
