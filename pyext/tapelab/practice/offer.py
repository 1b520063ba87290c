"""What a gradient call offers to practise: all of it, some layers, or the reason for nothing."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice

from tapelab.analysis.call_context import CallContext
from tapelab.analysis.graph.folding import Folding
from tapelab.analysis.graph.labels import Labels
from tapelab.analysis.graph.scene import Vertex
from tapelab.practice import layers
from tapelab.practice.backward_pass import BackwardPass, links_into, whole_call

# More do not fit a screen with legible numbers, nor into the time that a student gives it.
MOST_NODES = 24
_LONGEST_QUOTED = 12  # each label stands in many derivatives, so a longer expression gets a name


@dataclass(frozen=True)
class Part:
    title: str
    note: str
    backward: BackwardPass


@dataclass(frozen=True)
class Offer:
    limit: str  # why not the whole call can be practised
    parts: list[Part]


def offer(folding: Folding, most_layers: int) -> Offer:
    scene, context = folding.scene, folding.scene.context
    if reason := _why_not(context, scene.asked):
        return Offer(reason, [])
    values = whole_call(scene)
    if not values:
        return Offer(scene.hint or "The recording does not hold this call's graph.", [])
    size, labels = _size(folding, values), Labels(scene, _LONGEST_QUOTED)
    if size <= MOST_NODES and not any(value.skipped for value in values):
        return Offer(
            "", [Part("The whole call", "", BackwardPass(folding, labels, context, values))]
        )
    count = size
    if any(value.skipped for value in values):  # no link leads across what the recording leaves out
        count = sum(1 + value.skipped for value in scene.values.values())
    parts = _some_layers(folding, labels, values, most_layers)
    limit = f"This call's graph has {count:,} values, which is too many to work through by hand."
    return Offer(limit + " You can practise one layer of it." * bool(parts), parts)


def _why_not(context: CallContext, asked: bool) -> str:
    call = context.call
    if not asked:
        return f"`{context.tape}` was not asked for a gradient, so there is no backward pass."
    if call.error is not None:
        return f"This call raises {call.error.kind}, so there is no backward pass to practise."
    if "jacobian" in call.method:
        return (
            "A Jacobian takes a backward pass for each element of its target, so it cannot be "
            "practised. To practise one row of it, ask for the `gradient` of that element."
        )
    weighted = zip(call.targets, call.options.weights or (), strict=False)
    if any(seed is not None and seed.shape != target.shape for target, seed in weighted):
        return "To practise this call, give `output_gradients` the shape of the target."
    if not call.tape.seen_recording:
        return f"`{context.tape}` recorded in a cell without `%%tape`, so its graph is not known."
    if not call.sources:
        return "Nothing is watched, so there is no gradient to work out."
    if any(gradient.dtype.kind == "c" for gradient in context.gradients.values()):
        return "Gradients that are complex numbers cannot be practised."
    return ""


def _some_layers(folding: Folding, labels: Labels, values: set[Vertex], most: int) -> list[Part]:
    """The last that holds weights, and others from all through the graph."""
    context = folding.scene.context
    reached = [v for v in values if v.record and v.tensor.id in context.gradients]
    found = layers.layers(folding, sorted(reached, key=lambda value: value.number))
    with_weights = [layer for layer in found if layer.contracts]
    best = _small(folding, with_weights, most) or _small(folding, found, most)
    picked = [best[-1 - i * (len(best) - 1) // max(most - 1, 1)] for i in range(most) if best]
    note = "Take the gradient from this layer's output back to its inputs. The rest is given."
    return [
        Part(
            layers.title(folding, layer), note, BackwardPass(folding, labels, context, layer.values)
        )
        for layer in dict.fromkeys(picked)
    ]


def _small(folding: Folding, found: list[layers.Layer], most: int) -> list[layers.Layer]:
    """Those that can be practised. If only one is wanted, it is the last."""
    small = (layer for layer in reversed(found) if _size(folding, layer.values) <= MOST_NODES)
    return [*islice(small, 1 if most == 1 else None)][::-1]


def _size(folding: Folding, computed: Collection[Vertex]) -> int:
    return len({*computed, *(link.parent for link in links_into(folding.scene, computed))})
