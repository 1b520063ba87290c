"""A trace, with the indexes that all its gradient calls share."""

from collections import defaultdict
from functools import cached_property

from tapelab.analysis.dataflow.flow import Edge, Flow
from tapelab.analysis.names import Names
from tapelab.analysis.tape_history import TapeHistory
from tapelab.common.frames import CallStack
from tapelab.common.label import Label
from tapelab.source import syntax
from tapelab.source.program import Site, SourceStack
from tapelab.trace.facts import Assignment, GradientCall, OpRecord, TapeInfo
from tapelab.trace.numbers import shorten
from tapelab.trace.replayer import Replayer
from tapelab.trace.trace import Trace
from tapelab.trace.values import Value


class TraceIndex:
    def __init__(self, trace: Trace, replayer: Replayer) -> None:
        self.trace, self.replayer = trace, replayer
        self.names = Names(trace)
        self._layers: dict[TapeInfo, list[Label]] = {}

    @cached_property
    def flow(self) -> Flow:
        return Flow(self.trace)

    @cached_property
    def calls_by_line(self) -> defaultdict[SourceStack, list[GradientCall]]:
        calls = defaultdict(list)
        for call in self.trace.all(GradientCall):
            calls[self.trace.program.stack(call.call_stack)].append(call)
        return calls

    @cached_property
    def sources(self) -> set[int]:
        """The ids of all that any call asked about."""
        return {source.id for call in self.trace.all(GradientCall) for source in call.sources}

    def layers_under(self, tape: TapeInfo) -> list[Label]:
        """The Keras layers that ran while a tape recorded, outermost first."""
        if tape not in self._layers:
            history, records = (
                TapeHistory(self.trace, tape, self.trace.end),
                self.trace.all(OpRecord),
            )
            stacks = {
                self.names.stack(r): None for r in records if history.phase(r.time) == "recording"
            }
            labels = (part for stack in stacks for part in stack.path if isinstance(part, Label))
            self._layers[tape] = [label for label in dict.fromkeys(labels) if label.is_layer]
        return self._layers[tape]

    def assignment(self, edge: Edge) -> Assignment | None:
        """The assignment that an edge stands for. assign_add does its own sum first."""
        if isinstance(edge.fact, Assignment):
            return edge.fact
        stored = self._stored.get(edge.child)
        return (
            stored
            if stored and self.site(stored.call_stack) is self.site(edge.call_stack)
            else None
        )

    @cached_property
    def _stored(self) -> dict[int, Assignment]:
        return {a.value.id: a for a in self.trace.all(Assignment) if not a.first}

    def site(self, call_stack: CallStack) -> Site | None:
        return self.trace.program.site(call_stack)

    def culprit(self, record: OpRecord) -> Site | None:
        """The line to blame for what an op does. Deep in a model, that which made its layer."""
        layer = self._layer_at_fault(record)
        return self.site(layer.made_at if layer else record.call_stack)

    def designed_at(self, record: OpRecord) -> Site | None:
        """Where it was decided that this op runs: where its layer or loss was made, if any."""
        stack = self.names.stack(record)
        made = [self.site(label.made_at) for label in stack.labels]
        return next((s for s in reversed(made) if s not in (None, stack.site)), stack.site)

    def _layer_at_fault(self, record: OpRecord) -> Label | None:
        stack = self.names.stack(record)
        # The first is what the user's line called. Keras makes some of the rest while it runs.
        made = [x for x in stack.labels[1:] if self.site(x.made_at) not in (None, stack.site)]
        return made[-1] if made else None

    def origin(self, tensor: Value) -> Site | None:
        return self.site(self.trace.origin(tensor))

    def called(self, key: int) -> str:
        """A value's name, ready to stand in a sentence."""
        tensor = self.trace.tensors.get(key)
        return "a value" if tensor is None else f"`{self.names.symbol(tensor, most=60)}`"

    def code(self, record: OpRecord) -> str:
        if layer := self._layer_at_fault(record):
            return (
                f"{record.op.name} in `{layer}`"
                if layer.is_layer
                else f"{record.op.name} in the loss"
            )
        text, site = self.names.expression(record.outputs[0]), self.site(record.call_stack)
        call = syntax.expression_text(site.node if site else None)
        if "…" in text and call and call != text:  # too deep in a library to be written out
            return f"{record.op.name} inside `{shorten(call, 60)}`"
        return f"`{shorten(text, 60)}`"
