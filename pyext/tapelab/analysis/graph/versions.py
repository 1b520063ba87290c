"""A variable that is assigned while the tape records has several values. Each gets a node."""

from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass
from functools import cached_property

from tapelab.analysis.call_context import CallContext
from tapelab.analysis.dataflow.flow import is_op
from tapelab.trace.facts import OpRecord
from tapelab.trace.values import Value


@dataclass(eq=False)
class Version:
    """The reads that found one value in a variable."""

    reads: list[OpRecord]
    number: int

    @property
    def variable(self) -> Value:
        return self.reads[0].inputs[0]

    @property
    def ids(self) -> list[int]:
        return [read.outputs[0].id for read in self.reads]


class Versions:
    """`drawn` has the ids of the reads that the scene shows."""

    def __init__(self, context: CallContext, drawn: Container[int]) -> None:
        self._context = context
        self.main: dict[int, Version] = {}  # by variable: the one that its own node stands for
        self.others: dict[int, Version] = {}  # by the id of each of their reads
        self.summed: dict[int, int] = {}  # by variable: of how many values its gradient is the sum
        self.changing: set[int] = set()
        for key, versions in self._by_variable(drawn).items():
            if len(versions) > 1:
                self.changing.add(key)
                self._choose(key, versions)
            else:
                self.main[key] = versions[0]

    def _by_variable(self, drawn: Container[int]) -> dict[int, list[Version]]:
        trace, until = self._context.trace, self._context.call.time
        found: defaultdict[int, list[Version]] = defaultdict(list)
        for record in trace.all(OpRecord):
            if record.outputs[0].id in drawn and record.is_read and record.time < until:
                variable = record.inputs[0]
                versions = found[variable.id]
                if versions and self._is_unchanged(variable, versions[-1]):
                    versions[-1].reads.append(record)
                else:
                    versions.append(Version([record], len(versions)))
        return found

    def _is_unchanged(self, variable: Value, version: Version) -> bool:
        assignments = self._context.trace.assignments.get(variable.id)
        is_untouched = not assignments or assignments[-1].time < version.reads[-1].time
        return is_untouched or variable.has_numbers_of(version.variable)

    @cached_property
    def _reached(self) -> list[set[int]]:
        """What leads to the target: along the tape, and by any operations."""
        context = self._context
        targets = [target.id for target in context.call.targets]
        return [context.flow.ancestors(targets, through) for through in (context.is_open, is_op)]

    def _choose(self, key: int, versions: list[Version]) -> None:
        """The variable's node has its gradient, so it shows the value that this was taken at."""
        context = self._context
        on_tape, any_way = (
            [v for v in versions if not ids.isdisjoint(v.ids)] for ids in self._reached
        )
        used = on_tape or any_way
        if len(on_tape) > 1 and key in context.history.followed:
            self.summed[key] = len(used)
        else:
            self.main[key] = (used or versions)[0]
        for version in versions:
            if version is not self.main.get(key):
                self.others |= dict.fromkeys(version.ids, version)
