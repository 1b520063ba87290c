"""What formulas call each value of a scene. No two values share a label."""

import itertools
from collections import defaultdict

from tapelab.analysis.call_context import CallContext
from tapelab.analysis.graph.scene import Scene, Vertex
from tapelab.analysis.notation import first_few, grouped, numbered, written
from tapelab.trace.values import Value

_LONGEST = 32


class Labels:
    """An expression that is too long to quote is given a name: t1, t2..."""

    def __init__(self, scene: Scene, longest_quoted: int = _LONGEST) -> None:
        self._longest_quoted = longest_quoted
        self._scene, self._names = scene, scene.context.names
        vertices = list(scene.values.values())
        taken = {*scene.context.trace.bound.values(), *(vertex.symbol for vertex in vertices)}
        self._spare = (name for i in itertools.count(1) if (name := f"t{i}") not in taken)
        self._given: dict[object, str] = {}
        self.stem = {vertex: self._stem(vertex) for vertex in vertices}
        self._labels = _told_apart(self.stem)

    def __getitem__(self, vertex: Vertex) -> str:
        return self._labels[vertex]

    def of(self, tensor: Value) -> str:
        vertex = self._scene.value_of(tensor.id)
        return self._labels[vertex] if vertex else self._names.symbol(tensor)

    def target(self, context: CallContext) -> str:
        labels = first_few(context.call.targets, self.of, 4)
        return labels[0] if len(labels) == 1 else f"[{', '.join(labels)}]" * bool(labels)

    def is_a_name(self, vertex: Vertex) -> bool:
        """Rather than the expression itself."""
        return vertex.is_named or self.stem[vertex] != vertex.symbol

    def expression(self, vertex: Vertex) -> str:
        """How it was computed: the user's code, or the op written out."""
        if vertex.version is not None or (vertex.record is None and vertex.is_named):
            return ""
        if vertex.record is None or self._names.is_in_the_code(vertex.tensor):
            return self._names.expression(vertex.tensor)
        return self.written(vertex)

    def written(self, vertex: Vertex) -> str:
        assert vertex.record is not None
        return written(vertex.record, first_few(vertex.record.inputs, self.of, 4))

    def equation(self, vertex: Vertex) -> str:
        """`y = x * x`, or as much of that as is known."""
        label, expression = self._labels[vertex], self.expression(vertex)
        return f"{label} = {expression}" if expression and self.is_a_name(vertex) else label

    def _stem(self, vertex: Vertex) -> str:
        symbol = vertex.symbol
        if vertex.is_named:
            half = _LONGEST // 2  # long names mostly differ at their ends
            return symbol if len(symbol) <= _LONGEST else f"{symbol[: half - 1]}…{symbol[-half:]}"
        is_numbers = vertex.record is None and not self._names.expression(vertex.tensor)
        is_whole = len(symbol) <= self._longest_quoted and "…" not in symbol.replace("[…]", "")
        if is_whole and not is_numbers:
            return symbol
        record = vertex.record  # the rounds of a loop share a name
        key = (self._names.stack(record), record.op.name) if record else vertex
        if key not in self._given:
            self._given[key] = next(self._spare)
        return self._given[key]


def _told_apart(labels: dict[Vertex, str]) -> dict[Vertex, str]:
    by_label: defaultdict[str, list[Vertex]] = defaultdict(list)
    for vertex, label in labels.items():
        by_label[label].append(vertex)
    unique, taken = dict(labels), set(by_label)
    for label, namesakes in by_label.items():
        if len(namesakes) > 1:
            stem = f"({label})" if label[-1] in "₀₁₂₃₄₅₆₇₈₉" else grouped(label)
            number = 0
            for vertex in namesakes:
                number += 1 + vertex.skipped
                while (new := numbered(stem, number)) in taken:
                    number += 1
                unique[vertex] = new
                taken.add(new)
    return unique
