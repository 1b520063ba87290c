"""The family of ops that work on each element by itself, with broadcasting."""

from collections.abc import Callable
from typing import Any

from tapelab.engine.apply import run
from tapelab.engine.errors import SWITCH
from tapelab.engine.operators.broadcasting import Broadcasting
from tapelab.engine.operators.convert import alike, pair, to_array, to_tensor, wrong_dtype
from tapelab.engine.tensor import Literal, Operand, Tensor

# Which dtypes an op takes, as numpy's letters for their kinds.
FLOATS, NUMBERS, BOOLEANS, ANYTHING = "f", "fiu", "b", "fiub"
_TAKE_MORE_IN_TENSORFLOW = (
    "DivNoNan",
    "LogicalAnd",
    "LogicalNot",
    "LogicalOr",
    "LogicalXor",
    "Mul",
)


class Elementwise(Broadcasting):
    """Call it like a function."""

    def __init__(self, name: str, *, takes: str = FLOATS, **declaration: Any) -> None:
        hint = "Counting from the last axis, sizes must be equal or 1."
        super().__init__(name, **{"hint": hint, "is_elementwise": True, **declaration})
        self.takes = takes

    def __call__(self, *operands: Any, **attrs: Any) -> Tensor:
        tensors = alike(self.name, *operands) if operands[1:] else [to_tensor(operands[0])]
        require_kind(self.name, tensors[0], self.takes)
        return run(self, tensors, attrs)[0]

    def as_operator(self) -> Callable[[Any, Any], Tensor]:
        """The same as a call with two operands. Most of a program's time is spent here."""

        def operator(a: Operand, b: Any) -> Tensor:
            dtype = a._value.dtype
            if dtype.kind == "f":
                if isinstance(b, Operand) and b._value.dtype is dtype:
                    return run(self, (a._read(), b._read()), {})[0]
                if type(b) in (int, float):
                    return run(self, (a._read(), Literal(to_array(b, dtype))), {})[0]
            return self(a, b)

        return operator

    def of_pair(self, a: Any, b: Any) -> Tensor:
        """The same as a call with two operands, and quicker."""
        tensors = pair(self.name, a, b)
        if tensors[0]._value.dtype.kind not in self.takes:
            require_kind(self.name, tensors[0], self.takes)
        return run(self, tensors, {})[0]


def require_kind(name: str, x: Tensor, kinds: str) -> Tensor:
    if x._value.dtype.kind not in kinds:
        wanted = "tf.bool" if kinds == BOOLEANS else "tf.float32"
        raise wrong_dtype(
            f"{name} does not take {x.dtype.name} tensors. Convert with tf.cast(x, {wanted})."
            + f" {SWITCH}" * (name in _TAKE_MORE_IN_TENSORFLOW)
        )
    return x
