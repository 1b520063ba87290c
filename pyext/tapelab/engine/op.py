"""An Op: one operation's forward computation, its backward rules, and what a student reads."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from dataclasses import KW_ONLY, InitVar, dataclass
from typing import Any

from numpy import ndarray

from tapelab.common.traits import Trait
from tapelab.engine.rules import Attrs, Backward, as_array_rule, as_rule, values_named
from tapelab.engine.tensor import Tensor

Tensors = Sequence[Tensor]
Gradients = Sequence[Tensor | None]

# So few bytes are smaller than a stand-in for them, unless they are a view of many. A numpy
# scalar is always tiny.
_TINY = 128


@dataclass(slots=True, eq=False)
class Entry:
    """One use of an op."""

    op: Op
    inputs: Tensors
    outputs: Tensors
    attrs: Attrs


@dataclass(eq=False, repr=False)
class Op:
    """An operation with named inputs, one output, and a rule for each input: see rules.py."""

    name: str  # TensorFlow's name for the kernel
    _: KW_ONLY
    forward: Callable[..., Any]
    inputs: InitVar[str] = "x"
    # One per input, or a single one for the first. An input with no rule gets no gradient.
    backward: InitVar[Backward | Sequence[Backward | None] | None] = None
    formula: str | Sequence[str] = ()
    written: str = ""  # how the operation reads
    hint: str = ""  # how to mend a call that fails
    traits: Sequence[Trait] = ()
    if_flat: str = ""  # what to do where it lets no gradient through
    if_singular: str = ""  # and where its slope is not finite
    recorded: bool = True  # False hides the op from every tape
    stacked: Callable[..., Attrs] | None = None  # for Jacobians: see rules.py
    on_arrays: bool = False  # its rules also work on bare numpy arrays
    several_outputs: bool = False
    is_elementwise: bool = False  # so if it gives a scalar, it was given only scalars

    carried = 0  # how many of the first inputs merely carry the outputs' values: see UserOp

    def __post_init__(self, inputs: str, backward: Any) -> None:
        self.input_names = inputs.split()
        functions = backward if isinstance(backward, Sequence) else [backward]
        self.rules = [(i, as_rule(f, self.input_names)) for i, f in enumerate(functions) if f]
        self.array_rules = [
            (i, as_array_rule(f, self.input_names))
            for i, f in enumerate(functions)
            if f and self.on_arrays
        ]
        self.needs = {i: values_named(f) for i, f in enumerate(functions) if f}
        self.kept = {name for names in self.needs.values() for name in names}
        self.keeps_output = "y" in self.kept
        self._unkept = [i for i, name in enumerate(self.input_names) if name not in self.kept]

    def keeps_input(self, index: int) -> bool:
        return self.input_names[index] in self.kept

    def reads_input(self, index: int) -> bool:
        """Whether the output depends on this input's numbers, not just its shape."""
        return self.input_names[index] != "like"

    def trimmed(self, entry: Entry) -> Entry:
        """What a tape holds of one use: the values that the rules name, and bare shapes."""
        inputs, outputs = entry.inputs, entry.outputs
        for i in self._unkept:
            x = inputs[i]._value
            if type(x) is ndarray and (x.nbytes > _TINY or x.base is not None):
                inputs = [*inputs]
                inputs[i] = inputs[i]._shape_only()
        y = None if self.keeps_output else outputs[0]._value
        if type(y) is ndarray and (y.nbytes > _TINY or y.base is not None):
            return Entry(self, inputs, (outputs[0]._shape_only(),), entry.attrs)
        return entry if inputs is entry.inputs else Entry(self, inputs, outputs, entry.attrs)

    def send_back(self, entry: Entry, upstream: Tensors, wanted: Container[int]) -> Gradients:
        """A gradient for each input whose id is wanted and that has a rule."""
        gradients: list[Tensor | None] = [None] * len(entry.inputs)
        for i, rule in self.rules:
            if entry.inputs[i]._id in wanted:
                gradients[i] = rule(upstream[0], entry.inputs, entry.outputs[0], entry.attrs)
        return gradients
