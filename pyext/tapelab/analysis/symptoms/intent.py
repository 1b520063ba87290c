"""What a run shows of whether a cut was meant. Where it may have been, a finding is only a note."""

from collections.abc import Sequence

from tapelab.analysis.call_context import CallContext
from tapelab.analysis.dataflow.flow import Edge, is_op
from tapelab.common.traits import Trait
from tapelab.trace.facts import GradientCall, OpRecord


def is_used_as_data(context: CallContext, edge: Edge, path: Sequence[Edge]) -> bool:
    """Whether what crossed the cut is something to learn from, and not a part of the model.

    `path` is the cut edge and all that leads on from it to the target.
    """
    if context.index.assignment(edge):
        return False  # whether that is meant shows in the variable, which the rule looks at
    if _is_from_an_earlier_step(context, edge):
        return True
    if edge.kind == "gradient":
        return _moves_its_source(context, edge)
    return _was_kept_on_purpose(context, path) or _is_compared_with_the_model(context, path)


def rejoining(context: CallContext, path: Sequence[Edge]) -> OpRecord | None:
    """The first recorded op that takes what crossed the cut."""
    records = [e.record for e in path[1:] if e.record and context.history.holds(e.record)]
    return min(records, key=lambda record: record.time, default=None)


def _is_from_an_earlier_step(context: CallContext, edge: Edge) -> bool:
    """Whether a source was asked about or changed after it, and before the tape began."""
    trace, site = context.trace, context.index.site(edge.call_stack)
    if edge.kind == "earlier" and not (site and site.file.ran_on_a_tape):
        return True  # nothing is known of what happened after it in a plain cell
    sources = {source.id for source in context.call.sources}
    calls = [c for c in trace.all(GradientCall) if any(x.id in sources for x in c.sources)]
    changes = [a for key in sources for a in trace.assignments.get(key, ()) if not a.first]
    return any(edge.fact.time < event.time < context.history.began for event in (*calls, *changes))


def _was_kept_on_purpose(context: CallContext, path: Sequence[Edge]) -> bool:
    """Whether all that ran before the tape was another tape's work, or the taking of a copy."""
    early = [e.record for e in path if e.record and e.fact.time < context.history.opened]
    has_a_tape = any(not tape.of_the_cell for record in early for tape in record.recorded_by)
    return has_a_tape or (bool(early) and all(Trait.COPIES in record.op for record in early))


def _moves_its_source(context: CallContext, edge: Edge) -> bool:
    """Whether a gradient is added to its own source, which makes new weights or a new example."""
    trace, flow = context.trace, context.flow
    asked = (source.id for source in trace.answered_by[edge.child].sources)
    sources = flow.descendants(asked, lambda e: e.is_read)
    after = filter(None, map(trace.made_by.get, flow.descendants([edge.child], is_op)))
    sums = [record for record in after if record.op.traits & {Trait.ADDS, Trait.SUBTRACTS}]
    return any(x.id in sources for record in sums for x in record.inputs)


def _is_compared_with_the_model(context: CallContext, path: Sequence[Edge]) -> bool:
    """Whether its distance from another value is measured, which is how labels are used."""
    record, own_lineage = rejoining(context, path), context.flow.ancestors([path[0].parent], is_op)
    if record is None or any(x.id in own_lineage for x in record.inputs):
        return False
    users = [edge.record for edge in context.flow.out_of[record.outputs[0].id] if edge.record]
    is_a_distance = Trait.SUBTRACTS in record.op and any(map(_is_nonlinear, users))
    return is_a_distance or Trait.MEASURES_ERROR in record.op


def _is_nonlinear(record: OpRecord) -> bool:
    is_a_square = Trait.MULTIPLIES in record.op and record.inputs[0].id == record.inputs[1].id
    return is_a_square or Trait.LINEAR not in record.op


def is_a_metric(context: CallContext, path: Sequence[Edge], rounding: Edge | None = None) -> bool:
    """Whether the target is our own choice, and only counts, in a cell that has a loss too."""
    if context.other_target is None:
        return False
    records = [edge.record for edge in path if edge.record]
    compares = any(not record.outputs[0].is_float for record in records)
    if compares or any(edge.kind == "stepwise numpy" for edge in path):
        return True
    # What is only added up after its rounding is a count.
    return rounding is not None and all(
        Trait.TOTALS in record.op for record in records if record.time > rounding.fact.time
    )
