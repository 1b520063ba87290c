"""A Trace: everything that one run did, with the means to name it and to place it."""

import weakref
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from tapelab.engine.places import Place
from tapelab.engine.tensor import Tensor
from tapelab.source.program import Program
from tapelab.trace.curves import Curve
from tapelab.trace.facts import (
    Assignment,
    Fact,
    Failure,
    Query,
    Step,
    TapeInfo,
    VariableInfo,
    Watch,
)
from tapelab.trace.stamps import stamp_of

F = TypeVar("F", bound=Fact)


@dataclass(eq=False)
class Trace:
    facts: list[Fact]  # in order; those before `start` come from an earlier run
    start: int
    first: int  # when the earliest of those runs started
    tapes: list[TapeInfo]
    variables: dict[int, VariableInfo]
    program: Program
    bound: dict[int, str]  # how the code could reach each tensor and tape when it ended
    curves: list[Curve] = field(default_factory=list)
    full_since: int | None = None  # when the recording reached a limit
    left_out: list[str] = field(default_factory=list)
    nbytes: int = 0
    raised_at: Place = ()
    raised: Failure | None = None
    _by_kind: dict[type, list[Fact]] = field(default_factory=dict)

    def all(self, kind: type[F]) -> list[F]:
        if kind not in self._by_kind:
            self._by_kind[kind] = [fact for fact in self.facts if type(fact) is kind]
        return self._by_kind[kind]  # type: ignore[return-value]

    @cached_property
    def made_by(self) -> dict[int, Step]:
        return {y._id: step for step in self.all(Step) for y in step.outputs}

    @cached_property
    def tensors(self) -> dict[int, Tensor]:
        """Every tensor that a fact mentions. A variable has the value first seen."""
        steps, queries = self.all(Step), self.all(Query)
        seen = [y for step in steps for y in step.outputs]
        seen += [x for step in steps for i, x in enumerate(step.inputs) if step.op.reads_input(i)]
        seen += [watch.source for watch in self.all(Watch)]
        seen += [x for query in queries for x in (*query.targets, *query.sources)]
        seen += [x for query in queries for x in query.results if x is not None]
        seen += [assignment.value for assignment in self.all(Assignment)]
        return {tensor._id: tensor for tensor in reversed(seen)}

    @cached_property
    def assignments(self) -> dict[int, list[Assignment]]:
        by_variable = defaultdict(list)
        for assignment in self.all(Assignment):
            by_variable[assignment.variable].append(assignment)
        return dict(by_variable)

    def origin(self, tensor: Tensor) -> Place:
        """Where a tensor or variable was made, as far as anyone saw."""
        if tensor._id in self.made_by:
            return self.made_by[tensor._id].place
        history = self.assignments.get(tensor._id)
        if history and history[0].first:
            return history[0].place
        stamp = stamp_of(tensor)
        return stamp.place if stamp else ()

    def is_literal(self, tensor: Tensor) -> bool:
        """Whether it was a Python or numpy operand, made a tensor on its way into an op."""
        known = tensor._id in self.made_by or tensor._id in self.variables
        is_new = tensor._id > self.first and stamp_of(tensor) is None
        return is_new and not known and tensor._id not in self.answered_by

    @cached_property
    def answered_by(self) -> dict[int, Query]:
        """The call that returned each gradient."""
        results = [(g, query) for query in self.all(Query) for g in query.results]
        return {g._id: query for g, query in results if g is not None and g._id > query.time}

    def is_complete_at(self, time: int) -> bool:
        return self.full_since is None or time < self.full_since


# By tape id. It lets a later run that asks a tape draw what the tape recorded.
trace_that_saw: weakref.WeakValueDictionary[int, Trace] = weakref.WeakValueDictionary()
