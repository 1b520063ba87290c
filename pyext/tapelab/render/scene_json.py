"""What a scene says, as JSON: its values, its rows of gradients and its steps."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from tapelab.explain.analysis import Analysis, returned
from tapelab.explain.case import Case, Share
from tapelab.explain.experiments import what_if
from tapelab.explain.experiments.per_element import per_element
from tapelab.explain.graph.chain_rule import shares_by_value, target_symbol, term
from tapelab.explain.graph.pictures import Album, Node
from tapelab.explain.graph.scene import Scene, Vertex
from tapelab.explain.names import derivative, fields_of, grouped
from tapelab.render import captions
from tapelab.render.tensor_json import Json, matrix_json, packed, tensor_json
from tapelab.source.program import File, Site
from tapelab.trace.curves import norm
from tapelab.trace.numbers import brief, is_few, shorten
from tapelab.trace.values import Value
from tapelab.vocabulary import Array

T = TypeVar("T")
_MOST_TERMS = 4


@dataclass(frozen=True)
class Detail:
    """How much the JSON holds. Less is tried until it fits."""

    scenes: int
    pictures: int  # per scene
    steps: int  # each way
    rows: int
    side: int  # of a heat map


class Listing:
    """The source lines that the view shows beside the graph, gathered as they are cited."""

    def __init__(self) -> None:
        self.cited: dict[File, set[int]] = {}

    def cite(self, site: Site | None) -> list[int] | None:
        if site is None or not site.code:
            return None
        self.cited.setdefault(site.file, set()).add(site.line)
        return [list(self.cited).index(site.file), site.line]

    def json(self) -> list[Json]:
        return [
            {"label": f.label, "lines": self._lines(f, lines)} for f, lines in self.cited.items()
        ]

    def _lines(self, file: File, cited: set[int]) -> list[tuple[int, str]]:
        """A short cell whole; of anything else, what is cited and its neighbours."""
        is_whole = file.is_cell and not file.label and len(file.lines) <= 80
        near = {line + offset for line in sorted(cited)[:200] for offset in (-1, 0, 1)}
        numbered = enumerate(file.lines, 1)
        return [(n, shorten(text, 160)) for n, text in numbered if is_whole or n in near]


class SceneWriter:
    """`case` is the scene's own, or a what-if about it."""

    def __init__(
        self, analysis: Analysis, album: Album, case: Case, detail: Detail, listing: Listing
    ) -> None:
        self.analysis, self.album, self.scene, self.case = analysis, album, album.scene, case
        self.detail, self.listing = detail, listing
        self.mentioned: dict[Vertex, None] = {}

    def json(self) -> Json:
        scene, case = self.scene, self.case
        steps, rows = self._steps(), self._rows()
        nodes = [node for picture in self.album.pictures for node in picture.nodes]
        for node in nodes:
            self._mention(node.value)
        targets = [self._mention(scene.value_of(target.id)) for target in case.query.targets[:20]]
        return {
            "target": target_symbol(scene, case) if case.query.targets else "",
            "targets": [number for number in targets if number is not None],
            "gradientLabel": captions.gradient_label(scene, case),
            "steps": steps,
            "rows": rows,
            "rowsLeftOut": max(0, len(case.query.sources) - self.detail.rows),
            "values": {str(value.number): self._value(value) for value in self.mentioned},
            # By picture and node: the values that it stands for, and their gradients' sizes.
            "members": [
                [self._members(n.unit.values) for n in p.nodes] for p in self.album.pictures
            ],
            "series": [[self._series(n) for n in p.nodes] for p in self.album.pictures],
        }

    def _mention(self, value: Vertex | None) -> int | None:
        if value is None:
            return None
        self.mentioned[value] = None
        return value.number

    def _members(self, values: list[Vertex]) -> list[int]:
        return [value.number for value in values if value in self.mentioned]

    def _series(self, node: Node) -> str | None:
        """The size of the gradient in each round of a folded loop."""
        slot = self.album.folding.slot
        is_whole_loop = self.album.folding.rounds[slot.get(node.value)] == node.repeats > 1
        if not is_whole_loop or not captions.shows_gradients(self.scene, self.case):
            return None
        rounds = [value for value in node.unit.values if slot.get(value) == slot[node.value]]
        count = min(len(rounds), self.detail.steps)
        picked = [rounds[round(i * (len(rounds) - 1) / (count - 1))] for i in range(count)]
        gradients = [self.case.gradients.get(value.tensor.id) for value in picked]
        return (
            packed(norm([g]) for g in gradients) if any(g is not None for g in gradients) else None
        )

    def _value(self, value: Vertex) -> Json:
        scene, case = self.scene, self.case
        gradient = captions.gradient_of(scene, case, value)
        # Of the many values that only steps show, a glimpse is enough.
        side = self.detail.side // (1 if len(self.mentioned) < 40 or value.step is None else 2)
        data: Json = {
            "symbol": value.symbol,
            "equation": shorten(captions.equation(scene, value), 200),
            "role": value.role,
            "op": value.step.op.name if value.step else "",
            "at": self.listing.cite(case.study.origin(value.tensor)),
            "tensor": tensor_json(case.now(value.tensor).numbers, side),
        }
        if gradient is not None:
            data["gradient"] = (
                tensor_json(gradient.numbers, side) if isinstance(gradient, Value) else None
            )
        if _can_slide(scene, value):
            low, high = what_if.reach(value.tensor)
            data["slider"] = [low, float(value.tensor.array.item()), high]
        return data

    def _rows(self) -> list[Json]:
        case, most = self.case, self.detail.rows
        sources = case.query.sources[:most]
        is_answered = self.scene.asked and case.query.error is None
        results = returned(case) if is_answered else []
        elements = per_element(case, sources) if is_answered and not case.changed else []
        rows = []
        for i, (source, name) in enumerate(zip(sources, captions.source_names(case), strict=False)):
            value = self.scene.value_of(source.id)
            shown = case.now(value.tensor) if value else source
            row: Json = {
                "name": name,
                "value": self._mention(value),
                "tensor": tensor_json(shown.numbers, self.detail.side),
            }
            if is_answered:
                row |= self._answer(source, results[i], elements[i] if elements else None)
            rows.append(row | self._remarks(source))
        return rows

    def _answer(self, source: Value, result: Value | None, elements: Array | None) -> Json:
        if result is None:
            return {"gradient": None}
        method, side = self.case.query.method, self.detail.side
        target, shape = self.case.query.targets[0].shape, source.shape
        answer: Json = {"gradient": tensor_json(result.numbers, side)}
        if "jacobian" in method and result.size > 1 and result.is_kept:
            answer["matrix"] = matrix_json(
                result.array, target, shape[method != "jacobian" :], 3 * side
            )
        elif elements is not None and 0 < source.size <= 3 * side:
            answer["elements"] = matrix_json(elements, target, shape, 3 * side)
        return answer

    def _remarks(self, source: Value) -> Json:
        analysis, case = self.analysis, self.case
        check = analysis.checks.get(case, {}).get(source.id)
        findings = [
            i for i, d in enumerate(analysis.diagnoses) if analysis.concerns(d, case, source)
        ]
        return {"findings": findings} | ({"check": [check.verdict, check.text]} if check else {})

    def _steps(self) -> list[Json]:
        scene, case = self.scene, self.case
        # What is inside a custom gradient is the business of its rule alone.
        sealed = {v for p in self.album.pictures[:1] for n in p.nodes for v in _body_of_rule(n)}
        forward = [value for value in scene.values.values() if value not in sealed]
        steps = self._thinned(forward, self._forward)
        if captions.shows_gradients(scene, case) and case.query.steps:
            targets = [scene.value_of(target.id) for target in case.query.targets[:4]]
            by_value = shares_by_value(scene, case)
            steps += [self._seed(value) for value in targets if value and value not in by_value]
            steps += self._thinned(list(by_value.items()), lambda item: self._backward(*item))
        return steps

    def _thinned(self, items: Sequence[T], write: Callable[[T], Json]) -> list[Json]:
        """Of a long pass, its beginning and its end."""
        half = self.detail.steps // 2
        if len(items) <= 2 * half:
            return [write(item) for item in items]
        head, tail = [write(item) for item in items[:half]], [write(item) for item in items[-half:]]
        tail[0]["skipped"] = len(items) - 2 * half
        return head + tail

    def _forward(self, value: Vertex) -> Json:
        step, case = value.step, self.case
        parts = [shorten(captions.equation(self.scene, value), 80)]
        if step is not None and not step.op.carried and all(x.size <= 6 for x in step.inputs):
            is_call = step.op.written.endswith(")")
            numbers = [brief(case.now(x).numbers) for x in step.inputs[:8]]
            fields = fields_of(step, numbers if is_call else [grouped(n) for n in numbers])
            parts.append(step.op.written.format_map(fields))
        parts.append(brief(case.now(value.tensor).numbers))
        inputs = [
            self._mention(self.scene.value_of(x.id)) for x in (step.inputs[:8] if step else ())
        ]
        edges = [
            [parent, value.number, slot] for slot, parent in enumerate(inputs) if parent is not None
        ]
        return self._step("forward", value, parts) | {"edges": edges}

    def _seed(self, value: Vertex) -> Json:
        gradient = self.case.gradients.get(value.tensor.id)
        name = derivative(target_symbol(self.scene, self.case), value.symbol)
        return self._step(
            "seed", value, [name, "1" if gradient is None else brief(gradient.numbers)]
        )

    def _backward(self, value: Vertex, shares: list[Share]) -> Json:
        scene, case = self.scene, self.case
        terms = [term(scene, case, share) for share in shares[:_MOST_TERMS]]
        more = [f"… ({len(shares) - len(terms)} more)"] * (len(shares) > len(terms))
        total = case.gradients.get(value.tensor.id, value.tensor)
        parts = [
            derivative(target_symbol(scene, case), value.symbol),
            " + ".join([t.formula for t in terms] + more),
            " + ".join([t.numbers for t in terms] + more),
            brief(total.numbers),
        ]
        return self._step("backward", value, parts) | {
            "edges": [[value.number, self._mention(t.user), t.share.index] for t in terms],
            "at": self.listing.cite(case.study.site(shares[0].step.place)),
            "terms": [
                {
                    "use": shorten(captions.equation(scene, t.user), 60),
                    "at": self.listing.cite(case.study.site(t.share.step.place)),
                    "upstream": ", ".join(brief(g.numbers) for g in t.share.backward.upstream[:3]),
                    "rule": t.rule,
                    "result": brief(t.share.gradient.numbers),
                    "broadcast": t.broadcast,
                }
                for t in terms
            ],
            "termsLeftOut": len(shares) - len(terms),
        }

    def _step(self, kind: str, value: Vertex, parts: list[str]) -> Json:
        at = self.listing.cite(self.case.study.origin(value.tensor))
        distinct = [
            part for part, after in zip(parts, [*parts[1:], None], strict=True) if part != after
        ]
        return {"kind": kind, "value": self._mention(value), "at": at, "equation": distinct}


def _can_slide(scene: Scene, value: Vertex) -> bool:
    array, query = value.tensor.numbers, scene.case.query
    is_source = any(source.id == value.tensor.id for source in query.sources) and value.step is None
    is_number = (
        is_few(array, 1) and array.size and array.dtype.kind == "f" and math.isfinite(array.item())
    )
    return is_source and bool(is_number) and captions.shows_gradients(scene, scene.case)


def _body_of_rule(node: Node) -> list[Vertex]:
    step = node.value.step
    if step is None or not step.op.carried:
        return []
    return [value for value in node.unit.values if value.step and not value.step.op.carried]
