"""Gradients that look fine, but have lost one of their paths."""

from collections.abc import Iterator

from tapelab.analysis.call_context import CallContext
from tapelab.analysis.dataflow.flow import Edge
from tapelab.analysis.symptoms.cuts import Cut, Reason, why_cut
from tapelab.analysis.symptoms.intent import is_plainly_a_constant, is_used_as_data, rejoining
from tapelab.analysis.symptoms.symptom import Symptom
from tapelab.analysis.symptoms.unwatched import Unwatched, is_unwatched
from tapelab.common.traits import Trait
from tapelab.trace.facts import OpRecord, has_users_rule
from tapelab.trace.numbers import TINY, is_finite, largest
from tapelab.trace.replayer import ReplayError
from tapelab.trace.values import Value

_WORDS = "leaves out one of its paths"
# A gradient would not have passed these in any case, so nothing before them is lost.
_FINAL = ("stop_gradient", "no gradient")


def partial_gradients(context: CallContext) -> Iterator[Symptom]:
    """For sources that did get a gradient, each cut that some of it could not cross."""
    flow, sources = context.flow, [source for source, _ in context.answered]

    def is_whole(edge: Edge) -> bool:
        return context.is_open(edge) or edge.is_read

    # Usually only edges from constants and to the call's answers are closed. That needs no search.
    may_be_live = context.trace.made_by.keys() | {source.id for source in sources}
    closed = [e for e in flow.edges if e.parent in may_be_live and not is_whole(e)]
    closed = [e for e in closed if e.fact is not context.call and _is_a_path(context, e)]
    if not closed:
        return
    needed = flow.ancestors((t.id for t in context.call.targets), lambda e: _could_pass(context, e))
    closed = sorted((edge for edge in closed if edge.child in needed), key=lambda e: e.child)
    live = flow.descendants([source.id for source in sources] if closed else [], is_whole)
    # A mistake in a loop is looked at once.
    stack_of = context.trace.program.stack
    once = {
        (stack_of(e.call_stack), e.kind, e.index): e for e in reversed(closed) if e.parent in live
    }
    for edge in reversed(once.values()):
        behind = flow.ancestors([edge.parent], is_whole)
        yield from _lost_at(context, edge, [x for x in sources if x.id in behind], needed)


def _lost_at(
    context: CallContext, edge: Edge, sources: list[Value], needed: set[int]
) -> Iterator[Symptom]:
    reason = why_cut(context, edge)
    if reason is None:
        unwatched = [x for x in sources if is_unwatched(context, x, edge.fact.time)]
        yield from (Unwatched(context, [source], _WORDS) for source in unwatched)
        return
    if assignment := context.index.assignment(edge):
        sources = [source for source in sources if source.id != assignment.variable]
    onwards = context.flow.descendants([edge.child], lambda e: e.child in needed)
    path = [edge, *(e for key in onwards for e in context.flow.into[key] if e.parent in onwards)]
    if sources and _loses_something(context, path, reason, needed):
        # A path through another tape's answer is lost where that answer was worked out.
        if reason == "before the tape" and (asked := _through_a_gradient(context, edge, needed)):
            edge, reason = asked, "inner gradient"
        if is_plainly_a_constant(context, [edge, *path[1:]]):
            return
        meant = is_used_as_data(context, edge, path)
        yield Cut(context, sources, _WORDS, edge, reason, True, path=path, may_be_meant=meant)


def _could_pass(context: CallContext, edge: Edge) -> bool:
    if context.is_open(edge):
        return True
    is_final = edge.kind != "gradient" and why_cut(context, edge) in _FINAL
    return _is_a_path(context, edge) and not is_final


def _is_a_path(context: CallContext, edge: Edge) -> bool:
    """Whether the target is a smooth function of the parent, by way of this edge."""
    phase, child = context.history.phase(edge.fact.time), context.trace.tensors.get(edge.child)
    if edge.kind == "gradient":
        return phase != "recording"
    if edge.kind in ("carried", "stepwise numpy") or child is None:
        return False
    if edge.kind in ("assign", "rewrap", "numpy") and phase == "before":
        return False  # setting up, or the last round's update
    return edge.kind == "op" or child.is_float


def _loses_something(
    context: CallContext, path: list[Edge], reason: Reason, needed: set[int]
) -> bool:
    edge = path[0]
    innermost = context.trace.program.stack(edge.call_stack).path[-1:]
    if reason in _FINAL and innermost and isinstance(innermost[0], str):
        return False  # a layer's own
    if context.trace.tensors[edge.child].is_float:
        return _would_matter(context, edge, needed)
    # A mask or an index is no path; but a whole term that was thresholded is one.
    return (record := rejoining(context, path)) is not None and Trait.ADDS in record.op


def _through_a_gradient(context: CallContext, edge: Edge, needed: set[int]) -> Edge | None:
    """The gradient call that every path from this edge to the target passes, if one does."""
    flow = context.flow
    reached = flow.descendants([edge.child], lambda e: e.kind != "gradient" and e.child in needed)
    if any(target.id in reached for target in context.call.targets):
        return None
    onwards = (e for key in sorted(reached) for e in flow.out_of[key])
    return next((e for e in onwards if e.kind == "gradient" and e.child in needed), None)


def _would_matter(context: CallContext, edge: Edge, needed: set[int]) -> bool:
    """False if the target is flat in what crossed the cut, like a softmax in its shift."""
    call, tensors = context.call, context.trace.tensors
    records = [r for r in context.trace.all(OpRecord) if any(y.id in needed for y in r.outputs)]
    records = [record for record in records if record.op.recorded]
    if has_users_rule(records) or call.options.weights is not None or "jacobian" in call.method:
        return True
    floats = {key for key in needed if key in tensors and tensors[key].is_float}
    try:
        (lost,) = context.replayer.backward(
            records, floats, call.targets, call.seeds, [tensors[edge.child]]
        )
    except ReplayError:
        return True
    scale = max(largest(gradient.numbers) for _, gradient in context.answered)
    return lost is None or not is_finite(lost.numbers) or largest(lost.numbers) > TINY * scale
