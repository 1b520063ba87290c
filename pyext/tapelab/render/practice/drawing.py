"""The picture of an exercise: every value is a node, with a row left free for its gradient."""

from dataclasses import replace

from tapelab.analysis.graph import pictures
from tapelab.analysis.graph.folding import Unit
from tapelab.analysis.graph.scene import Link
from tapelab.practice.backward_pass import BackwardPass, Node
from tapelab.render import captions, titles
from tapelab.render.pictures import cards
from tapelab.render.pictures.drawing import Card, Drawing, Edge, Row
from tapelab.trace.numbers import shorten
from tapelab.trace.values import Value

# These say what the code does. Any other label of a cut would give the answer away.
_PLAIN_LABELS = ("numpy", "assign")


class ExerciseDrawing:
    """Nodes and arrows are in the order of the backward pass's nodes and links."""

    def __init__(self, backward: BackwardPass, views: pictures.GraphViews) -> None:
        self._backward, self._lines = backward, views.lines
        self.gradient_label = captions.gradient_label(views, backward.context)
        nodes = {vertex: pictures.Node(Unit([vertex]), 1) for vertex in backward.nodes}
        arrows = [pictures.Arrow(nodes[x.parent], nodes[x.child], [x]) for x in backward.links]
        self.picture = pictures.Picture("", [*nodes.values()], arrows)
        sized = {nodes[vertex]: self._card(node) for vertex, node in backward.nodes.items()}
        position = {vertex: i for i, vertex in enumerate(nodes)}
        edges = [_edge(position[x.parent], position[x.child], x) for x in backward.links]
        self.drawing = Drawing(cards.direction(self.picture, sized), [*sized.values()], edges, [])

    def lines(self, value: Value) -> list[str]:
        if value not in self._lines:
            self._lines[value] = captions.on_a_node(value.numbers)
        return self._lines[value]

    def value_lines(self, node: Node) -> list[str]:
        several = captions.several_values(node.vertex)
        return [several] if several else self.lines(node.value)

    def _card(self, node: Node) -> Card:
        title = captions.printable(shorten(self._backward.equation(node.vertex), titles.LONGEST))
        rows = [Row("", self.value_lines(node))]
        if node.vertex.role in ("source", "recorded") or self._backward.is_source(node):
            rows.append(Row(self.gradient_label, self.lines(node.gradient or node.value)))
        card = cards.plain_card(title, rows, node.vertex.role)
        return replace(card, rows=rows[:1])


def _edge(tail: int, head: int, link: Link) -> Edge:
    if link.style != "cut":
        return Edge(tail, head, link.style, link.label)
    is_plain = link.label in _PLAIN_LABELS or link.label.endswith("()")
    return Edge(tail, head, "unrecorded", link.label * is_plain)
