"""A trace under study, with the indexes that all its gradient calls share."""

from functools import cached_property

from tapelab.explain.dataflow.flow import Edge, Flow
from tapelab.explain.names import Names
from tapelab.source.program import Site
from tapelab.trace.facts import Assignment, Step
from tapelab.trace.numbers import shorten
from tapelab.trace.replayer import Replayer
from tapelab.trace.trace import Trace
from tapelab.trace.values import Value
from tapelab.vocabulary import Place


class Study:
    def __init__(self, trace: Trace, replayer: Replayer) -> None:
        self.trace, self.replayer = trace, replayer
        self.names = Names(trace)

    @cached_property
    def flow(self) -> Flow:
        return Flow(self.trace)

    def assignment(self, edge: Edge) -> Assignment | None:
        """The assignment that an edge stands for. assign_add does its own sum first."""
        if isinstance(edge.fact, Assignment):
            return edge.fact
        stored = self._stored.get(edge.child)
        return stored if stored and self.site(stored.place) is self.site(edge.place) else None

    @cached_property
    def _stored(self) -> dict[int, Assignment]:
        return {a.value.id: a for a in self.trace.all(Assignment) if not a.first}

    def site(self, place: Place) -> Site | None:
        return self.trace.program.site(place)

    def origin(self, tensor: Value) -> Site | None:
        return self.site(self.trace.origin(tensor))

    def called(self, key: int) -> str:
        """A value's name, ready to stand in a sentence."""
        tensor = self.trace.tensors.get(key)
        return "a value" if tensor is None else f"`{self.names.symbol(tensor, most=60)}`"

    def code(self, step: Step) -> str:
        return f"`{shorten(self.names.expression(step.outputs[0]), 60)}`"
