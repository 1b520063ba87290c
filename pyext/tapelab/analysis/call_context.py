"""One gradient call: what its tape held, and what its backward pass sent."""

import statistics
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from tapelab.analysis.dataflow.flow import Edge
from tapelab.analysis.tape_history import TapeHistory
from tapelab.analysis.trace_index import TraceIndex
from tapelab.trace.facts import BackwardStep, GradientCall, OpRecord, Values
from tapelab.trace.training.history import History
from tapelab.trace.values import NEW, Value


@dataclass(frozen=True, slots=True)
class Contribution:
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
        is_one = len(call.targets) == 1
        self.target = (
            index.called(call.targets[0].id) if is_one else f"`{self.names.joined(call.targets)}`"
        )
        self.tape = self.names.tape(call.tape)
        self.replayer = index.replayer
        self.wants_zeros = call.options.unconnected == "zero"
        self.hides_none = self.wants_zeros or call.method == "batch_jacobian"

    @cached_property
    def answered(self) -> list[tuple[Value, Value]]:
        """Each source that got a gradient, with that gradient."""
        pairs = zip(self.call.sources, self.call.results, strict=False)
        return [(source, result) for source, result in pairs if result is not None]

    @property
    def was_seen_whole(self) -> bool:
        """Whether it gave a gradient, and the trace holds every op behind that."""
        is_complete = self.trace.is_complete_at(self.call.time) and self.call.tape.seen_recording
        return is_complete and self.call.error is None and bool(self.answered)

    @property
    def is_keras_own(self) -> bool:
        """Whether a step that Keras wrote made the call, as in `fit`."""
        return self.trace.program.stack(self.call.call_stack).is_keras_own

    @cached_property
    def same_line(self) -> list[GradientCall]:
        """All the calls that this one's line made, in order."""
        return self.index.calls_by_line[self.trace.program.stack(self.call.call_stack)]

    @property
    def earlier_calls(self) -> list[GradientCall]:
        return [call for call in self.same_line if call.time < self.call.time]

    @cached_property
    def is_repeat(self) -> bool:
        """Whether its line has asked the same before. Asking for each source in turn is not."""
        earlier = self.earlier_calls
        variables = {x.id for x in self.call.sources} & self.trace.variables.keys()
        if not variables:  # a tensor is a new one in each round
            return any(call.tape is not self.call.tape for call in earlier)
        return any(x.id in variables for call in earlier for x in call.sources)

    @property
    def place(self) -> str:
        """Which step of its loop this is, in words."""
        return (self.call.history or History()).place(self.call.round)

    @cached_property
    def batch_size(self) -> int:
        """The length of the first axis that most of the recorded values have."""
        made = [r.outputs[0] for r in self.history.records if not r.is_read]
        return statistics.mode([value.shape[0] for value in made if value.shape] or [1])

    @cached_property
    def is_short_batch(self) -> bool:
        """As the last of an epoch often is. Too few examples say little about a model."""
        before = self.earlier_calls[-2:]  # the one just before may be another epoch's last
        return any(self.batch_size < CallContext(self.index, call).batch_size for call in before)

    @cached_property
    def is_asked(self) -> bool:
        """Whether the user asked for a gradient: in code, by an option, or by watching a tensor."""
        watches = self.history.watched.values()
        is_watching = any(not watch.automatic for watch in watches)
        return self.call.by_code or bool(self.index.options) or is_watching

    @property
    def block(self) -> str:
        """Where code must stand for the tape to record it, in words."""
        if self.call.tape.of_the_cell:
            return "the `%%tape` cell"
        if self.trace.program.stack(self.call.tape.call_stack).is_keras_own:
            return "`call` or the loss function, which Keras runs on its tape"
        return f"the `with` block of `{self.tape}`"

    @cached_property
    def contributions(self) -> defaultdict[int, list[Contribution]]:
        """By id, all that each value was sent during the backward pass."""
        contributions = defaultdict(list)
        for backward in self.call.steps:
            record = self.trace.made_by.get(backward.outputs[0])
            for i, gradient in enumerate(backward.sent):
                if gradient is not None and record is not None:
                    contributions[backward.inputs[i]].append(
                        Contribution(backward, record, i, gradient)
                    )
        return contributions

    @cached_property
    def gradients(self) -> dict[int, Value]:
        """By id, the gradient of every value that the backward pass reached."""
        found: dict[int, Value] = {}
        for backward in self.call.steps:
            found.update(zip(backward.outputs, backward.upstream, strict=True))
        for source, result in zip(self.call.sources, self.call.results, strict=False):
            if result is not None and self.call.method in ("gradient", "gradients"):
                found[source.id] = result
        for key, contributions in self.contributions.items():
            if key not in found and (
                gradient := total([contribution.gradient for contribution in contributions])
            ):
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
        return edge in self._open_edges

    @cached_property
    def _open_edges(self) -> set[Edge]:
        into, followed = self.flow.into, self.history.followed
        return {
            edge
            for record in self.history.records
            for y in record.outputs
            for edge in into[y.id]
            if edge.parent in followed
            and edge.fact is record
            and edge.kind == "op"
            and record.op.has_rule(edge.index)
        }
