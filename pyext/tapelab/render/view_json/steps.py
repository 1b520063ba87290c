"""Both passes of a scene, a value at a time, each stage with its equation."""

from collections.abc import Callable, Sequence

from tapelab.analysis.call_context import CallContext, Contribution, total
from tapelab.analysis.graph.chain_rule import (
    Term,
    is_of_many_rounds,
    term,
    upstream_of,
)
from tapelab.analysis.graph.layers.blocks import Block
from tapelab.analysis.graph.pictures import GraphViews, Node
from tapelab.analysis.graph.scene import Vertex
from tapelab.analysis.notation import added, derivative, first_few, written
from tapelab.render import captions
from tapelab.render.tensor_json import Json
from tapelab.render.view_json.listing import Listing
from tapelab.trace.numbers import brief, shorten
from tapelab.trace.values import Value

# Up to so many uses of a value are written out in its equation, and so many in its table.
_MOST_FORMULAS, _MOST_TERMS = 4, 12


class StepWriter:
    """`mention` gives a value's number, and sees that the JSON has the value."""

    def __init__(
        self,
        views: GraphViews,
        context: CallContext,
        listing: Listing,
        mention: Callable[[Vertex], object],
    ) -> None:
        self._views, self._scene, self._labels = views, views.scene, views.labels
        self._context, self._listing, self._mention = context, listing, mention

    def json(self, most: int) -> list[Json]:
        scene, context = self._scene, self._context
        # What is inside a custom gradient plays no part in the backward pass.
        sealed = {v for p in self._views.pictures[:1] for n in p.nodes for v in _body_of_rule(n)}
        forward = [v for v in scene.values.values() if v not in sealed and not v.in_turn]
        steps = _thinned(forward, self._forward, most)
        if captions.shows_gradients(scene, context) and context.call.steps:
            targets = [scene.value_of(target.id) for target in context.call.targets[:4]]
            by_value = self._views.folding.shares(context)
            steps += [self._seed(value) for value in targets if value and value not in by_value]
            steps += _thinned(
                list(by_value), lambda value: self._backward(value, by_value[value]), most
            )
        return steps

    def _forward(self, value: Vertex) -> Json:
        record = value.record
        parts = [shorten(self._labels.equation(value), 160)]
        if record is not None and not record.op.carried and all(x.size <= 6 for x in record.inputs):
            parts.append(written(record, first_few(record.inputs, self._numbers, 8)))
        parts.append(self._numbers(value.tensor))
        inputs = [self._scene.value_of(x.id) for x in (record.inputs[:8] if record else ())]
        edges = [[self._mention(x), value.number, slot] for slot, x in enumerate(inputs) if x]
        return self._step("forward", value, parts) | {"edges": edges}

    def _numbers(self, tensor: Value) -> str:
        return brief(self._context.now(tensor).numbers)

    def _seed(self, value: Vertex) -> Json:
        gradient = self._scene.gradient(self._context, value)
        result = "1" if gradient is None else brief(gradient.numbers)
        return self._step("seed", value, [self._derivative(value), result])

    def _derivative(self, value: Vertex) -> str:
        return derivative(self._labels.target(self._context), self._labels[value])

    def _backward(self, value: Vertex, shares: list[Contribution]) -> Json:
        context, single = self._context, [share for share in shares if not is_of_many_rounds(share)]
        others = single[_MOST_TERMS:] + [share for share in shares if is_of_many_rounds(share)]
        terms = [term(self._scene, self._labels, context, share) for share in single[:_MOST_TERMS]]
        uses = len(single) + sum(share.record.skipped for share in single) * bool(others)
        rest = _text(total([share.gradient for share in others])) if others else ""
        if len(terms) <= _MOST_FORMULAS and not others:
            formulas, numbers = [t.formula for t in terms], [t.numbers for t in terms]
        else:
            formulas = [f"the sum over its {uses:,} uses"]
            numbers = [_text(t.contribution.gradient) for t in terms] + [rest] * bool(rest)
        for weight in self._weights_of(value):  # a target that another target was computed from
            formulas, numbers = [*formulas, "its own weight"], [*numbers, weight]
        is_legible = len(terms) <= _MOST_FORMULAS or value.tensor.size <= 6
        result = _text(self._scene.gradient(context, value))
        parts = [self._derivative(value), added(formulas), *[added(numbers)] * is_legible, result]
        return self._step("backward", value, parts) | {
            "edges": [[value.number, self._mention(t.user), t.contribution.index] for t in terms],
            "at": self._listing.cite(context.index.site(shares[0].record.call_stack)),
            "terms": [self._term(t) for t in terms],
            "termsLeftOut": uses - len(terms),
            **({"rest": rest} if rest else {}),
        }

    def _weights_of(self, value: Vertex) -> list[str]:
        pairs = zip(self._context.call.targets, self._context.call.seeds, strict=True)
        return [_text(w) if w else "1" for x, w in pairs if self._scene.value_of(x.id) is value]

    def _term(self, one: Term) -> Json:
        return {
            "use": shorten(self._labels.equation(one.user), 60),
            "at": self._listing.cite(self._context.index.site(one.contribution.record.call_stack)),
            "upstream": upstream_of(one.contribution, _text),
            "rule": one.rule,
            "result": _text(one.contribution.gradient),
            "broadcast": one.broadcast,
        }

    def _step(self, kind: str, value: Vertex, parts: list[str]) -> Json:
        at = self._listing.cite(self._context.index.origin(value.tensor))
        distinct = [
            part
            for part, after in zip(parts, [*parts[1:], None], strict=True)
            if part not in (after, f"({after})")
        ]
        return {"kind": kind, "value": self._mention(value), "at": at, "equation": distinct}


def _text(gradient: Value | None) -> str:
    return "[not kept]" if gradient is None else brief(gradient.numbers)


def _thinned(items: Sequence[Vertex], write: Callable[[Vertex], Json], most: int) -> list[Json]:
    """Of a long pass, its beginning and its end."""
    half = most // 2
    if len(items) <= 2 * half:
        return [write(item) for item in items]
    head, tail = [write(item) for item in items[:half]], [write(item) for item in items[-half:]]
    tail[0]["skipped"] = sum(1 + item.skipped for item in items) - 2 * half
    return head + tail


def _body_of_rule(node: Node) -> list[Vertex]:
    record = node.value.record
    if record is None or not record.op.carried or isinstance(node.unit, Block):
        return []
    return [value for value in node.unit.values if value.record and not value.record.op.carried]
