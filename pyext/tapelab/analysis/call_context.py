"""One gradient call under study: what its tape held, and what its backward pass sent."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from tapelab.analysis.dataflow.flow import Edge
from tapelab.analysis.tape_history import TapeHistory
from tapelab.analysis.trace_index import TraceIndex
from tapelab.trace.facts import BackwardStep, GradientCall, OpRecord, Values
from tapelab.trace.values import NEW, Value


@dataclass(frozen=True, slots=True)
class Share:
    """What one backward step sent to one of its inputs."""

    backward: BackwardStep
    record: OpRecord
    index: int
    gradient: Value


def total(gradients: Values) -> Value | None:
    """None if there are none, or only summaries of them."""
    if len(gradients) == 1:
        return gradients[0]
    if not gradients or not all(gradient.is_kept for gradient in gradients):
        return None
    return Value(NEW, sum(gradient.array for gradient in gradients))


class CallContext:
    """`changed` holds other values for some tensors, where the question is a what-if."""

    def __init__(
        self, index: TraceIndex, call: GradientCall, changed: dict[int, Value] | None = None
    ) -> None:
        self.changed = changed or {}
        self.index, self.call = index, call
        self.trace, self.names, self.flow = index.trace, index.names, index.flow
        self.history = TapeHistory(index.trace, call.tape, call.time)
        self.site = index.site(call.call_stack)
        self.target = f"`{self.names.joined(call.targets)}`"
        self.tape = self.names.tape(call.tape)
        self.replayer = index.replayer
        self.wants_zeros = call.options.unconnected == "zero"

    @cached_property
    def shares(self) -> defaultdict[int, list[Share]]:
        """By id, all that each value was sent during the backward pass."""
        shares = defaultdict(list)
        for backward in self.call.steps:
            record = self.trace.made_by.get(backward.outputs[0])
            for i, gradient in enumerate(backward.sent):
                if gradient is not None and record is not None:
                    shares[backward.inputs[i]].append(Share(backward, record, i, gradient))
        return shares

    @cached_property
    def gradients(self) -> dict[int, Value]:
        """By id, the gradient of every value that the backward pass reached."""
        found: dict[int, Value] = {}
        for backward in self.call.steps:
            found.update(zip(backward.outputs, backward.upstream, strict=True))
        for source, result in zip(self.call.sources, self.call.results, strict=False):
            if result is not None and self.call.method in ("gradient", "gradients"):
                found[source.id] = result
        for key, shares in self.shares.items():
            if key not in found and (gradient := total([share.gradient for share in shares])):
                found[key] = gradient
        return found

    def now(self, tensor: Value) -> Value:
        """What a tensor, or a variable at one moment, is under the what-if."""
        if not self.changed or tensor.id in self.changed:
            return self.changed.get(tensor.id, tensor)
        for assignment in reversed(self.trace.assignments.get(tensor.id, ())):
            if assignment.value.id in self.changed and assignment.value.has_numbers_of(tensor):
                return Value(tensor.id, self.changed[assignment.value.id].numbers)
        return tensor

    def is_open(self, edge: Edge) -> bool:
        """Whether a gradient can travel back along this edge."""
        record = edge.record
        if edge.way != "op" or record is None or not self.history.holds(record):
            return False
        return record.op.has_rule(edge.index) and edge.parent in self.history.followed
