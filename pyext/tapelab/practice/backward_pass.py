"""The part of a backward pass that one exercise covers: its nodes, and the uses of each."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from tapelab.analysis.call_context import CallContext, Contribution, total
from tapelab.analysis.graph.chain_rule import is_of_many_rounds
from tapelab.analysis.graph.folding import Folding
from tapelab.analysis.graph.labels import Labels
from tapelab.analysis.graph.scene import Link, Scene, Vertex
from tapelab.analysis.notation import derivative
from tapelab.common.traits import Trait
from tapelab.trace.facts import OpRecord, Values
from tapelab.trace.numbers import shorten
from tapelab.trace.values import NEW, Value

_LONGEST_CODE = 24


@dataclass(eq=False)
class Use:
    """A value went into an operation, which sends a part of its gradient back."""

    record: OpRecord
    index: int  # which input of the operation
    upstream: Values
    sent: Value
    user: Vertex
    links: list[Link]

    @property
    def operand(self) -> Value:
        return self.record.inputs[self.index]

    @property
    def formula(self) -> str:
        return self.record.op.formula(self.index)

    @property
    def is_broadcast(self) -> bool:
        return self.record.op.elementwise and self.operand.shape != self.record.outputs[0].shape


@dataclass(eq=False)
class Node:
    vertex: Vertex
    value: Value
    uses: list[Use] = field(default_factory=list)
    gradient: Value | None = None
    seed: Value | None = None  # of a target: ones, or its `output_gradients`
    from_elsewhere: Value | None = None  # what uses outside the exercise send it


class BackwardPass:
    """`computed` has the values whose operations are to be worked through. Their inputs are
    nodes too. `context` is the scene's own, or the same call with other numbers."""

    def __init__(
        self, folding: Folding, labels: Labels, context: CallContext, computed: Collection[Vertex]
    ) -> None:
        self.folding, self.scene, self.labels = folding, folding.scene, labels
        self.context, self.computed = context, set(computed)
        self._target = labels.target(context)
        self._derivatives: dict[int, str] = {}
        self._equations: dict[Vertex, str] = {}
        self.links = links_into(self.scene, computed)
        vertices = self.computed | {link.parent for link in self.links}
        shares = folding.shares(context)
        self.nodes = {
            vertex: self._node(vertex, shares.get(vertex, []))
            for vertex in sorted(vertices, key=lambda vertex: vertex.number)
        }

    def name(self, value: Value) -> str:
        return self.labels.of(value)

    def derivative(self, value: Value) -> str:
        if value.id not in self._derivatives:
            self._derivatives[value.id] = derivative(self._target, self.name(value))
        return self._derivatives[value.id]

    def equation(self, vertex: Vertex) -> str:
        if vertex not in self._equations:
            self._equations[vertex] = self._equation(vertex)
        return self._equations[vertex]

    def _equation(self, vertex: Vertex) -> str:
        """With the one operation, where the user's code is long or names a call of several."""
        label, record = self.labels[vertex], vertex.record
        if vertex.role == "recorded" and vertex not in self.computed:  # an input of a layer
            return label
        is_long = record and len(self.labels.expression(vertex)) > _LONGEST_CODE
        # Written out, these would not say which axes or which part they are about.
        is_plain = record and (record.op.elementwise or Trait.CONTRACTS in record.op)
        if not (is_long and is_plain) and not self.folding.is_part_of_a_call(vertex):
            return self.labels.equation(vertex)
        written = self.labels.written(vertex)
        is_in_the_code = self.context.names.is_in_the_code(vertex.tensor)
        return f"{label} = {written}" if self.labels.is_a_name(vertex) or is_in_the_code else label

    def code(self, use: Use) -> str:
        """The operation, ready to stand in a sentence."""
        return f"`{shorten(self.equation(use.user), 60)}`"

    def is_source(self, node: Node) -> bool:
        return any(self.scene.value_of(x.id) is node.vertex for x in self.context.call.sources)

    def _node(self, vertex: Vertex, shares: list[Contribution]) -> Node:
        node = Node(vertex, self.context.now(vertex.tensor), seed=self._seed(vertex))
        elsewhere = []
        for share in shares:
            if use := self._use(vertex, share):
                node.uses.append(use)
            else:
                elsewhere.append(share.gradient)
        if elsewhere:
            node.from_elsewhere = total(elsewhere) or elsewhere[0]  # which is then only a summary
        if shares or node.seed:
            node.gradient = self.scene.gradient(self.context, vertex) or node.seed
        return node

    def _use(self, vertex: Vertex, share: Contribution) -> Use | None:
        record, now = share.record, self.context.now
        outputs = [self.scene.value_of(y.id) for y in record.outputs]
        if self.computed.isdisjoint(outputs):
            return None
        links = [
            link
            for link in self.links
            if link.parent is vertex and link.child in outputs and link.slot == share.index
        ]
        if not links or is_of_many_rounds(share):
            return None
        if self.context.changed:
            inputs, results = [*map(now, record.inputs)], [*map(now, record.outputs)]
            record = replace(record, inputs=inputs, outputs=results)
        # A read passes on just what it gets, and may stand for several reads.
        upstream = [share.gradient] if record.is_read else share.backward.upstream
        return Use(record, share.index, upstream, share.gradient, links[0].child, links)

    def _seed(self, vertex: Vertex) -> Value | None:
        call = self.context.call
        return total(
            [
                weight or Value(NEW, np.ones(target.shape, target.dtype))
                for target, weight in zip(call.targets, call.seeds, strict=True)
                if self.scene.value_of(target.id) is vertex
            ]
        )


def links_into(scene: Scene, computed: Iterable[Vertex]) -> list[Link]:
    return [link for link in scene.links_into(computed) if not _is_body(link)]


def whole_call(scene: Scene) -> set[Vertex]:
    """All that the targets were computed from, and what became of the sources that they omit.

    How a constant was computed is left out.
    """
    call = scene.context.call
    targets, sources = (
        {vertex for x in values if (vertex := scene.value_of(x.id))}
        for values in (call.targets, call.sources)
    )
    onward = [(link.parent, link.child) for link in scene.links if not _is_body(link)]
    followed = {vertex for vertex in scene.values.values() if vertex.role in ("source", "recorded")}
    behind = _reached(targets, ((child, parent) for parent, child in onward))
    varying = _reached(sources | followed, onward) | targets
    return (behind & varying) | _reached(sources - behind, onward)


def _reached(start: set[Vertex], pairs: Iterable[tuple[Vertex, Vertex]]) -> set[Vertex]:
    if not start:
        return set()
    onward: dict[Vertex, list[Vertex]] = {}
    for here, there in pairs:
        onward.setdefault(here, []).append(there)
    reached, todo = set(start), list(start)
    while todo:
        for vertex in onward.get(todo.pop(), ()):
            if vertex not in reached:
                reached.add(vertex)
                todo.append(vertex)
    return reached


def _is_body(link: Link) -> bool:
    """What is inside a custom gradient plays no part in the backward pass."""
    return link.child.record is not None and link.slot < link.child.record.op.carried
