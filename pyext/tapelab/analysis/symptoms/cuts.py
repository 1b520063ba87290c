"""Cuts: the edges between two values along which a gradient cannot travel back."""

from dataclasses import dataclass
from typing import Literal

from tapelab.analysis.call_context import CallContext
from tapelab.analysis.dataflow.flow import Edge
from tapelab.analysis.symptoms.symptom import Symptom
from tapelab.common.traits import Trait
from tapelab.source.program import Site

# The graph shows these words beside the cut.
Reason = Literal[
    "numpy",
    "assign",
    "copied",
    "stop_gradient",
    "no gradient",
    "custom gradient",
    "inner gradient",
    "another thread",
    "paused",
    "reset",
    "before the tape",
    "after the tape",
]
_BY_KIND: dict[str, Reason] = {
    "numpy": "numpy",
    "stepwise numpy": "numpy",
    "assign": "assign",
    "rewrap": "copied",
}


@dataclass(eq=False)
class Cut(Symptom):
    """The target was computed from the sources by way of `edge`, which stops the gradient."""

    edge: Edge
    reason: Reason
    is_partial: bool = False  # another path is whole, so there is a gradient all the same

    @property
    def site(self) -> Site | None:
        return self.context.index.site(self.edge.call_stack)

    @property
    def parent(self) -> str:
        """The name of the value before the cut."""
        return self.context.index.called(self.edge.parent)

    @property
    def child(self) -> str:
        """The name of the value after it."""
        return self.context.index.called(self.edge.child)

    @property
    def takes_apart(self) -> bool:
        """Whether the edge is an index, a slice or an unstacking."""
        return self.edge.record is not None and Trait.TAKES_APART in self.edge.record.op

    @property
    def if_constant(self) -> str:
        """A sentence for the end of a fix, where the value may well be meant as a constant."""
        is_due = self.is_partial and self.may_be_meant and not self.measurement
        return " If it is meant to be a constant, `tf.stop_gradient` says so." * is_due


def why_cut(context: CallContext, edge: Edge) -> Reason | None:
    """None if the edge itself is not at fault."""
    if edge.kind in _BY_KIND:
        return _BY_KIND[edge.kind]
    if edge.kind == "earlier" and not context.call.tape.seen_recording:
        return None
    if record := edge.record:
        if not record.is_read and context.index.assignment(edge):
            return "assign"
        if Trait.STOPS_GRADIENT in record.op:
            return "stop_gradient"
        if Trait.REWRAPS in record.op:
            return "copied"
        if not record.op.has_rule(edge.index) or not record.outputs[0].is_float:
            return "no gradient"
    return _why_not_recorded(context, edge)


def _why_not_recorded(context: CallContext, edge: Edge) -> Reason | None:
    phase = context.history.phase(edge.fact.time)
    if phase == "recording":
        return "another thread" if edge.kind == "earlier" else None
    if phase in ("paused", "discarded"):
        return "paused" if phase == "paused" else "reset"
    if edge.kind == "gradient" or (edge.record and edge.record.during):
        return "inner gradient"
    return "before the tape" if phase == "before" else "after the tape"
