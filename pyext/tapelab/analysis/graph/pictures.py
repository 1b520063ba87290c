"""Choosing what one picture shows, so that it stays readable, and what its boxes open to."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

from tapelab.analysis.graph.expressions import by_expression
from tapelab.analysis.graph.folding import Folding, Unit
from tapelab.analysis.graph.labels import Labels
from tapelab.analysis.graph.layers.blocks import Block
from tapelab.analysis.graph.layers.level import LayerLevel
from tapelab.analysis.graph.layers.parts import ModelParts
from tapelab.analysis.graph.scene import Link, Vertex
from tapelab.trace.values import Value

MOST_NODES = 60
_MOST_WITHOUT_LAYERS = 24  # pictures. Only a model needs more, one for each layer
_MOST_OUTSIDE = 12
_ROOMY = 24  # up to here, short loops are drawn round by round
_SHORT_LOOP = 4
# A box of each kind is drawn open if the picture then has no more nodes than this.
_OPEN_UP_TO = {"function": 10, "model": _ROOMY, "backward pass": _ROOMY, "sealed": 0}


@dataclass(eq=False)
class Node:
    unit: Unit
    repeats: int
    outside: bool = False  # it only feeds the opened box
    opens: int | None = None
    hides_a_cut: bool = False  # the gradient stops on an arrow inside it

    @property
    def value(self) -> Vertex:
        return self.unit.values[-1]

    @property
    def mark(self) -> str:
        """The kind of a finding that points at it or into it."""
        marks = (value.mark for value in self.unit.values if value.mark)
        return next(marks, "cut" * self.hides_a_cut)


@dataclass(eq=False)
class Arrow:
    tail: Node
    head: Node
    links: list[Link]

    @cached_property
    def link(self) -> Link:
        """The one that says how to draw them all."""
        by_style = {link.style: link for link in reversed(self.links)}
        return by_style.get("cut") or by_style.get("recorded") or by_style["unrecorded"]


@dataclass(eq=False)
class Cluster:
    """A border around the body of a loop, or around what came out of a box."""

    title: str
    nodes: list[Node]
    is_loop: bool
    opens: int | None = None


@dataclass(eq=False)
class Picture:
    title: str
    nodes: list[Node]
    arrows: list[Arrow] = field(default_factory=list)
    frames: list[Cluster] = field(default_factory=list)
    is_tight: bool = False  # even folded as far as it goes, it does not fit
    is_of_layers: bool = False  # its nodes give shapes and norms, in place of numbers


class GraphViews:
    """The default picture of a scene, first, and the pictures that it opens to.

    A picture that `fits` turns down is folded further, if it can be. With `by_layer`, a model's
    first picture is of its layers.
    """

    def __init__(
        self,
        folding: Folding,
        most: int,
        fits: "Callable[[GraphViews, Picture], bool]" = lambda views, picture: True,
        by_layer: bool = True,
    ) -> None:
        self.scene, self.folding, self._fits = folding.scene, folding, fits
        self.lines: dict[Value, list[str]] = {}  # how its values read, once they are written
        self.cards: dict[tuple[Picture, bool], Any] = {}  # and its nodes, once they are measured
        self.pictures: list[Picture] = []
        self._todo: deque[tuple[Node | Cluster, str, Callable[[], list[Unit]]]] = deque()
        self.parts = ModelParts(folding)
        self._layers = LayerLevel(folding, self.parts)
        layers = self._layers.whole() if by_layer else []
        self._add("Whole graph", layers or self._top())
        most = most if layers else min(most, _MOST_WITHOUT_LAYERS)
        while self._todo and len(self.pictures) < most:
            opener, title, units = self._todo.popleft()
            opener.opens = len(self.pictures)
            self._add(title, units(), opener)
        self._todo.clear()  # its functions refer back to this, which would keep it alive

    @property
    def labels(self) -> Labels:
        return self.folding.labels

    def _top(self) -> list[Unit]:
        folding = self.folding
        units = folding.top()
        leaves = folding.leaves(together=False)
        if len(units) + len(leaves) > _ROOMY:
            leaves = folding.leaves(together=True)
        return leaves + units

    def _add(self, title: str, given: list[Unit], opener: Node | Cluster | None = None) -> None:
        is_of_layers = any(isinstance(unit, Block) for unit in given)
        picture = (
            self._of_layers(title, given) if is_of_layers else self._of_values(title, given, opener)
        )
        self.pictures.append(picture)
        for node in picture.nodes:
            if node.unit.is_box:
                opening = node, self.title(node.unit), partial(self._inside, node.unit)
                # What a finding points at must open, however many layers there are.
                is_urgent = is_of_layers and bool(node.mark)
                (self._todo.appendleft if is_urgent else self._todo.append)(opening)

    def _inside(self, box: Unit) -> list[Unit]:
        return self._layers.inside(box) if isinstance(box, Block) else self.folding.inside(box)

    def _of_layers(self, title: str, units: list[Unit]) -> Picture:
        units = self._in_stretches(units, MOST_NODES - _MOST_OUTSIDE)
        nodes = [Node(u, self.folding.repeats(u) if u.values[-1].record else 1) for u in units]
        picture = Picture(title, sorted(nodes, key=lambda n: n.value.number), is_of_layers=True)
        self._connect(picture)
        picture.arrows = [arrow for arrow in picture.arrows if arrow.tail is not arrow.head]
        return picture

    def _of_values(self, title: str, given: list[Unit], opener: Node | Cluster | None) -> Picture:
        unroll = isinstance(opener, Cluster)
        units, room = self._arranged(self._opened(given), unroll)
        picture = self._picture(title, units)
        is_an_expression = isinstance(opener, Node) and opener.unit.head is not None
        if not is_an_expression and not unroll and not self._fits(self, picture):
            if any(map(self.folding.is_recurrent, units)):  # whose insides are mostly slicing
                units, room = self._arranged(self._opened(given, self.folding.is_recurrent), unroll)
            picture = self._picture(title, by_expression(self.folding, units))
            picture.is_tight = not self._fits(self, picture)
        self._frame(picture, may_unroll=not unroll and room > 2)
        return picture

    def _arranged(self, units: list[Unit], unroll: bool) -> tuple[list[Unit], int]:
        """Short loops unrolled and a long graph cut up; and how many rounds there is room for."""
        longest = max(
            (self.folding.repeats(unit) for unit in units if self._loops(unit)), default=1
        )
        room = (MOST_NODES - _MOST_OUTSIDE) // (len(units) or 1)
        if unroll:
            units = self._unrolled(units, min(longest, room - 1, 3 if longest > 6 else 6))
        elif 1 < longest <= _SHORT_LOOP and len(self._unrolled(units, longest)) <= _ROOMY:
            units = self._unrolled(units, longest)
        return self._in_stretches(units, MOST_NODES - _MOST_OUTSIDE * bool(self.pictures)), room

    def _picture(self, title: str, units: list[Unit]) -> Picture:
        units = sorted(units, key=lambda unit: unit.values[0].number)
        picture = Picture(title, [Node(unit, self.folding.repeats(unit)) for unit in units])
        self._connect(picture)
        return picture

    def title(self, box: Unit) -> str:
        if isinstance(box, Block):
            return box.name
        return f"{len(box.values)} values" if box.is_stretch else self.folding.label(box)

    def _loops(self, unit: Unit) -> bool:
        return unit.values[-1].record is not None and not unit.is_stretch

    def _opened(
        self, units: list[Unit], stays_shut: Callable[[Unit], bool] = lambda unit: False
    ) -> list[Unit]:
        """Open the boxes that there is room for, the earliest first."""
        done: list[Unit] = []
        todo = deque(units)
        while todo:
            unit = todo.popleft()
            may_open = unit.is_box and not stays_shut(unit)
            most = _OPEN_UP_TO[self.folding.kind(unit)] if may_open else 0
            inside = self.folding.inside(unit) if len(done) + len(todo) < most else []
            if inside and len(done) + len(todo) + len(inside) <= most:
                frame = self.folding.label(unit)
                todo.extendleft(replace(part, frame=frame) for part in reversed(inside))
            else:
                done.append(unit)
        return done

    def _unrolled(self, units: Sequence[Unit], shown: int) -> list[Unit]:
        """Give the first rounds and the last their own nodes; the rest stay as one."""
        folding, unrolled = self.folding, []
        for unit in units:
            rounds: dict[int, list[Vertex]] = {}
            count = folding.repeats(unit) if self._loops(unit) else 1
            for value in unit.values:
                # A box may have a loop of its own, so its values repeat more often than it does.
                total = folding.rounds[folding.slot[value]] if count > 1 else 1
                this = folding.round.get(value, 0) * count // total if count > 1 else 0
                rounds.setdefault(this if this == count - 1 else min(this, shown - 1), []).append(
                    value
                )
            unrolled += [replace(unit, values=values) for values in rounds.values()]
        return unrolled

    def _in_stretches(self, units: list[Unit], most: int) -> list[Unit]:
        """The last resort: cut a long graph into consecutive stretches, a box for each."""
        if len(units) <= most:
            return units
        first_use = {link.parent: link.child.number for link in reversed(self.scene.links)}

        def position(unit: Unit) -> int:  # a source goes with what first uses it
            value = unit.values[0]
            return value.number if value.record else first_use.get(value, value.number)

        units = sorted(units, key=position)
        size = max(12, math.ceil(len(units) / 12))
        stretches = [units[i : i + size] for i in range(0, len(units), size)]
        return [
            Unit(
                sorted((v for u in parts for v in u.values), key=lambda v: v.number),
                0,
                True,
                "",
                parts,
            )
            for parts in stretches
        ]

    def _connect(self, picture: Picture) -> None:
        node_of = {value: node for node in picture.nodes for value in node.unit.values}
        links = self.scene.links_into(node_of)
        if picture.is_of_layers:  # a weight's other uses would tie its layer to much else
            drawn = {node.value for node in picture.nodes if not node.unit.is_box}
            held = self.parts.weights - drawn
            links = self.parts.links_into(node_of)
            links = [link for link in links if link.parent not in held or link.style == "cut"]
        outside: dict[object, list[Vertex]] = {}
        for parent in {link.parent: None for link in links if link.parent not in node_of}:
            key = self.folding.slot.get(parent, parent)
            is_crowded = key not in outside and len(outside) >= _MOST_OUTSIDE - 1
            outside.setdefault(None if is_crowded else key, []).append(parent)
        for values in outside.values():
            picture.nodes.insert(0, Node(Unit(values), len(values), outside=True))
            node_of |= dict.fromkeys(values, picture.nodes[0])
        arrows: dict[tuple[Node, Node, int], Arrow] = {}
        for link in links:
            tail, head = node_of[link.parent], node_of[link.child]
            head.hides_a_cut |= tail is head and link.style == "cut" and picture.is_of_layers
            if tail is head and (head.unit.is_box and not self._next_round(link)):
                continue
            # x * x has an arrow for each use, but a box has one from each thing that it uses.
            key = tail, head, 0 if head.unit.is_box or link.slot > 2 else link.slot
            if key not in arrows:
                arrows[key] = Arrow(tail, head, [])
            arrows[key].links.append(link)
        picture.arrows = list(arrows.values())

    def _next_round(self, link: Link) -> bool:
        rounds = self.folding.round
        return (
            rounds.get(link.child, 0) > rounds.get(link.parent, 0)
            and link.parent.record is not None
        )

    def _frame(self, picture: Picture, may_unroll: bool) -> None:
        frames: dict[str, Cluster] = {}
        for node in picture.nodes:
            is_loop = node.repeats > 1 and self._loops(node.unit) and not node.outside
            title = (
                f"{self.folding.loop(node.unit)}  ×{node.repeats}" if is_loop else node.unit.frame
            )
            if title:
                frames.setdefault(title, Cluster(title, [], is_loop)).nodes.append(node)
        picture.frames = list(frames.values())
        for frame in picture.frames:
            if frame.is_loop and may_unroll:
                units = [u for n in frame.nodes for u in (n.unit.head and n.unit.parts) or [n.unit]]
                self._todo.append((frame, frame.title, units.copy))
