"""One call for gradients, and the steps of its backward pass, as observers see them."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field
from typing import Any

from tapelab.engine.backward import SendBack
from tapelab.engine.op import Entry, Gradients, Tensors
from tapelab.engine.tensor import Operand


@dataclass(slots=True)
class BackwardStep:
    """What arrived at an entry's outputs, and what it sent to its inputs."""

    entry: Entry
    upstream: Tensors
    sent: Gradients


@dataclass(eq=False)
class Call:
    """The arguments of one call such as `tape.gradient(...)`, and its results or its error."""

    tape: Any  # the GradientTape
    method: str  # "gradient", "jacobian", "batch_jacobian", or a graph's "gradients"
    targets: Sequence[Operand]
    sources: Sequence[Operand]
    options: dict[str, Any]  # the method's other arguments, as they were given
    # One per source; None even where the caller asked for zeros instead.
    results: Gradients = ()
    error: BaseException | None = None
    # An observer that wants each step of the backward pass adds a function here.
    step_callbacks: list[Callable[[BackwardStep], None]] = field(default_factory=list)


def reporting_to(callbacks: Sequence[Callable[[BackwardStep], None]]) -> SendBack:
    """A `send_back` for `backward` that also hands each step to the callbacks."""

    def send_back(entry: Entry, upstream: Tensors, followed: Container[int]) -> Gradients:
        sent = entry.op.send_back(entry, upstream, followed)
        for callback in callbacks:
            callback(BackwardStep(entry, upstream, sent))
        return sent

    return send_back
