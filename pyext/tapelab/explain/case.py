"""One gradient call under study, and the form that an explanation of it takes."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from tapelab.engine.backward import BackwardStep
from tapelab.engine.places import Place
from tapelab.engine.tensor import Tensor
from tapelab.explain.dataflow.flow import Edge, Flow
from tapelab.explain.names import Names
from tapelab.explain.tape_history import TapeHistory
from tapelab.source.program import Site
from tapelab.trace.facts import Assignment, Query, Step
from tapelab.trace.numbers import shorten
from tapelab.trace.trace import Trace

Severity = Literal["problem", "note"]


@dataclass
class Cause:
    """Why something went wrong, and what to mark in the graph."""

    kind: str
    site: Site | None
    because: str
    fix: str
    severity: Severity = "problem"
    cut: Edge | None = None
    culprit: int | None = None  # the id of a value
    path: list[Edge] = field(default_factory=list)  # worth drawing, though on no tape


@dataclass(frozen=True, slots=True)
class Share:
    """What one backward step sent to one of its inputs."""

    backward: BackwardStep
    step: Step
    index: int
    gradient: Tensor


class Study:
    """A trace, with the indexes that all its cases share."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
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
        return {a.value._id: a for a in self.trace.all(Assignment) if not a.first}

    def site(self, place: Place) -> Site | None:
        return self.trace.program.site(place)

    def origin(self, tensor: Tensor) -> Site | None:
        return self.site(self.trace.origin(tensor))

    def called(self, key: int) -> str:
        """A value's name, ready to stand in a sentence."""
        tensor = self.trace.tensors.get(key)
        return "a value" if tensor is None else f"`{self.names.symbol(tensor, most=60)}`"

    def code(self, step: Step) -> str:
        return f"`{shorten(self.names.expression(step.outputs[0]), 60)}`"


class Case:
    """`changed` holds other values for some tensors, where the question is a what-if."""

    def __init__(
        self, study: Study, query: Query, changed: dict[int, Tensor] | None = None
    ) -> None:
        self.changed = changed or {}
        self.study, self.query = study, query
        self.trace, self.names, self.flow = study.trace, study.names, study.flow
        self.history = TapeHistory(study.trace, query.tape, query.time)
        self.site = study.site(query.place)
        self.target = f"`{self.names.joined(query.targets)}`"
        self.tape = self.names.tape(query.tape)
        unconnected = query.options.get("unconnected_gradients")
        self.wants_zeros = getattr(unconnected, "value", unconnected) == "zero"

    @cached_property
    def shares(self) -> defaultdict[int, list[Share]]:
        """By id, all that each value was sent during the backward pass."""
        shares = defaultdict(list)
        for backward in self.query.steps:
            _, inputs, outputs, _ = backward.entry
            step = self.trace.made_by.get(outputs[0]._id)
            for i, gradient in enumerate(backward.sent or []):
                if gradient is not None and step is not None:
                    shares[inputs[i]._id].append(Share(backward, step, i, gradient))
        return shares

    @cached_property
    def gradients(self) -> dict[int, Tensor]:
        """By id, the gradient of every value that the backward pass reached."""
        found: dict[int, Tensor] = {}
        for backward in self.query.steps:
            found.update(zip((y._id for y in backward.entry[2]), backward.upstream, strict=True))
        for source, result in zip(self.query.sources, self.query.results, strict=False):
            if result is not None and self.query.method in ("gradient", "gradients"):
                found[source._id] = result
        for key, shares in self.shares.items():
            if key not in found:
                found[key] = Tensor(np.sum([share.gradient._value for share in shares], axis=0))
        return found

    def now(self, tensor: Tensor) -> Tensor:
        return self.changed.get(tensor._id, tensor)

    def is_open(self, edge: Edge) -> bool:
        """Whether a gradient can travel back along this edge."""
        step = edge.step
        if edge.way != "op" or step is None or not self.history.holds(step):
            return False
        return step.op.has_rule(edge.index) and edge.parent in self.history.followed


def at(site: Site | None) -> str:
    """`line 4`; for a line elsewhere, also where and what it is."""
    if site is None:
        return "code that was not recorded"
    return f"{site} (`{shorten(site.code, 60)}`)" if site.file.label and site.code else str(site)
