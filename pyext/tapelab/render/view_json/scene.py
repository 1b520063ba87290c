"""What a scene says, as JSON: its values, its rows of gradients and its steps."""

import math
from dataclasses import dataclass

from tapelab.analysis.call_context import CallContext
from tapelab.analysis.gradient_calls import returned
from tapelab.analysis.graph.pictures import GraphViews, Node, Picture
from tapelab.analysis.graph.scene import Scene, Vertex
from tapelab.common.arrays import Array
from tapelab.common.traits import Trait
from tapelab.experiments import what_if
from tapelab.experiments.per_element import per_element
from tapelab.render import captions
from tapelab.render.pictures.summaries import summary
from tapelab.render.tensor_json import Json, matrix_json, packed, tensor_json
from tapelab.render.view_json.listing import Listing
from tapelab.render.view_json.steps import StepWriter
from tapelab.report import Report
from tapelab.trace.numbers import is_few, number, shorten
from tapelab.trace.values import Numbers, Value, joint_norm


@dataclass(frozen=True)
class Detail:
    """How much the JSON holds. Less is tried until it fits."""

    scenes: int
    pictures: int  # for the scene that the inspector opens on
    others_pictures: int  # and for each other
    steps: int  # each way
    rows: int
    side: int  # of a heat map


class SceneWriter:
    """`context` is the scene's own, or a what-if about it."""

    def __init__(
        self,
        report: Report,
        views: GraphViews,
        context: CallContext,
        detail: Detail,
        listing: Listing,
    ) -> None:
        self.report, self.views, self.scene, self.context = report, views, views.scene, context
        self.detail, self.listing = detail, listing
        self.mentioned: dict[Vertex, None] = {}
        self._sources = {x.id for x in context.call.sources} | context.history.watched.keys()
        self._written: dict[tuple[int, int], tuple[Numbers, Json]] = {}
        self._slots: dict[object, int] = {}

    def json(self) -> Json:
        scene, context = self.scene, self.context
        steps = StepWriter(self.views, context, self.listing, self._mention).json(self.detail.steps)
        rows = self._rows()
        nodes = [node for picture in self.views.pictures for node in picture.nodes]
        for node in nodes:
            self._mention(node.value)
        targets = [self._mention(scene.value_of(target.id)) for target in context.call.targets[:20]]
        sampled = [[self._sampled(n) for n in p.nodes] for p in self.views.pictures]
        return {
            "target": self.views.labels.target(context),
            "targets": [target for target in targets if target is not None],
            "gradientLabel": captions.gradient_label(self.views, context),
            "steps": steps,
            "rows": rows,
            "rowsLeftOut": max(0, len(context.call.sources) - self.detail.rows),
            "values": {str(value.number): self._value(value) for value in self.mentioned},
            # By picture and node: the values that it stands for, and their gradients' sizes.
            "members": [
                [self._members(n.unit.values) for n in p.nodes] for p in self.views.pictures
            ],
            "series": [[self._series(rounds) for rounds in picture] for picture in sampled],
            "seriesRounds": [[self._numbers(rounds) for rounds in picture] for picture in sampled],
            "summaries": [self._summaries(picture) for picture in self.views.pictures],
        }

    def _summaries(self, picture: Picture) -> list[list[str]] | None:
        if not picture.is_of_layers:
            return None
        return [list(summary(self.views, self.context, node)) for node in picture.nodes]

    def _mention(self, value: Vertex | None) -> int | None:
        if value is None:
            return None
        self.mentioned[value] = None
        return value.number

    def _members(self, values: list[Vertex]) -> list[int]:
        return [value.number for value in values if value in self.mentioned]

    def _sampled(self, node: Node) -> list[Vertex]:
        """Rounds from all through a folded loop."""
        folding = self.views.folding
        is_whole_loop = folding.rounds[folding.slot.get(node.value)] == node.repeats > 1
        if not is_whole_loop or not captions.shows_gradients(self.scene, self.context):
            return []
        rounds = folding.results(node.unit)
        count = min(len(rounds), self.detail.steps)
        return [rounds[round(i * (len(rounds) - 1) / (count - 1))] for i in range(count)]

    def _series(self, rounds: list[Vertex]) -> str | None:
        """The size of the gradient in each."""
        gradients = [self.context.gradients.get(value.tensor.id) for value in rounds]
        return packed(joint_norm([g]) for g in gradients) if any(gradients) else None

    def _numbers(self, rounds: list[Vertex]) -> str | None:
        return packed((self.views.folding.round[value] + 1 for value in rounds), 12) or None

    def _tensor(self, value: Vertex, side: int) -> Json:
        tensor = self.context.now(value.tensor)
        if value.in_turn:
            about = {"shape": list(tensor.shape), "dtype": tensor.dtype.name}
            return about | {"lines": [captions.several_values(value)]}
        return self._numbers_json(tensor, side)

    def _numbers_json(self, tensor: Value, side: int) -> Json:
        """A source and its gradient are wanted twice, for a node and for a row."""
        key = id(tensor.numbers), side
        if key not in self._written:
            lines = self.views.lines.get(tensor)
            self._written[key] = tensor.numbers, tensor_json(tensor.numbers, side, lines)
        return self._written[key][1]

    def _gradient_json(self, gradient: Value, side: int) -> Json:
        data = self._numbers_json(gradient, side)
        if gradient.size > 1 and "norm" not in data:
            data["norm"] = number(joint_norm([gradient]), 3)
        return data

    def _position(self, value: Vertex) -> Json:
        """By these the browser finds one round of a loop, and the sidebar finds a source."""
        folding = self.views.folding
        if value.record is None:
            return {"id": value.tensor.id}
        slot = folding.slot[value]
        position: Json = {"slot": self._slots.setdefault(slot, len(self._slots))}
        if round := folding.round_of(value):
            position["round"] = list(round)
        is_source = value.tensor.id in self._sources
        return position | ({"id": value.tensor.id} if is_source else {})

    def _value(self, value: Vertex) -> Json:
        scene, context, labels = self.scene, self.context, self.views.labels
        gradient = captions.gradient_of(scene, context, value)
        # Of the many values that only steps show, a smaller heat map is enough.
        side = self.detail.side // (1 if len(self.mentioned) < 40 or value.record is None else 2)
        op = value.record and value.record.op
        data: Json = {
            "symbol": labels[value],
            "equation": shorten(labels.equation(value), 200),
            "role": value.role,
            "op": op.name if op and Trait.REWRAPS not in op else "",
            "at": self.listing.cite(context.index.origin(value.tensor)),
            "tensor": self._tensor(value, side),
            **self._position(value),
        }
        if gradient is not None:
            data["gradient"] = (
                self._gradient_json(gradient, side) if isinstance(gradient, Value) else None
            )
        if _can_slide(scene, value):
            low, high = what_if.reach(value.tensor)
            data["slider"] = [low, float(value.tensor.array.item()), high]
        return data

    def _rows(self) -> list[Json]:
        context, most = self.context, self.detail.rows
        sources = context.call.sources[:most]
        is_answered = self.scene.asked and context.call.error is None
        results = returned(context) if is_answered else []
        elements = per_element(context, sources) if is_answered and not context.changed else []
        rows = []
        for i, (source, name) in enumerate(
            zip(sources, captions.source_names(context), strict=False)
        ):
            value = self.scene.value_of(source.id)
            side = self.detail.side
            row: Json = {
                "name": name,
                "value": self._mention(value),
                "tensor": self._tensor(value, side) if value else self._numbers_json(source, side),
            }
            if value and (layer := self.views.parts.layer_holding(value)):
                row["layer"] = captions.printable(shorten(layer, 60))
            if is_answered:
                row |= self._answer(source, results[i], elements[i] if elements else None)
            rows.append(row | self._remarks(source))
        return rows

    def _answer(self, source: Value, result: Value | None, elements: Array | None) -> Json:
        if result is None:
            return {"gradient": None}
        method, side = self.context.call.method, self.detail.side
        target, shape = self.context.call.targets[0].shape, source.shape
        answer: Json = {"gradient": self._gradient_json(result, side)}
        if "jacobian" in method and result.size > 1 and result.is_kept:
            answer["matrix"] = matrix_json(
                result.array, target, shape[method != "jacobian" :], 3 * side
            )
        elif elements is not None and 0 < source.size <= 3 * side:
            answer["elements"] = matrix_json(elements, target, shape, 3 * side)
        return answer

    def _remarks(self, source: Value) -> Json:
        report, context = self.report, self.context
        check = report.checks.get(context, {}).get(source.id)
        findings = [i for i, d in enumerate(report.findings) if report.concerns(d, context, source)]
        return {"findings": findings} | ({"check": [check.verdict, check.text]} if check else {})


def _can_slide(scene: Scene, value: Vertex) -> bool:
    array, call = value.tensor.numbers, scene.context.call
    is_leaf = value.record is None and not value.in_turn
    is_source = is_leaf and any(source.id == value.tensor.id for source in call.sources)
    if not (is_source and is_few(array, 1) and array.size and array.dtype.kind == "f"):
        return False
    has_range = math.isfinite(array.item()) and all(map(math.isfinite, what_if.reach(value.tensor)))
    return has_range and captions.shows_gradients(scene, scene.context)
