"""The family of ops that work on each element by itself, with broadcasting."""

from collections.abc import Container
from typing import Any

from tapelab.engine.apply import apply
from tapelab.engine.broadcasting import sum_like
from tapelab.engine.convert import alike
from tapelab.engine.errors import InvalidArgumentError
from tapelab.engine.op import Attrs, Gradients, Op, Tensors
from tapelab.engine.tensor import Tensor

# Which dtypes an op takes, as numpy's letters for their kinds.
FLOATS, NUMBERS, BOOLEANS, ANYTHING = "f", "fiu", "b", "fiub"


class Elementwise(Op):
    """Call it like a function. Its rules need not think about broadcasting."""

    def __init__(self, name: str, *, takes: str = FLOATS, **declaration: Any) -> None:
        hint = "Counting from the last axis, sizes must be equal or 1."
        super().__init__(name, **{"hint": hint, **declaration})
        self.takes = takes

    def __call__(self, *operands: Any, **attrs: Any) -> Tensor:
        tensors = alike(self.name, *operands)
        if tensors[0]._value.dtype.kind not in self.takes:
            wanted = "tf.bool" if self.takes == BOOLEANS else "tf.float32"
            raise InvalidArgumentError(
                f"{self.name} does not take {tensors[0].dtype.name} tensors. "
                f"Convert with tf.cast(x, {wanted})."
            )
        result: Tensor = apply(self, *tensors, **attrs)
        return result

    def backward(
        self,
        upstream: Tensors,
        inputs: Tensors,
        outputs: Tensors,
        attrs: Attrs,
        wanted: Container[int],
    ) -> Gradients:
        gradients = super().backward(upstream, inputs, outputs, attrs, wanted)
        shape = outputs[0]._value.shape
        # An input that was broadcast was used many times, so its gradients add up.
        return [
            grad if grad is None or x._value.shape == shape else sum_like(grad, x)
            for x, grad in zip(inputs, gradients, strict=True)
        ]
