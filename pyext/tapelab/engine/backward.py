"""The backward pass: walk a tape from its end, applying the chain rule."""

from collections.abc import Callable, Container, Sequence

from tapelab.engine.op import Entry, Gradients, Tensors
from tapelab.engine.operators.broadcasting import fill_like
from tapelab.engine.tensor import Operand, Tensor

SendBack = Callable[[Entry, Tensors, Container[int]], Gradients]


def by_its_rules(entry: Entry, upstream: Tensors, followed: Container[int]) -> Gradients:
    """One link of the chain rule: from the gradients at the outputs to those at the inputs."""
    return entry.op.send_back(entry, upstream, followed)


def backward(
    entries: Sequence[Entry],
    followed: Container[int],
    targets: Sequence[Operand],
    seeds: Gradients,
    sources: Sequence[Operand],
    send_back: SendBack = by_its_rules,
) -> list[Tensor | None]:
    """Each source's gradient of the targets, weighted by the seeds (ones if None)."""
    gradients: dict[int, Tensor] = {}
    for target, seed in zip(targets, seeds, strict=True):
        seed = fill_like(target._shape_only(), 1) if seed is None else seed
        gradients[target._id] = gradients[target._id] + seed if target._id in gradients else seed

    source_ids = {source._id for source in sources}
    upstream: Tensors
    for entry in reversed(entries):
        # Every use of an output came later on the tape, so its gradient is complete by now.
        key = entry.outputs[0]._id
        if entry.op.several_outputs:
            upstream = _take_several(gradients, entry.outputs, source_ids)
            if not upstream:
                continue
        elif key in gradients:
            upstream = (gradients[key] if key in source_ids else gradients.pop(key),)
        else:
            continue

        i = 0  # counting is quicker than `zip`, and this loop is where the time goes
        for gradient in send_back(entry, upstream, followed):
            if gradient is not None:
                key = entry.inputs[i]._id
                if key in gradients:  # a value that was used twice gets a gradient from each use
                    gradient = gradients[key] + gradient
                gradients[key] = gradient
            i += 1  # noqa: SIM113

    return [gradients.get(source._id) for source in sources]


def _take_several(gradients: dict[int, Tensor], outputs: Tensors, keep: set[int]) -> list[Tensor]:
    """A gradient for each output, with zeros for those that have none; or none at all."""
    found = [gradients.get(y._id) if y._id in keep else gradients.pop(y._id, None) for y in outputs]
    if all(gradient is None for gradient in found):
        return []
    return [fill_like(y, 0) if g is None else g for y, g in zip(outputs, found, strict=True)]
