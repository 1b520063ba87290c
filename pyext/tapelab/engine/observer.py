"""What the engine tells those who only look on: the inspector and the sidebar."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from tapelab.engine.autodiff.gradient_tape import GradientTape
    from tapelab.engine.backward import BackwardStep
    from tapelab.engine.op import Attrs, Op, Tensors
    from tapelab.engine.tensor import Operand, Tensor
    from tapelab.engine.variable import Variable

TapeChange = Literal["enter", "enter twice", "exit", "pause", "resume", "reset"]
Exit = Literal["numpy", "float", "int", "bool", "index"]


@dataclass(eq=False)
class Call:
    """One question put to a tape, and what came of it."""

    tape: GradientTape
    method: str  # "gradient", "jacobian", "batch_jacobian", or a graph's "gradients"
    targets: Sequence[Operand]
    sources: Sequence[Operand]
    options: dict[str, Any]  # the method's other arguments, as they were given
    # One per source; None even where the caller asked for zeros instead.
    results: Sequence[Tensor | None] = field(default_factory=list)
    error: BaseException | None = None
    # An observer that wants the backward pass, step by step, puts a list here.
    steps: list[BackwardStep] | None = None


class Observer:
    """Hears everything and changes nothing. Subclasses override what they need."""

    def op_ran(self, op: Op, inputs: Tensors, outputs: Tensors, attrs: Attrs) -> None:
        """An operation ran, and every active tape has had its chance to record it."""

    def variable_made(self, variable: Variable, initial: Tensor) -> None:
        """A variable was created."""

    def assigned(self, variable: Variable, value: Tensor) -> None:
        """A variable is about to take the numbers of `value`."""

    def escaped(self, tensor: Operand, how: Exit) -> None:
        """A tensor's numbers were handed to numpy or Python."""

    def tape_changed(self, tape: GradientTape, change: TapeChange) -> None:
        """A tape started or stopped recording, or was refused."""

    def watched(self, tape: GradientTape, source: Operand, automatic: bool) -> None:
        """A tape began to watch a source, by itself or through `watch`."""

    def call_started(self, call: Call) -> None:
        """A tape was asked for gradients."""

    def call_ended(self, call: Call) -> None:
        """The call has its results or its error."""
