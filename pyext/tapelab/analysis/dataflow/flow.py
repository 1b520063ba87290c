"""Which value came from which, whether or not any tape could follow."""

import bisect
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from operator import attrgetter
from typing import Literal

from tapelab.analysis.dataflow.numpy_round_trips import RoundTrips
from tapelab.common.frames import CallStack
from tapelab.common.traits import Trait
from tapelab.trace.facts import Fact, GradientCall, OpRecord
from tapelab.trace.trace import Trace
from tapelab.trace.values import Value

EdgeKind = Literal[
    "op",  # an input of an operation
    "carried",  # the body of a custom gradient, which its rule stands in for
    "assign",
    "rewrap",  # the first value of a variable
    "numpy",
    "stepwise numpy",
    "gradient",  # from a call's target to its answer
    "earlier",  # by operations in a cell that was not recorded
]


@dataclass(eq=False, slots=True)
class Edge:
    parent: int
    child: int
    kind: EdgeKind
    fact: Fact
    index: int = 0  # which input of the op

    @property
    def record(self) -> OpRecord | None:
        return self.fact if isinstance(self.fact, OpRecord) else None

    @property
    def is_read(self) -> bool:
        """Whether it leads from a variable to one read of it."""
        return self.record is not None and self.record.is_read

    @property
    def call_stack(self) -> CallStack:
        return self.fact.call_stack


class Flow:
    def __init__(self, trace: Trace) -> None:
        self.round_trips = RoundTrips(trace)
        self.into: defaultdict[int, list[Edge]] = defaultdict(list)
        self.out_of: defaultdict[int, list[Edge]] = defaultdict(list)
        self.edges = list(self._edges(trace))
        for edge in self.edges:
            self.into[edge.child].append(edge)
            self.out_of[edge.parent].append(edge)

    def ancestors(self, ids: Iterable[int], through: Callable[[Edge], bool]) -> set[int]:
        """These values and all that lead to them."""
        return _reach(ids, self.into, attrgetter("parent"), through)

    def descendants(self, ids: Iterable[int], through: Callable[[Edge], bool]) -> set[int]:
        return _reach(ids, self.out_of, attrgetter("child"), through)

    def _edges(self, trace: Trace) -> Iterator[Edge]:
        for record in trace.all(OpRecord):
            yield from _edges_of(record)
            if record.is_read:
                yield from _last_assignment(
                    trace, record.inputs[0], record.time, record.outputs[0].id
                )
        for call in trace.all(GradientCall):
            for target in call.targets:  # one that is a variable is not read
                yield from _last_assignment(trace, target, call.time, target.id)
        for trip in self.round_trips:
            kind: EdgeKind = "numpy" if trip.smooth else "stepwise numpy"
            yield Edge(trip.escape.tensor.id, trip.returned.id, kind, trip.escape)
        for result, call in trace.answered_by.items():
            yield from (Edge(target.id, result, "gradient", call) for target in call.targets)
        for key, tensor in trace.tensors.items():
            if key not in trace.made_by and (provenance := tensor.provenance):
                made = Fact(key, provenance.call_stack)
                yield from (
                    Edge(root, key, "earlier", made) for root in provenance.roots if root != key
                )


def is_op(edge: Edge) -> bool:
    return edge.kind == "op"


def _edges_of(record: OpRecord) -> Iterator[Edge]:
    op, is_copy = record.op, Trait.COPIES in record.op.traits
    for i, x in enumerate(record.inputs):
        if i < op.carried:
            yield Edge(x.id, record.outputs[i].id, "carried", record, i)
        elif op.reads_input(i):
            # An op may tie its outputs together, though each is a copy of one input.
            for y in record.outputs[i : i + 1] if is_copy else record.outputs:
                yield Edge(x.id, y.id, "op", record, i)


def _last_assignment(trace: Trace, variable: Value, time: int, child: int) -> Iterator[Edge]:
    history = trace.assignments.get(variable.id, [])
    count = bisect.bisect(history, time, key=attrgetter("time"))
    # Assignments in rounds that were let go are missing, so make sure of the value.
    if count and history[count - 1].value.has_numbers_of(variable):
        last = history[count - 1]
        yield Edge(last.value.id, child, "rewrap" if last.first else "assign", last)


def _reach(
    start: Iterable[int],
    edges: Mapping[int, list[Edge]],
    far_end: Callable[[Edge], int],
    through: Callable[[Edge], bool],
) -> set[int]:
    reached = set(start)
    todo = list(reached)
    while todo:
        for edge in edges.get(todo.pop(), ()):
            if (key := far_end(edge)) not in reached and through(edge):
                reached.add(key)
                todo.append(key)
    return reached
