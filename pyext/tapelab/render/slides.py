"""The picture at one step or in one round, as DOT. The browser does the same in moment.ts."""

import textwrap
from dataclasses import replace

from tapelab.analysis.graph.pictures import Arrow, GraphViews, Node
from tapelab.analysis.graph.scene import Vertex
from tapelab.render import captions, cards
from tapelab.render.dot import Look, to_dot
from tapelab.render.tensor_json import Json
from tapelab.render.view import View
from tapelab.trace.numbers import shorten

_CAPTION_COLUMNS, _CAPTION_CHARACTER = 84, 9.7


class Slides:
    """`round` picks among the rounds of a training loop, or else those of a folded one."""

    def __init__(self, view: View, round: int | None) -> None:
        if not view.all_views:
            raise ValueError("No tape recorded anything, so there is no step or round to save.")
        self._views, self._round = _choose(view, round)
        self._scene = view.json["scenes"][view.all_views.index(self._views)]
        self._files = view.json["files"]
        self._steps: list[Json] = self._scene["content"]["steps"]
        self._vertices = list(self._views.scene.values.values())
        self._picture = self._views.pictures[0]
        self._cards = cards.cards_of(self._views, self._picture)
        self._node_of = {v: node for node in self._picture.nodes for v in node.unit.values}

    def whole(self) -> str:
        """With both passes finished."""
        shown = {node: self._card(node, self._in_round(node), True) for node in self._cards}
        title = self._scene["title"] + (f", round {self._round} of its loop" if self._round else "")
        return self._dot(shown, Look(caption=_wrapped(title)))

    def at_step(self, number: int) -> str:
        """Counted from 1, as the inspector counts."""
        if not 1 <= number <= len(self._steps):
            raise ValueError(f"There is no step {number}: they run from 1 to {len(self._steps)}.")
        return self._frame(number - 1, self._caption(number - 1))

    def of_pass(self, is_forward: bool) -> list[str]:
        picked = [
            i
            for i, step in enumerate(self._steps)
            if (step["kind"] == "forward") == is_forward and self._is_in_round(step)
        ]
        if not picked:
            raise ValueError(
                f"The inspector has no steps of that pass{' in that round' * bool(self._round)}."
            )
        texts = [self._caption(i) for i in picked]
        most = max(map(len, texts))
        return [
            self._frame(i, t + [""] * (most - len(t))) for i, t in zip(picked, texts, strict=True)
        ]

    def _is_in_round(self, step: Json) -> bool:
        position = self._round_of(self._vertices[step["value"]])
        return self._round is None or (position is not None and position[0] == self._round)

    def _frame(self, index: int, caption: list[str]) -> str:
        step, past = self._steps[index], self._steps[: index + 1]
        done = {self._vertices[s["value"]] for s in past if s["kind"] != "forward"}
        values = {node: self._at_step(node, step) for node in self._cards}
        shown = {node: self._card(node, value, value in done) for node, value in values.items()}
        look = Look(
            caption=caption,
            focus=self._node_of.get(self._vertices[step["value"]]),
            lit=self._arrows(step),
            is_backward=step["kind"] != "forward",
            faint={node for node, value in values.items() if value is None},
        )
        return self._dot(shown, look)

    def _dot(self, shown: dict[Node, cards.Card], look: Look) -> str:
        look = replace(look, heat_maps=True, caption_width=_CAPTION_COLUMNS * _CAPTION_CHARACTER)
        return to_dot(self._picture, shown, look, cards.direction(self._picture, self._cards))

    def _at_step(self, node: Node, step: Json) -> Vertex | None:
        current = self._vertices[step["value"]]
        involved = [current, *(self._vertices[n] for e in step.get("edges", ()) for n in e[:2])]
        if here := [value for value in involved if self._node_of.get(value) is node]:
            return here[0]
        results = self._views.folding.results(node.unit)
        earlier = [value for value in results if value.number < current.number]
        if step["kind"] == "forward":
            return earlier[-1] if earlier else None
        beside = [
            v for v in results if self._round_of(v) and self._round_of(v) == self._round_of(current)
        ]
        return beside[0] if beside else results[min(len(earlier), len(results) - 1)]

    def _round_of(self, value: Vertex) -> tuple[int, int] | None:
        return self._views.folding.round_of(value)

    def _in_round(self, node: Node) -> Vertex | None:
        folding = self._views.folding
        if self._round is None or node.repeats == 1 or node.value.record is None:
            return node.value
        results = folding.results(node.unit)
        return next((value for value in results if folding.round[value] + 1 == self._round), None)

    def _card(self, node: Node, value: Vertex | None, has_gradient: bool) -> cards.Card:
        """Its size stays, so that the layout does."""
        card = self._cards[node]
        card = replace(card, width=card.width + 24, height=card.height + 6)
        if value is None:
            return replace(card, rows=[], shape="")
        rows = cards.rows_of(self._views, value, has_gradient)
        shape, title = cards.shape_beside(rows), card.title
        if value is not node.value or node.repeats > 1:
            room = int(self._cards[node].width / cards.CHARACTER) - len(shape) - 1
            label = self._views.labels[value]
            title = shorten(self._views.labels.equation(value), max(room, len(label) + 1))
        return replace(card, title=captions.printable(title), shape=shape, rows=rows)

    def _arrows(self, step: Json) -> set[Arrow]:
        pairs = {(parent, child) for parent, child, _ in step.get("edges", ())}
        return {
            arrow
            for arrow in self._picture.arrows
            if any((link.parent.number, link.child.number) in pairs for link in arrow.links)
        }

    def _caption(self, index: int) -> list[str]:
        step = self._steps[index]
        kind = "Forward" if step["kind"] == "forward" else "Backward"
        heading = f"{kind}, step {index + 1} of {len(self._steps)}"
        if step["at"]:
            file, line = step["at"]
            heading += f". Line {line}: {dict(self._files[file]['lines']).get(line, '').strip()}"
        skipped = (
            [f"{step['skipped']} steps before this one are left out."] if "skipped" in step else []
        )
        equation = " = ".join(step["equation"])
        return ["", shorten(heading, _CAPTION_COLUMNS), *_wrapped(equation), *skipped]


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(text, _CAPTION_COLUMNS, subsequent_indent="  ", break_on_hyphens=False)


def _choose(view: View, round: int | None) -> tuple[GraphViews, int | None]:
    """The album, and the round of a loop inside it."""
    main = view.all_views[view.json["selected"]]
    call = main.scene.context.call
    if round is None:
        return main, None
    if view.report.rounds_of(call) > 1:
        site = main.scene.context.site
        kept = {
            a.scene.context.call.round + 1: a
            for a in view.all_views
            if a.scene.context.site is site
        }
        if round not in kept:
            raise ValueError(
                f"Round {round} was not kept. These were: {', '.join(map(str, kept))}."
            )
        return kept[round], None
    rounds = {number + 1 for number in main.folding.round.values()}
    if round not in rounds and 0 < round < max(rounds, default=0):
        nearest = min(rounds, key=lambda kept: abs(kept - round))
        raise ValueError(f"Round {round} of this long loop was not kept. Round {nearest} was.")
    if len(rounds) < 2:
        raise ValueError("There is no loop here, so there is no round to save.")
    if round not in rounds:
        raise ValueError(f"There is no round {round} to save: the loop has {max(rounds)}.")
    return main, round
