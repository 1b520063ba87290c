"""The tape of a bare cell. It is the recording's own records, so the one budget covers it."""

from collections.abc import Container, Sequence

from tapelab.common.events import TapeChange
from tapelab.trace.budget import Budget, fixed_bytes
from tapelab.trace.facts import Fact, OpRecord, TapeEvent, TapeInfo
from tapelab.trace.values import Value

MOST_UNSHOWN = 600_000


class CellTape:
    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self.id: int | None = None
        self.info: TapeInfo | None = None
        self.followed: Container[int] = ()
        self.sources: dict[int, Value] = {}
        self.is_wanted = True  # until the code opens or asks a tape, or there is no more room
        # What it recorded once the event log was full, for the sake of the gradients alone.
        self._unshown: list[OpRecord] = []

    def changed(self, info: TapeInfo, followed: Container[int] | None, change: TapeChange) -> None:
        if info.id == self.id and followed is not None:
            self.info, self.followed = info, followed
            if change == "reset":
                self._unshown = []

    def add_unshown(self, record: OpRecord) -> None:
        if not self.is_wanted:
            return
        budget, lean = self._budget, record.lean(self.followed)
        self._unshown.append(lean)
        budget.fixed += fixed_bytes([*lean.inputs, *lean.outputs])
        if budget.fixed > budget.limit or len(self._unshown) > MOST_UNSHOWN:
            self.drop()

    def drop(self) -> None:
        self.is_wanted, self._unshown, self.sources = False, [], {}

    def records(self, facts: Sequence[Fact]) -> list[OpRecord]:
        records: list[OpRecord] = []
        for fact in facts:
            if isinstance(fact, OpRecord) and self.info in fact.recorded_by:
                records.append(fact)
            elif isinstance(fact, TapeEvent) and fact.tape is self.info and fact.change == "reset":
                records = []
        return records + self._unshown
