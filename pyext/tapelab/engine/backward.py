"""The backward pass: walk a tape from its end, applying the chain rule."""

from collections.abc import Container, Sequence
from dataclasses import dataclass

from tapelab.engine.op import Gradients, Tensors
from tapelab.engine.operators.arithmetic import add
from tapelab.engine.operators.broadcasting import fill_like
from tapelab.engine.tape import Entry
from tapelab.engine.tensor import Operand, Tensor


@dataclass(slots=True)
class BackwardStep:
    """One entry's turn: what arrived at its outputs, and what it sent to its inputs."""

    entry: Entry
    upstream: Tensors
    sent: Gradients | None = None  # stays None if the rule raised


def backward(
    entries: Sequence[Entry],
    followed: Container[int],
    targets: Sequence[Operand],
    seeds: Gradients,
    sources: Sequence[Operand],
    steps: list[BackwardStep] | None = None,
) -> list[Tensor | None]:
    """Each source's gradient of the targets, weighted by the seeds (ones if None)."""
    gradients: dict[int, Tensor] = {}
    for target, seed in zip(targets, seeds, strict=True):
        seed = fill_like(target._hollow(), 1) if seed is None else seed
        gradients[target._id] = gradients[target._id] + seed if target._id in gradients else seed

    source_ids = {source._id for source in sources}
    for entry in reversed(entries):
        op, inputs, outputs, attrs = entry
        # Every use of an output came later on the tape, so its gradient is complete by now.
        key = outputs[0]._id
        if op.several_outputs:
            upstream = _take_several(gradients, outputs, source_ids)
            if not upstream:
                continue
        elif key in gradients:
            upstream = [gradients[key] if key in source_ids else gradients.pop(key)]
        else:
            continue

        if steps is None:
            sent = op.backward(upstream, inputs, outputs, attrs, followed)
        else:
            steps.append(step := BackwardStep(entry, upstream))
            sent = step.sent = op.backward(upstream, inputs, outputs, attrs, followed)

        for i, gradient in enumerate(sent):
            if gradient is not None:
                key = inputs[i]._id
                if key in gradients:  # a value that was used twice gets a gradient from each use
                    gradient = add.of_pair(gradients[key], gradient)
                gradients[key] = gradient

    return [gradients.get(source._id) for source in sources]


def _take_several(gradients: dict[int, Tensor], outputs: Tensors, keep: set[int]) -> list[Tensor]:
    """A gradient for each output, with zeros for those that have none; or none at all."""
    found = [gradients.get(y._id) if y._id in keep else gradients.pop(y._id, None) for y in outputs]
    if all(gradient is None for gradient in found):
        return []
    return [fill_like(y, 0) if g is None else g for y, g in zip(outputs, found, strict=True)]


def leading_from(
    sources: Sequence[Operand], entries: Sequence[Entry], targets: Sequence[Operand]
) -> tuple[list[Entry], set[int]]:
    """The entries on a path from the sources to the targets, and the ids along the way."""
    reached = {source._id for source in sources}
    for _, inputs, outputs, _ in entries:
        if any(x._id in reached for x in inputs):
            reached.update(y._id for y in outputs if y._value.dtype.kind == "f")
    needed, path = {target._id for target in targets}, []
    for entry in reversed(entries):
        _, inputs, outputs, _ = entry
        on_path = reached.intersection(x._id for x in inputs)
        if on_path and any(y._id in needed for y in outputs):
            needed |= on_path
            path.append(entry)
    return path[::-1], reached & needed
