"""A scene: the values and links that show one tape answering one question."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from tapelab.explain.case import Case
from tapelab.explain.dataflow.flow import Edge
from tapelab.explain.findings.cause import Cause
from tapelab.explain.names import numbered
from tapelab.trace.facts import Step
from tapelab.trace.values import Value

Role = Literal["source", "constant", "recorded", "unrecorded"]
_CUT_LABELS = {
    "left-tensorflow": "numpy",
    "through-assign": "assign",
    "rewrapped": "copied",
    "stop-gradient": "stop_gradient",
    "op-without-gradient": "no gradient",
    "stop-recording": "paused",
    "tape-reset": "reset",
    "computed-before-tape": "before the tape",
    "custom-gradient-wrong": "None",
}


@dataclass(eq=False)
class Vertex:
    number: int  # its position in the scene
    tensor: Value
    role: Role
    step: Step | None  # None where the scene does not show how it was made
    symbol: str
    mark: str = ""  # the kind of the finding that points at it


@dataclass(frozen=True)
class Link:
    parent: Vertex
    child: Vertex
    slot: int  # which input of the child
    style: Literal["recorded", "unrecorded", "cut"]
    label: str = ""


class Scene:
    """If `asked` is false, nobody has put the case's question: it shows no gradients."""

    def __init__(self, case: Case, causes: Sequence[Cause], asked: bool = True) -> None:
        self.case, self.asked = case, asked
        self._trace = case.trace
        self._on_a_path = {edge for cause in causes for edge in cause.path}
        self._own_nodes = {x.id for x in (*case.query.targets, *case.query.sources)}
        edges = list(self._edges())
        self._first_reads = self._find_first_reads()
        ids = {*self._seeds(), *(key for edge in edges for key in (edge.parent, edge.child))}
        shown = sorted({self.node_of(key) for key in ids} & self._trace.tensors.keys())
        self.values = {key: self._value(i, key) for i, key in enumerate(shown)}
        self._number_namesakes()
        self.links = self._links(edges, causes)
        for cause in causes:
            if cause.culprit is not None and (value := self.value_of(cause.culprit)):
                value.mark = value.mark or cause.kind

    def node_of(self, key: int) -> int:
        """The reads of a variable are drawn as the variable, unless one is asked about."""
        step = self._trace.made_by.get(key)
        is_read = step is not None and step.is_read and key not in self._own_nodes
        return step.inputs[0].id if step is not None and is_read else key

    def value_of(self, key: int) -> Vertex | None:
        return self.values.get(self.node_of(key))

    def symbol(self, tensor: Value) -> str:
        value = self.value_of(tensor.id)
        return value.symbol if value else self.case.names.symbol(tensor)

    def _seeds(self) -> list[int]:
        history, query = self.case.history, self.case.query
        steps = history.steps
        if not steps:  # nothing is watched, so show what the tape would have seen
            heard = [s for s in self._trace.all(Step) if s.inputs and s.time < query.time]
            steps = [s for s in heard if history.moment(s.time) == "listening"]
        asked = [x.id for x in (*query.targets, *query.sources)]
        return [*asked, *history.watched, *(y.id for step in steps for y in step.outputs)]

    def _edges(self) -> Iterator[Edge]:
        """Walk back from the seeds, but not into the making of data that came before."""
        todo = [*self._seeds(), *(edge.child for edge in self._on_a_path)]
        seen = set(todo)
        while todo:
            for edge in filter(self._is_shown, self.case.flow.into[todo.pop()]):
                yield edge
                if edge.parent not in seen:
                    seen.add(edge.parent)
                    todo.append(edge.parent)

    def _is_shown(self, edge: Edge) -> bool:
        parent = self._trace.tensors.get(edge.parent)
        if parent is None:
            return False
        if self._trace.is_literal(parent) and not self.case.flow.into[edge.parent]:
            return False  # it sits inside its operation's label
        if edge in self._on_a_path:
            return True
        maker = self._trace.made_by.get(edge.parent)
        if maker is not None and maker.is_a_rules_constant:
            return False
        if edge.way in ("rewrap", "gradient", "earlier"):
            return False
        return self.case.history.moment(edge.fact.time) != "before"

    def _find_first_reads(self) -> dict[int, Value]:
        """Each variable as this tape first saw it, or else as it was when asked about."""
        history, query = self.case.history, self.case.query
        reads = [
            s for s in self._trace.all(Step) if s.is_read and history.opened < s.time < query.time
        ]
        seen = [*(read.inputs[0] for read in reads), *query.sources]
        return {tensor.id: tensor for tensor in reversed(seen)}

    def _value(self, number: int, key: int) -> Vertex:
        history, tensor = self.case.history, self._trace.tensors[key]
        step = self._trace.made_by.get(key)
        is_early = step is not None and history.moment(step.time) == "before"
        if (
            step is None
            or not step.inputs
            or (is_early and self._on_a_path.isdisjoint(self.case.flow.into[key]))
        ):
            step = None
        role: Role = "constant"
        if step is not None:
            role = "recorded" if history.holds(step) else "unrecorded"
        elif any("numpy" in edge.way for edge in self.case.flow.into[key]):
            role = "unrecorded"
        if key in history.watched and role != "recorded":
            role = "source"
        tensor = self._first_reads.get(key, tensor)
        return Vertex(number, tensor, role, step, self.case.names.symbol(tensor))

    def _number_namesakes(self) -> None:
        """Where one name was given to a few values in turn, they become y₀, y₁..."""
        by_symbol: dict[tuple[str, bool], list[Vertex]] = {}
        for value in self.values.values():
            if self.case.names.name(value.tensor):
                key = value.symbol, self.case.names.is_local(value.tensor)
                by_symbol.setdefault(key, []).append(value)
        for namesakes in by_symbol.values():
            stacks = [v.step and self.case.names.stack(v.step) for v in namesakes[:2]]
            first = int(stacks[0] is not None and stacks[0] is stacks[-1])  # a loop counts from 1
            for i, value in enumerate(namesakes if len(namesakes) > 1 else [], first):
                value.symbol = numbered(value.symbol, i)

    def _links(self, edges: list[Edge], causes: Sequence[Cause]) -> list[Link]:
        cuts = {cause.cut: _CUT_LABELS.get(cause.kind, "after the tape") for cause in causes}
        links = []
        for edge in sorted(edges, key=lambda edge: (edge.child, edge.index)):
            parent, child = self.value_of(edge.parent), self.value_of(edge.child)
            if parent is None or child is None or parent is child:
                continue
            if edge in cuts:
                links.append(Link(parent, child, edge.index, "cut", cuts[edge]))
            elif self.case.is_open(edge) or (edge.way == "carried" and child.role == "recorded"):
                links.append(Link(parent, child, edge.index, "recorded"))
            else:
                label = "" if edge.step else edge.way.removeprefix("stepwise ")
                links.append(Link(parent, child, edge.index, "unrecorded", label))
        return links
