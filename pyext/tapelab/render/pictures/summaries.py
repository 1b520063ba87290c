"""What a node says in a picture of layers: what it is, what it gives, and its gradient's norm."""

from typing import NamedTuple

from tapelab.analysis.call_context import CallContext
from tapelab.analysis.graph.layers.blocks import Block
from tapelab.analysis.graph.pictures import GraphViews, Node
from tapelab.analysis.graph.scene import Vertex
from tapelab.common.label import Label
from tapelab.common.traits import Trait
from tapelab.render import captions
from tapelab.trace.numbers import is_few, is_finite, listed, number, shorten
from tapelab.trace.values import Value, joint_norm

_LONGEST_KIND = 32
_ACTIVATIONS = {Trait.SATURATES, Trait.RECTIFIES, Trait.NORMALISES, Trait.LOG_NORMALISES}


class Summary(NamedTuple):
    kind: str
    output: str
    size_of: str  # which gradient `size` is the norm of
    size: str


def summary(views: GraphViews, context: CallContext, node: Node) -> Summary:
    """`context` is the scene's own, or a what-if about it."""
    kind = captions.printable(_kind(views, node))
    is_unused = isinstance(node.unit, Block) and (
        node.unit.holds == "rest" or not node.value.record
    )
    output = "" if is_unused else _output(context.now(node.value.tensor))
    return Summary(kind, output, *_size(views, context, node))


def _kind(views: GraphViews, node: Node) -> str:
    unit = node.unit
    calls = f"×{node.repeats}" if node.repeats > 1 else ""
    if not isinstance(unit, Block):
        return calls
    if unit.holds == "group":
        return f"{sum(isinstance(part, Block) for part in unit.parts or ())} layers"
    if unit.layer is None:
        target = shorten(views.labels.target(views.scene.context), _LONGEST_KIND // 2)
        return _loss(views, unit) if unit.holds == "loss" else f"not used by {target}"
    layer, op = unit.layer, node.value.record and node.value.record.op
    is_plain = not (layer.loops or layer.is_model)
    activation = op.name.lower() if op and op.traits & _ACTIVATIONS and is_plain else ""
    is_news = activation != layer.type_name.lower()
    words = [
        shorten(layer.type_name, _LONGEST_KIND),
        activation * is_news,
        "frozen" * layer.is_frozen,
    ]
    return ", ".join(filter(None, words)) + f" {calls}" * bool(calls and not layer.loops)


def _loss(views: GraphViews, block: Block) -> str:
    """Keras's names for its terms, unless the user's own code has a part in it."""
    ends = [next(reversed(views.folding.path[v]), None) for v in block.values if v.record]
    names = dict.fromkeys(end for end in ends if isinstance(end, Label) and end.kind == "loss")
    if names and all(isinstance(end, str) for end in ends):
        has_penalty = views.parts.weights_used_by(block.values) or not all(
            isinstance(end, Label) for end in ends
        )
        return shorten(", ".join(names), _LONGEST_KIND) + " + penalty" * bool(has_penalty)
    value = block.values[-1]
    is_typed = views.labels.is_a_name(value) and views.scene.context.names.is_in_the_code(
        value.tensor
    )
    return (
        shorten(views.labels.expression(value), _LONGEST_KIND)
        if is_typed
        else f"{len(ends)} ops" * (len(ends) > 1)
    )


def _output(tensor: Value) -> str:
    if not tensor.shape and is_few(tensor.numbers, 1):
        return listed(tensor.array)
    return f"{tensor.shape}{'' if is_finite(tensor.numbers) else ', not finite'}"


def _size(views: GraphViews, context: CallContext, node: Node) -> tuple[str, str]:
    """Of the weights that were asked about, or else of the output."""
    unit, call = node.unit, context.call
    sources = {x.id for x in call.sources}
    weights = unit.weights if isinstance(unit, Block) else []
    if asked := [weight for weight in weights if weight.tensor.id in sources]:
        label, values = "‖weight grad‖", asked
    elif any(node.value.tensor.id == target.id for target in call.targets):
        return "", ""
    else:
        label = "‖output grad‖" if node.value.record else "‖grad‖"
        values = views.folding.results(unit)
    size = _norm(views, context, values)
    return (label, size) if size else ("", "")


def _norm(views: GraphViews, context: CallContext, values: list[Vertex]) -> str:
    found = [captions.gradient_of(views.scene, context, value) for value in values]
    gradients, nones = [g for g in found if isinstance(g, Value)], found.count("None")
    if not gradients:
        return "None" if nones else ""
    return number(joint_norm([*gradients]), 3) + f", {nones} None" * bool(nones)
