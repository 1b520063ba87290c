"""A scene: the values and links that show one tape answering one question."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Literal

from tapelab.analysis.call_context import CallContext, total
from tapelab.analysis.dataflow.flow import Edge
from tapelab.analysis.graph.versions import Version, Versions
from tapelab.analysis.notation import numbered
from tapelab.analysis.symptoms.bare_cells import why_not_examined
from tapelab.analysis.symptoms.cuts import Cut
from tapelab.analysis.symptoms.symptom import Evidence
from tapelab.common.traits import Trait
from tapelab.trace.facts import Assignment, Escape, IdleFit, OpRecord
from tapelab.trace.values import Value

Role = Literal["source", "constant", "recorded", "unrecorded"]
_EDGE_LABELS = {"rewrap": "first value", "earlier": "earlier cell"}


@dataclass(slots=True, eq=False)
class Vertex:
    number: int  # its position in the scene
    tensor: Value
    role: Role
    record: OpRecord | None  # None where the scene does not show how it was made
    symbol: str
    mark: str = ""  # the kind of the finding that points at it
    is_named: bool = False
    version: Version | None = None  # for a variable, the reads that it stands for
    in_turn: int = 0  # for one whose gradient is summed over this many values, each with a node

    @property
    def skipped(self) -> int:
        """How many rounds just before its own the recording leaves out."""
        return self.record.skipped if self.record else 0


@dataclass(slots=True, eq=False)
class Link:
    parent: Vertex
    child: Vertex
    slot: int  # which input of the child
    style: Literal["recorded", "unrecorded", "cut"]
    label: str = ""


class Scene:
    """`marks` has each finding's kind and evidence. If not `asked`, it shows no gradients."""

    def __init__(
        self, context: CallContext, marks: Sequence[tuple[str, Evidence]], asked: bool = True
    ) -> None:
        self.context, self.asked = context, asked
        self._trace = context.trace
        symptoms = [evidence.symptom for _, evidence in marks if evidence.symptom]
        self._on_a_path = {edge for symptom in symptoms for edge in symptom.path}
        self._own_nodes = {x.id for x in (*context.call.targets, *context.call.sources)}
        seeds = self._seeds()
        edges = list(self._edges(seeds))
        used = {edge.parent for edge in edges} | self._own_nodes
        self._versions, self._asked = (
            Versions(context, used),
            {x.id: x for x in context.call.sources},
        )
        self._drawn_as = self._nodes_of_reads()
        if self._versions.others:
            edges = [edge for edge in edges if not self._is_from_another_version(edge)]
        ids = {*seeds, *[edge.parent for edge in edges], *[edge.child for edge in edges]}
        shown = sorted({*map(self.node_of, ids)} & self._trace.tensors.keys(), key=self._time)
        hidden = [s for s in self._trace.all(OpRecord) if Trait.STANDS_FOR_ROUNDS in s.op.traits]
        if between := {y.id for record in hidden for y in record.outputs}:
            shown = [key for key in shown if key not in between]
        self.values = {key: self._value(i, key) for i, key in enumerate(shown)}
        self._number_namesakes()
        self.links = self._links(edges, [s for s in symptoms if isinstance(s, Cut)])
        self._into: dict[Vertex, list[Link]] = {}
        for link in self.links:
            self._into.setdefault(link.child, []).append(link)
        for kind, evidence in marks:
            if evidence.culprit is not None and (value := self.value_of(evidence.culprit)):
                value.mark = value.mark or kind

    @property
    def hint(self) -> str:
        """Why it shows little, if it does."""
        call, tape = self.context.call, self.context.tape
        if not call.tape.seen_recording:
            return (
                f"`{tape}` recorded in a cell without `%%tape`, or too long ago, so its graph is "
                "not known. Put `%%tape` at the top of that cell and run both again."
            )
        if call.tape.of_the_cell and self._trace.all(IdleFit):
            return "`fit` ran no step, so there is no gradient to show."
        if not self.values:
            return "No TensorFlow operation ran. (In graph mode, none does until `Session.run`.)"
        if not self.context.history.watched and not call.by_code:
            if any(not a.first for a in self._trace.all(Assignment)):
                return "This code only changes variables, so there is no gradient to show."
            how = "`%%tape --watch x`" if call.tape.of_the_cell else f"`{tape}.watch(x)`"
            return (
                "Nothing is watched, so nothing is recorded. Use a `tf.Variable`, or watch a "
                f"tensor with {how}."
            )
        if not (self.asked or call.tape.of_the_cell or self._trace.raised):
            return (
                f"`{tape}` has not been asked yet. Call `{tape}.gradient(target, sources)`, "
                "here or in a later `%%tape` cell."
            )
        return why_not_examined(self.context) if self.asked else ""

    def node_of(self, key: int) -> int:
        return self._drawn_as.get(key, key)

    def value_of(self, key: int) -> Vertex | None:
        return self.values.get(self.node_of(key))

    def links_into(self, values: Iterable[Vertex]) -> list[Link]:
        ordered = sorted(values, key=attrgetter("number"))
        return [link for value in ordered for link in self._into.get(value, ())]

    def gradient(self, context: CallContext, vertex: Vertex) -> Value | None:
        """`context` is the scene's own, or a what-if about it."""
        version = vertex.version
        if version is None or version.variable.id not in self._versions.changing:
            return context.gradients.get(vertex.tensor.id)
        return total([context.gradients[key] for key in version.ids if key in context.gradients])

    def _nodes_of_reads(self) -> dict[int, int]:
        """The reads of a variable are drawn as the variable, unless one is asked about."""
        nodes = {}
        for key, record in self._trace.made_by.items():
            if record.is_read and key not in self._own_nodes:
                version = self._versions.others.get(key)
                nodes[key] = version.reads[0].outputs[0].id if version else record.inputs[0].id
        return nodes

    def _is_from_another_version(self, edge: Edge) -> bool:
        is_read = edge.kind == "op" and edge.child in self._versions.others
        return is_read and edge.parent not in self._versions.summed

    def _time(self, key: int) -> int:
        """A variable that has an earlier value too comes after the assignment."""
        version, record = self._versions.main.get(key), self._trace.made_by.get(key)
        if record is not None and record.inputs and record.inputs[0].id > key:
            return record.time  # a compiled call's result is older than its re-execution
        return version.ids[0] if version and version.number else key

    def _seeds(self) -> list[int]:
        history, call = self.context.history, self.context.call
        records = history.records
        if not records:  # nothing is watched, so show what the tape would have seen
            recorded = [s for s in self._trace.all(OpRecord) if s.inputs and s.time < call.time]
            records = [s for s in recorded if history.phase(s.time) == "recording"]
        internal = self.context.names.library_calls.internal
        records = [record for record in records if record not in internal]
        asked = [x.id for x in (*call.targets, *call.sources)]
        return [*asked, *history.watched, *(y.id for record in records for y in record.outputs)]

    def _edges(self, seeds: list[int]) -> Iterator[Edge]:
        """Walk back from the seeds, but not into the making of data that came before."""
        todo = list(dict.fromkeys([*seeds, *(edge.child for edge in self._on_a_path)]))
        seen = set(todo)
        while todo:
            for edge in filter(self._is_shown, self.context.flow.into[todo.pop()]):
                yield edge
                if edge.parent not in seen:
                    seen.add(edge.parent)
                    todo.append(edge.parent)

    def _is_shown(self, edge: Edge) -> bool:
        parent = self._trace.tensors.get(edge.parent)
        if parent is None:
            return False
        if self._trace.is_literal(parent) and not self.context.flow.into[edge.parent]:
            return False  # it sits inside its operation's label
        if edge in self._on_a_path:
            return True
        maker = self._trace.made_by.get(edge.parent)
        if maker is not None and maker.is_a_rules_constant:
            return False
        if edge.kind in ("rewrap", "gradient", "earlier"):
            return False
        return self.context.history.phase(edge.fact.time) != "before"

    def _version(self, number: int, version: Version) -> Vertex:
        role: Role = "source" if version.variable.id in self.context.history.watched else "constant"
        symbol = numbered(self.context.names.symbol(version.variable), version.number)
        read = version.reads[0].outputs[0]
        return Vertex(number, read, role, None, symbol, is_named=True, version=version)

    def _value(self, number: int, key: int) -> Vertex:
        if key in self._versions.others and key not in self._own_nodes:
            return self._version(number, self._versions.others[key])
        history, tensor, names = self.context.history, self._trace.tensors[key], self.context.names
        record = self._trace.made_by.get(key)
        is_early = record is not None and history.phase(record.time) == "before"
        if (
            record is None
            or not record.inputs
            or (is_early and self._on_a_path.isdisjoint(self.context.flow.into[key]))
        ):
            record = None
        role: Role = "constant"
        if record is not None:
            role = "recorded" if history.holds(record) else "unrecorded"
        elif any("numpy" in edge.kind for edge in self.context.flow.into[key]):
            role = "unrecorded"
        if key in history.watched and role != "recorded":
            role = "source"
        version, in_turn = self._versions.main.get(key), self._versions.summed.get(key, 0)
        tensor = version.variable if version else self._asked.get(key, tensor)
        name = names.name(tensor)
        symbol = names.symbol(tensor) if name is None else name
        return Vertex(number, tensor, role, record, symbol, "", name is not None, version, in_turn)

    def _number_namesakes(self) -> None:
        """Where one name was given to a few values in turn, they become y₀, y₁..."""
        by_symbol: dict[tuple[str, bool], list[Vertex]] = {}
        for value in self.values.values():
            if self.context.names.name(value.tensor):
                key = value.symbol, self.context.names.is_local(value.tensor)
                by_symbol.setdefault(key, []).append(value)
        for namesakes in by_symbol.values():
            stacks = [v.record and self.context.names.stack(v.record) for v in namesakes[:2]]
            first = int(stacks[0] is not None and stacks[0] is stacks[-1])  # a loop counts from 1
            skipped = 0
            for i, value in enumerate(namesakes if len(namesakes) > 1 else [], first):
                skipped += value.skipped
                value.symbol = numbered(value.symbol, i + skipped)

    def _links(self, edges: list[Edge], cuts: Sequence[Cut]) -> list[Link]:
        reasons = {cut.edge: cut.reason for cut in cuts}
        links = []
        for edge in sorted(edges, key=attrgetter("child", "index")):
            parent, child = self.value_of(edge.parent), self.value_of(edge.child)
            if parent is None or child is None or parent is child:
                continue
            if edge in reasons:
                label = edge_label(edge) if reasons[edge] == "numpy" else reasons[edge]
                links.append(Link(parent, child, edge.index, "cut", label))
            elif self.context.is_open(edge) or (
                edge.kind == "carried" and child.role == "recorded"
            ):
                links.append(Link(parent, child, edge.index, "recorded"))
            else:
                links.append(Link(parent, child, edge.index, "unrecorded", edge_label(edge)))
        return links


def edge_label(edge: Edge) -> str:
    """What stands between two values, unless it is an operation."""
    if isinstance(edge.fact, Escape):
        return "numpy" if edge.fact.how == "numpy" else f"{edge.fact.how}()"
    return "" if edge.record else _EDGE_LABELS.get(edge.kind, edge.kind)
