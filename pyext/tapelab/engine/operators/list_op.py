"""The family of ops that take or give any number of tensors."""

from collections.abc import Container, Iterable
from typing import Any

from tapelab.engine.op import Entry, Gradients, Op, Tensors
from tapelab.engine.rules import Backward


class ListOp(Op):
    """An operation with one rule for all its inputs.

    The rule is called as `rule(upstream, inputs, outputs, **attrs)` and returns a list.
    Those inputs and outputs have only shapes, unless `keeps` names them, as "inputs" or "y".
    """

    def __init__(
        self,
        name: str,
        *,
        backward: Backward,
        keeps: Iterable[str] = (),
        **declaration: Any,
    ) -> None:
        super().__init__(name, inputs="inputs", **declaration)
        self.rule = backward
        self.kept = set(keeps)
        self.keeps_output = "y" in self.kept
        self.needs = {0: tuple(self.kept)}

    def keeps_input(self, index: int) -> bool:
        return "inputs" in self.kept

    def reads_input(self, index: int) -> bool:
        return True

    def trimmed(self, entry: Entry) -> Entry:
        inputs = entry.inputs if "inputs" in self.kept else [x._shape_only() for x in entry.inputs]
        outputs = entry.outputs if self.keeps_output else [y._shape_only() for y in entry.outputs]
        return Entry(self, inputs, outputs, entry.attrs)

    def send_back(self, entry: Entry, upstream: Tensors, wanted: Container[int]) -> Gradients:
        gradients = self.rule(upstream, entry.inputs, entry.outputs, **entry.attrs)
        pairs = zip(entry.inputs, gradients, strict=True)
        return [grad if x._id in wanted else None for x, grad in pairs]
