"""An Op: one operation's forward computation, backward rules and formulas.

A rule says what it needs by naming it, and a tape keeps only what is named:

    grad       the gradient that arrives at the output
    x, a, b    an input, by the name that the op gave it
    y          the output
    x_like     only the shape and dtype of an input or of `y`
    *, axis    a setting of the op, after a star

An input that is itself called `like` lends its shape and nothing else.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from typing import Any

from tapelab.engine.tensor import Tensor

Attrs = dict[str, Any]
Tensors = Sequence[Tensor]
Gradients = Sequence[Tensor | None]
Backward = Callable[..., Any]
# One use of an op: the op, its inputs, its outputs and its settings.
Entry = tuple["Op", Tensors, Tensors, Attrs]
Supplied = Callable[[Tensor, Tensors, Tensor, Attrs], Any]
Stacked = Callable[..., Attrs]

# So few bytes are smaller than a stand-in for them, unless they are a view of many.
_TINY = 128


def same_settings(rank: int, **attrs: Any) -> Attrs:
    """For `stacked`: the rules work from the last axis, so nothing changes."""
    return {}


def next_axis(rank: int, axis: int, **attrs: Any) -> Attrs:
    """For `stacked`: an axis that is counted from the front moves along by one."""
    return {"axis": axis + 1 if axis >= 0 else axis}


def _wants(rule: Backward) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The values and the settings that a rule asks for."""
    code = rule.__code__
    names = code.co_varnames
    return names[: code.co_argcount], names[code.co_argcount :][: code.co_kwonlyargcount]


def _supplied(rule: Backward, inputs: Sequence[str]) -> Supplied:
    """The rule as a function of all that it could ask for: (grad, inputs, y, attrs)."""
    wants, settings = _wants(rule)
    places = [["grad", *inputs, "y"].index(name.removesuffix("_like")) for name in wants]
    index = places[-1] - 1

    def in_general(grad: Tensor, inputs: Tensors, y: Tensor, attrs: Attrs) -> Any:
        values = (grad, *inputs, y)
        return rule(*[values[i] for i in places], **{name: attrs[name] for name in settings})

    # That alone would do. These are the common cases, made fast.
    if settings or len(wants) > 2:
        return in_general
    if len(wants) == 1:
        return lambda grad, inputs, y, attrs: rule(grad)
    if index == len(inputs):
        return lambda grad, inputs, y, attrs: rule(grad, y)
    return lambda grad, inputs, y, attrs: rule(grad, inputs[index])


class Op:
    """An operation with named inputs, one output, and a rule for each input.

    `name` is TensorFlow's name for the kernel. `backward` and `formula` have an entry
    per input, or are a single one for the first input; an input with no rule gets no
    gradient. `written` is how the operation reads, and `hint` mends a call that fails.

    A Jacobian sends a whole stack of gradients through the rules at once, if they can
    take it. `stacked(rank, **attrs)` says that they can: given the rank of the first
    input, it returns the settings that differ when there is one more axis in front.
    """

    several_outputs = False
    # How many of the first inputs merely carry the outputs' values: see UserOp.
    carried = 0

    def __init__(
        self,
        name: str,
        *,
        forward: Callable[..., Any],
        inputs: str = "x",
        backward: Backward | Sequence[Backward | None] | None = None,
        formula: str | Sequence[str] = (),
        written: str = "",
        hint: str = "",
        recorded: bool = True,
        stacked: Stacked | None = None,
        on_arrays: bool = False,
    ) -> None:
        self.name, self.forward, self.hint = name, forward, hint
        self.inputs = inputs.split()
        self.written = written or self._written_as_a_call()
        self.recorded = recorded  # False hides the op from every tape
        self.stacked = stacked
        self.on_arrays = on_arrays  # the rules also work on bare numpy arrays
        self.formulas = [formula] if isinstance(formula, str) else list(formula)
        functions = backward if isinstance(backward, Sequence) else [backward]
        self.rules = [(i, _supplied(f, self.inputs)) for i, f in enumerate(functions) if f]
        self._keeps = {name for f in functions if f for name in _wants(f)[0]}
        self.keeps_output = "y" in self._keeps
        self._unkept = [i for i, name in enumerate(self.inputs) if name not in self._keeps]

    def __repr__(self) -> str:
        return f"<op {self.name}>"

    def _written_as_a_call(self) -> str:
        shown = ", ".join(f"{{{name}}}" for name in self.inputs if name != "like")
        return f"{self.name}({shown})"

    def keeps_input(self, index: int) -> bool:
        return self.inputs[index] in self._keeps

    def reads_input(self, index: int) -> bool:
        """Whether the output depends on this input's numbers, not just its shape."""
        return self.inputs[index] != "like"

    def has_rule(self, index: int) -> bool:
        return any(i == index for i, _ in self.rules)

    def formula(self, index: int) -> str:
        return self.formulas[index]

    def entry(self, inputs: Tensors, outputs: Tensors, attrs: Attrs) -> Entry:
        """What a tape holds of one use: the values that the rules name, and bare shapes."""
        # The test is written out twice, since a call here shows in a small training step.
        for i in self._unkept:
            x = inputs[i]._value
            if x.nbytes > _TINY or x.base is not None:
                inputs = [*inputs]
                inputs[i] = inputs[i]._hollow()
        y = outputs[0]._value
        if not self.keeps_output and (y.nbytes > _TINY or y.base is not None):
            outputs = (outputs[0]._hollow(),)
        return self, inputs, outputs, attrs

    def backward(
        self,
        upstream: Tensors,
        inputs: Tensors,
        outputs: Tensors,
        attrs: Attrs,
        wanted: Container[int],
    ) -> list[Tensor | None]:
        """A gradient for each input whose id is wanted and that has a rule."""
        gradients: list[Tensor | None] = [None] * len(inputs)
        for i, rule in self.rules:
            if inputs[i]._id in wanted:
                gradients[i] = rule(upstream[0], inputs, outputs[0], attrs)
        return gradients


class ListOp(Op):
    """An operation on any number of inputs or outputs, with one rule for them all.

    The rule is called as `rule(upstream, inputs, outputs, **attrs)` and returns a list.
    Those inputs and outputs have only shapes, unless `keeps` names them.
    """

    def __init__(
        self,
        name: str,
        *,
        forward: Callable[..., Any],
        backward: Backward,
        formula: str,
        keeps: Container[str] = (),
        several_outputs: bool = False,
        **declaration: Any,
    ) -> None:
        super().__init__(name, forward=forward, inputs="inputs", formula=formula, **declaration)
        self.rule = backward
        self.several_outputs = several_outputs
        self.keeps_inputs = "inputs" in keeps
        self.keeps_output = "outputs" in keeps

    def keeps_input(self, index: int) -> bool:
        return self.keeps_inputs

    def reads_input(self, index: int) -> bool:
        return True

    def has_rule(self, index: int) -> bool:
        return index >= self.carried

    def formula(self, index: int) -> str:
        return self.formulas[0]

    def entry(self, inputs: Tensors, outputs: Tensors, attrs: Attrs) -> Entry:
        if not self.keeps_inputs:
            inputs = [x._hollow() for x in inputs]
        if not self.keeps_output:
            outputs = [y._hollow() for y in outputs]
        return self, inputs, outputs, attrs

    def backward(
        self,
        upstream: Tensors,
        inputs: Tensors,
        outputs: Tensors,
        attrs: Attrs,
        wanted: Container[int],
    ) -> list[Tensor | None]:
        gradients = self.rule(upstream, inputs, outputs, **attrs)
        pairs = zip(inputs, gradients, strict=True)
        return [grad if x._id in wanted else None for x, grad in pairs]
