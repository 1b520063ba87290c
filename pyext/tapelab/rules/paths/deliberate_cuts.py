"""Whether a cut on one of several paths looks like a mistake, or as if it was meant."""

from tapelab.analysis.call_context import CallContext
from tapelab.analysis.dataflow.flow import Edge, is_op
from tapelab.common.traits import Trait
from tapelab.rules.cause import Severity
from tapelab.rules.paths.cut_path import is_plain_read
from tapelab.source import syntax
from tapelab.trace.facts import GradientCall, OpRecord

_DELIBERATE = ("stop-gradient", "op-without-gradient", "stop-recording")
_SUMS = {Trait.ADDS, Trait.SUBTRACTS}


def severity(context: CallContext, edge: Edge, kind: str, path: list[Edge]) -> Severity:
    """`path` is the cut edge and all that leads on from it to the target."""
    if kind in _DELIBERATE:
        is_meant = True
    elif kind == "tape-reset":
        is_meant = _is_a_fresh_start(context)
    elif assignment := context.index.assignment(
        edge
    ):  # a running average is kept in such a variable
        is_meant = not context.trace.variables[assignment.variable].trainable
    elif edge.way == "gradient":
        is_meant = _is_a_step_from_its_source(context, edge) or _is_a_statistic(context, edge)
    else:
        is_early = context.history.moment(edge.fact.time) == "before"
        is_meant = _is_a_reference(context, path) or (
            is_early and _is_carried_over(context, edge, path)
        )
    return "note" if is_meant else "problem"


def rejoining(context: CallContext, path: list[Edge]) -> OpRecord | None:
    """The first recorded step that takes what crossed the cut."""
    records = [
        edge.record for edge in path[1:] if edge.record and context.history.holds(edge.record)
    ]
    return min(records, key=lambda record: record.time, default=None)


def _is_a_fresh_start(context: CallContext) -> bool:
    """A reset after a warm-up, or after each stretch has had its gradient, is meant."""
    reset = context.history.reset
    site = context.index.site(reset.call_stack) if reset else None
    asked = [call for call in context.trace.all(GradientCall) if call.tape is context.call.tape]
    if reset is None or any(context.history.opened < call.time < reset.time for call in asked):
        return True
    return site is None or syntax.enclosing_loop(site) is None


def _is_a_reference(context: CallContext, path: list[Edge]) -> bool:
    """Whether the model is compared with it, as with a TD target or an old policy."""
    record = rejoining(context, path)
    if record is None:
        return False
    behind = context.flow.ancestors([path[0].parent], is_op)
    if any(x.id in behind for x in record.inputs):
        return False  # x - f(x) is no comparison, but a normalisation that lost a term
    if Trait.MEASURES_ERROR in record.op:
        return True
    users = [edge.record for edge in context.flow.out_of[record.outputs[0].id] if edge.record]
    return Trait.SUBTRACTS in record.op and any(map(_bends, users))


def _bends(record: OpRecord) -> bool:
    is_a_square = Trait.MULTIPLIES in record.op and record.inputs[0].id == record.inputs[1].id
    return is_a_square or Trait.LINEAR not in record.op


def _is_a_step_from_its_source(context: CallContext, edge: Edge) -> bool:
    """Whether a gradient is added to its own source, as in descent or an adversarial example."""
    call = context.trace.answered_by[edge.child]
    sources = context.flow.descendants((s.id for s in call.sources), is_plain_read)
    moved = [
        context.trace.made_by.get(key) for key in context.flow.descendants([edge.child], is_op)
    ]
    sums = [record for record in moved if record is not None and record.op.traits & _SUMS]
    return any(x.id in sources for record in sums for x in record.inputs)


def _is_a_statistic(context: CallContext, edge: Edge) -> bool:
    """Whether it comes from a loop that was over before this one began, as Fisher weights do."""
    stack_of, calls = context.trace.program.stack, context.trace.all(GradientCall)
    theirs, ours = (
        [q for q in calls if stack_of(q.call_stack) is stack_of(call_stack)]
        for call_stack in (edge.call_stack, context.call.call_stack)
    )
    return len(theirs) > 1 and bool(ours) and theirs[-1].time < ours[0].time


def _is_carried_over(context: CallContext, edge: Edge, path: list[Edge]) -> bool:
    """Whether what was computed before the tape belongs to an earlier time."""
    early = [e for e in path if context.history.moment(e.fact.time) == "before"]
    records = [e.record for e in early if is_op(e) and e.record is not None]
    from_another_tape = any(e.way == "gradient" for e in early) or any(
        not tape.of_the_cell for record in records for tape in record.recorded_by
    )
    only_a_copy = bool(records) and all(Trait.COPIES in record.op for record in records)
    changed_since = any(
        edge.fact.time < assignment.time < context.history.opened and not assignment.first
        for source in context.call.sources
        for assignment in context.trace.assignments.get(source.id, [])
    )
    # A plain cell may well have made the data from it. Under %%tape it was the model's work.
    site = context.index.site(edge.call_stack)
    unknown = edge.way == "earlier" and not (site and site.file.ran_on_a_tape)
    return from_another_tape or only_a_copy or changed_since or unknown
