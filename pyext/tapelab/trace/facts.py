"""The things that a Trace holds. They refer to no live tape and no live variable."""

from dataclasses import dataclass, field
from typing import Any

from tapelab.engine import nest
from tapelab.engine.backward import BackwardStep
from tapelab.engine.observer import Exit, TapeChange
from tapelab.engine.op import Attrs, Gradients, Op, Tensors
from tapelab.engine.operators.convert import to_tensor
from tapelab.engine.places import Place
from tapelab.engine.tensor import Operand, Tensor, tensor_with_id


@dataclass(eq=False)
class TapeInfo:
    """One life of a tape: a used tape that is entered again starts another."""

    id: int
    persistent: bool
    watches_variables: bool
    place: Place
    seen_recording: bool  # False for a tape that recorded where nobody was looking
    of_the_cell: bool = False


@dataclass(eq=False)
class VariableInfo:
    name: str
    trainable: bool


@dataclass(eq=False, slots=True)
class Fact:
    time: int  # from the counter that numbers tensors, so the two can be compared
    place: Place


@dataclass(eq=False, slots=True)
class Step(Fact):
    """An operation ran."""

    op: Op
    inputs: Tensors
    outputs: Tensors
    attrs: Attrs
    recorded_by: tuple[TapeInfo, ...]
    during: "Query | None"  # set if the step is part of a backward pass

    @property
    def is_a_rules_constant(self) -> bool:
        """A lone number that a backward rule worked out, such as the 3 - 1 of a cube."""
        return self.during is not None and not self.recorded_by and not self.outputs[0]._value.shape


@dataclass(eq=False, slots=True)
class Assignment(Fact):
    """A variable took a value: its first, or a later one."""

    variable: int
    value: Tensor
    first: bool


@dataclass(eq=False, slots=True)
class Escape(Fact):
    """A tensor's numbers went to numpy or Python."""

    tensor: Tensor
    how: Exit


@dataclass(eq=False, slots=True)
class TapeEvent(Fact):
    tape: TapeInfo
    change: TapeChange


@dataclass(eq=False, slots=True)
class Watch(Fact):
    tape: TapeInfo
    source: Tensor
    automatic: bool


@dataclass(frozen=True)
class Failure:
    kind: str
    message: str

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        return cls(type(error).__name__, str(error))

    def __str__(self) -> str:
        return f"{self.kind}: {self.message}"


@dataclass(eq=False, slots=True)
class Query(Fact):
    """A tape was asked for gradients. With no place, it was the inspector that asked."""

    tape: TapeInfo
    method: str
    targets: Tensors
    sources: Tensors
    options: dict[str, Any] = field(default_factory=dict)
    results: Gradients = ()
    error: Failure | None = None
    steps: list[BackwardStep] = field(default_factory=list)
    found_it_used_up: bool = False
    round: int = 0  # how often the same line had asked before
    notable: bool = False  # the first from its line to turn out this way

    @property
    def seeds(self) -> Gradients:
        """The weight of each target; None stands for ones."""
        given = self.options.get("output_gradients", self.options.get("grad_ys"))
        leaves = [None] * len(self.targets) if given is None else nest.flatten(given)
        return [None if leaf is None else to_tensor(leaf) for leaf in leaves]


def snapshot(operand: Operand) -> Tensor:
    """A tensor as it is; a variable as a tensor with its id and its present value."""
    if type(operand) is Tensor:
        return operand
    tensor = tensor_with_id(operand._value, operand._id)
    tensor._stamp = getattr(operand, "_stamp", None)
    return tensor


def place_key(place: Place) -> tuple[object, ...]:
    """Equal for equal places. Code objects will not do: those of two cells can be equal."""
    return tuple([frame if isinstance(frame, str) else (id(frame[0]), frame[1]) for frame in place])
