"""A Trace: everything that one run did, with the means to name it and to place it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from tapelab.common.arrays import Array
from tapelab.common.frames import CallStack
from tapelab.source.program import Program
from tapelab.trace.facts import (
    Assignment,
    Fact,
    Failure,
    GradientCall,
    OpRecord,
    RaggedRows,
    TapeInfo,
    VariableInfo,
    Watch,
)
from tapelab.trace.training.history import History
from tapelab.trace.unseen import Unseen
from tapelab.trace.values import Value

F = TypeVar("F", bound=Fact)


@dataclass(eq=False, frozen=True)
class Trace:
    facts: Sequence[Fact]  # in order; those before `start` come from an earlier run
    start: int
    first: int  # when the earliest of those runs started
    end: int  # later than every fact
    tapes: Sequence[TapeInfo]
    variables: Mapping[int, VariableInfo]
    program: Program
    bound: Mapping[int, str]  # how the code could reach each tensor and tape when it ended
    hints: Mapping[int, str]  # what a library calls some of the others
    histories: Sequence[History] = ()
    full_since: int | None = None  # when the recording reached a limit
    unseen: Sequence[Unseen] = ()  # empty if all was seen
    # Sentences on what stands for what, each with the loops whose examined steps it lists.
    sampling: Mapping[str, Sequence[History]] = field(default_factory=dict)
    crossings: Sequence[CallStack] = ()  # where one engine was handed a tensor of the other's
    nbytes: int = 0
    raised_at: CallStack = ()
    raised: Failure | None = None
    engine_name: str = ""  # what the code calls `tf`, if it has imported that
    _by_kind: dict[type, list[Fact]] = field(default_factory=dict, init=False)

    def all(self, kind: type[F]) -> list[F]:
        if kind not in self._by_kind:
            self._by_kind[kind] = [fact for fact in self.facts if type(fact) is kind]
        return self._by_kind[kind]  # type: ignore[return-value]

    @cached_property
    def runs(self) -> list[History]:
        """The histories that are of training, and not of one question."""
        return [history for history in self.histories if history.steps > 1 or history.fit_at]

    @cached_property
    def made_by(self) -> dict[int, OpRecord]:
        return {y.id: record for record in self.all(OpRecord) for y in record.outputs}

    @cached_property
    def tensors(self) -> dict[int, Value]:
        """Every tensor that a fact mentions. A variable has the value first seen."""
        records, calls = self.all(OpRecord), self.all(GradientCall)
        seen = [y for record in records for y in record.outputs]
        seen += [
            x for record in records for i, x in enumerate(record.inputs) if record.op.reads_input(i)
        ]
        seen += [watch.source for watch in self.all(Watch)]
        seen += [x for call in calls for x in (*call.targets, *call.sources)]
        seen += [x for call in calls for x in call.results if x is not None]
        seen += [assignment.value for assignment in self.all(Assignment)]
        return {tensor.id: tensor for tensor in reversed(seen)}

    @cached_property
    def assignments(self) -> dict[int, list[Assignment]]:
        by_variable = defaultdict(list)
        for assignment in self.all(Assignment):
            by_variable[assignment.variable].append(assignment)
        return dict(by_variable)

    def origin(self, tensor: Value) -> CallStack:
        """Where a tensor or variable was made, as far as anyone saw."""
        if tensor.id in self.made_by:
            return self.made_by[tensor.id].call_stack
        history = self.assignments.get(tensor.id)
        if history and history[0].first:
            return history[0].call_stack
        provenance = tensor.provenance
        return provenance.call_stack if provenance else ()

    def is_literal(self, tensor: Value) -> bool:
        """Whether it was a Python or numpy operand, made a tensor on its way into an op."""
        known = tensor.id in self.made_by or tensor.id in self.variables
        is_new = tensor.id > self.first and tensor.provenance is None
        return is_new and not known and tensor.id not in self.answered_by

    @cached_property
    def row_splits(self) -> dict[int, list[Array]]:
        """By the id of its flat values, the rows of each ragged tensor that a tape was given."""
        return {rows.values: rows.splits for rows in self.all(RaggedRows)}

    @cached_property
    def answered_by(self) -> dict[int, GradientCall]:
        """The call that returned each gradient."""
        results = [(g, call) for call in self.all(GradientCall) for g in call.results]
        return {g.id: call for g, call in results if g is not None and g.id > call.time}

    def is_complete_at(self, time: int) -> bool:
        return self.full_since is None or time < self.full_since


def last_computed(facts: Sequence[Fact]) -> Value | None:
    """The last float tensor that an operation made from others; failing that, an integer one."""
    records = [f for f in reversed(facts) if isinstance(f, OpRecord) and not f.is_read and f.inputs]
    made = [record.outputs[-1] for record in records]
    return next((y for kind in "fi" for y in made if y.dtype.kind == kind), None)
