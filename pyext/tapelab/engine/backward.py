"""The backward pass: walk a tape from its end, applying the chain rule."""

from collections.abc import Container, Sequence
from dataclasses import dataclass

from tapelab.engine.broadcasting import fill_like
from tapelab.engine.op import Gradients, Tensors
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
    source_ids = {source._id for source in sources}
    gradients: dict[int, Tensor] = {}

    def add(tensor: Operand, gradient: Tensor) -> None:
        # A value that was used twice gets a gradient from each use.
        earlier = gradients.get(tensor._id)
        gradients[tensor._id] = gradient if earlier is None else earlier + gradient

    def take(output: Tensor) -> Tensor:
        if output._id not in gradients:
            return fill_like(output, 0)
        # Every use of the output came later on the tape, so its gradient is complete.
        return gradients[output._id] if output._id in source_ids else gradients.pop(output._id)

    for target, seed in zip(targets, seeds, strict=True):
        add(target, fill_like(target._hollow(), 1) if seed is None else seed)

    for entry in reversed(entries):
        op, inputs, outputs, attrs = entry
        if not any(y._id in gradients for y in outputs):
            continue
        step = BackwardStep(entry, [take(y) for y in outputs])
        if steps is not None:
            steps.append(step)
        step.sent = op.backward(step.upstream, inputs, outputs, attrs, followed)
        for x, gradient in zip(inputs, step.sent, strict=True):
            if gradient is not None:
                add(x, gradient)

    return [gradients.get(source._id) for source in sources]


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
