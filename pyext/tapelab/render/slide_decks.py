"""Which value each node shows at a stage or in an iteration, as in shown-values.ts."""

import textwrap
from dataclasses import replace

from tapelab.analysis.graph.pictures import GraphViews, Node
from tapelab.analysis.graph.scene import Vertex
from tapelab.render import captions
from tapelab.render.pictures import cards
from tapelab.render.pictures.dot import CAPTION_COLUMNS
from tapelab.render.pictures.drawing import Card, Highlight
from tapelab.render.pictures.slides import Deck, Slide
from tapelab.render.tensor_json import Json
from tapelab.render.view import View
from tapelab.trace.numbers import shorten

# A slide is made for so many iterations at each end of a folded loop, or a file could be huge.
_ROUNDS_AT_EACH_END = 50


def slide_decks(view: View, wanted_round: int | None = None) -> list[Deck]:
    """For the call that the inspector opens on, and then for the other steps of its line."""
    if not view.all_views:
        return []
    main = view.all_views[view.json["selected"]]
    context = main.scene.context
    if view.report.calls.rounds_of(context.call) == 1:
        return [_DeckWriter(view, main).deck(None, wanted_round)]
    others = [v for v in view.all_views if v is not main and v.scene.context.site is context.site]
    return [_DeckWriter(view, v).deck(v.scene.context.call.round + 1) for v in (main, *others)]


class _DeckWriter:
    def __init__(self, view: View, views: GraphViews) -> None:
        self._views, self._picture, self._folding = views, views.pictures[0], views.folding
        self._scene = view.json["scenes"][view.all_views.index(views)]
        self._files = view.json["files"]
        self._steps: list[Json] = self._scene["content"]["steps"]
        self._vertices = list(views.scene.values.values())
        self._nodes = self._picture.nodes
        self._position = {v: i for i, node in enumerate(self._nodes) for v in node.unit.values}
        self._results = {node: self._folding.results(node.unit) for node in self._nodes}
        self._last_backward = {
            self._nodes[self._position[self._vertices[step["value"]]]]: index
            for index, step in enumerate(self._steps)
            if step["kind"] != "forward"
        }
        self._distinct: dict[tuple[Node, Vertex | None, bool], int] = {}

    def deck(self, training_round: int | None, wanted_round: int | None = None) -> Deck:
        numbers = sorted({number + 1 for number in self._folding.round.values()})
        ends = {*numbers[:_ROUNDS_AT_EACH_END], *numbers[-_ROUNDS_AT_EACH_END:], wanted_round}
        has_rounds = training_round is None and not self._picture.is_of_layers
        rounds = [self._finished(n) for n in numbers if n in ends and has_rounds]
        finished = self._finished(None)
        steps = [self._at_step(index) for index in range(len(self._steps))]
        distinct = [self._card(*key) for key in self._distinct]
        drawing = cards.drawing_of(self._views, self._picture)
        return Deck(training_round, drawing, distinct, finished, rounds, steps)

    def _finished(self, round: int | None) -> Slide:
        shown = [self._number(node, self._value_in(node, round), True) for node in self._nodes]
        title = self._scene["title"] + (f", iteration {round} of its loop" if round else "")
        return Slide(shown, Highlight(_wrapped(title)), round)

    def _at_step(self, index: int) -> Slide:
        step, past = self._steps[index], self._steps[: index + 1]
        current = self._vertices[step["value"]]
        done = {self._vertices[s["value"]] for s in past if s["kind"] != "forward"}
        values = {node: self._value_at(node, step) for node in self._nodes}
        highlight = Highlight(
            self._caption(index),
            is_backward=step["kind"] != "forward",
            focus=self._position.get(current),
            lit_edges=self._edges(step),
            faint_cards=[i for i, value in enumerate(values.values()) if value is None],
        )
        shown = [
            self._number(
                node,
                value,
                self._is_done(node, index) if self._picture.is_of_layers else value in done,
            )
            for node, value in values.items()
        ]
        round = self._folding.round_of(current)
        return Slide(shown, highlight, round[0] if round else None)

    def _is_done(self, layer: Node, index: int) -> bool:
        """Whether the backward pass has been through all of it."""
        return self._last_backward.get(layer, len(self._steps)) <= index

    def _value_at(self, node: Node, step: Json) -> Vertex | None:
        current, results = self._vertices[step["value"]], self._results[node]
        involved = [current, *(self._vertices[n] for e in step.get("edges", ()) for n in e[:2])]
        for value in involved:
            if value in self._position and self._nodes[self._position[value]] is node:
                return value
        earlier = [value for value in results if value.number < current.number]
        if step["kind"] == "forward":
            return earlier[-1] if earlier else None
        round = self._folding.round_of(current)
        beside = (value for value in results if round and self._folding.round_of(value) == round)
        return next(beside, results[min(len(earlier), len(results) - 1)])

    def _value_in(self, node: Node, round: int | None) -> Vertex | None:
        if round is None or node.repeats == 1 or node.value.record is None:
            return node.value
        return next((v for v in self._results[node] if self._folding.round[v] + 1 == round), None)

    def _number(self, node: Node, value: Vertex | None, has_gradient: bool) -> int:
        """Most cards are the same from one slide to the next, so each is stored once."""
        return self._distinct.setdefault((node, value, has_gradient), len(self._distinct))

    def _card(self, node: Node, value: Vertex | None, has_gradient: bool) -> Card:
        """Its size is the same whatever it shows, so that the layout is too."""
        own, labels = cards.cards_of(self._views, self._picture)[node], self._views.labels
        card = replace(own, width=own.width + 24, height=own.height + 6)
        if value is None:
            return replace(card, rows=[], shape="")
        if self._picture.is_of_layers:
            return replace(card, rows=[row for row in card.rows if has_gradient or not row.label])
        rows = cards.rows_of(self._views, value, has_gradient=has_gradient, heat_maps=True)
        shape, title = cards.shape_beside(rows), card.title
        if value is not node.value or node.repeats > 1:
            columns = int(own.width / cards.CHARACTER) - len(shape) - 1
            title = shorten(labels.equation(value), max(columns, len(labels[value]) + 1))
        return replace(card, title=captions.printable(title), shape=shape, rows=rows)

    def _edges(self, step: Json) -> list[int]:
        pairs = {(parent, child) for parent, child, _ in step.get("edges", ())}
        return [
            i
            for i, arrow in enumerate(self._picture.arrows)
            if any((link.parent.number, link.child.number) in pairs for link in arrow.links)
        ]

    def _caption(self, index: int) -> list[str]:
        step = self._steps[index]
        kind = "Forward" if step["kind"] == "forward" else "Backward"
        heading = f"{kind}, stage {index + 1} of {len(self._steps)}"
        if step["at"]:
            file, line = step["at"]
            heading += f". Line {line}: {dict(self._files[file]['lines']).get(line, '').strip()}"
        lines = ["", shorten(heading, CAPTION_COLUMNS), *_wrapped(" = ".join(step["equation"]))]
        if "skipped" in step:
            lines.append(f"{step['skipped']} stages before this one are left out.")
        return lines


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(text, CAPTION_COLUMNS, subsequent_indent="  ", break_on_hyphens=False)
