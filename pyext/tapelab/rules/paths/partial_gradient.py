"""Gradients that look fine, but have lost one of their paths."""

from collections.abc import Iterator
from dataclasses import replace

from tapelab.analysis.call_context import CallContext
from tapelab.analysis.dataflow.flow import Edge
from tapelab.common.traits import Trait
from tapelab.rules.cause import Cause
from tapelab.rules.paths.cut_path import cut_kind, explain_cut, is_plain_read
from tapelab.rules.paths.deliberate_cuts import rejoining, severity
from tapelab.rules.paths.not_watched import why_unwatched
from tapelab.trace.facts import OpRecord, has_users_rule
from tapelab.trace.numbers import is_finite, largest
from tapelab.trace.replayer import ReplayError
from tapelab.trace.values import Value

# A gradient would not have passed these in any case, so nothing before them is lost.
_FINAL = ("stop-gradient", "op-without-gradient")
_NEGLIGIBLE = 1e-6


def lost_paths(context: CallContext, sources: list[Value]) -> Iterator[tuple[Value, Cause]]:
    """For sources that did get a gradient, each cut that some of it could not cross."""
    flow = context.flow
    needed = flow.ancestors((t.id for t in context.call.targets), lambda e: _could_pass(context, e))
    edges = (edge for key in sorted(needed) for edge in flow.into[key])
    closed = [edge for edge in edges if not context.is_open(edge) and _is_a_loss(context, edge)]
    starts = [source.id for source in sources] if closed else []
    live = flow.descendants(starts, lambda e: context.is_open(e) or is_plain_read(e))
    closed = [edge for edge in closed if edge.parent in live]
    # A mistake in a loop is looked at once.
    by_place = {
        (context.trace.program.stack(e.call_stack), e.way, e.index): e for e in reversed(closed)
    }
    for edge in reversed(by_place.values()):
        behind = flow.ancestors([edge.parent], lambda e: context.is_open(e) or is_plain_read(e))
        yield from _losses_at(context, edge, [s for s in sources if s.id in behind], needed)


def _losses_at(
    context: CallContext, edge: Edge, sources: list[Value], needed: set[int]
) -> list[tuple[Value, Cause]]:
    kind = cut_kind(context, edge)
    if kind is None:
        causes = [(source, why_unwatched(context, source, edge.fact.time)) for source in sources]
        return [(source, cause) for source, cause in causes if cause is not None]
    if assignment := context.index.assignment(edge):
        sources = [source for source in sources if source.id != assignment.variable]
    # Once for all the sources, since it takes a backward pass.
    cause = _explain(context, edge, kind, needed) if sources else None
    return [(source, cause) for source in sources] if cause else []


def _could_pass(context: CallContext, edge: Edge) -> bool:
    if context.is_open(edge):
        return True
    if edge.way == "gradient":
        return context.history.moment(edge.fact.time) != "listening"
    return _is_a_loss(context, edge, reads=True) and cut_kind(context, edge) not in _FINAL


def _is_a_loss(context: CallContext, edge: Edge, reads: bool = False) -> bool:
    if edge.way in ("carried", "stepwise numpy") or (is_plain_read(edge) and not reads):
        return False
    moment = context.history.moment(edge.fact.time)
    if edge.way == "gradient":
        return moment != "listening"
    if edge.way in ("assign", "rewrap", "numpy") and moment == "before":
        return False  # setting up, or the last round's update
    child = context.trace.tensors.get(edge.child)
    return child is not None and (edge.way == "op" or child.is_float)


def _explain(context: CallContext, edge: Edge, kind: str, needed: set[int]) -> Cause | None:
    is_a_layers_own = isinstance(
        (context.trace.program.stack(edge.call_stack).path or [None])[-1], str
    )
    is_float = context.trace.tensors[edge.child].is_float
    if (kind in _FINAL and is_a_layers_own) or (
        is_float and not _would_matter(context, edge, needed)
    ):
        return None
    onwards = context.flow.descendants([edge.child], lambda e: e.child in needed)
    path = [edge, *(e for key in onwards for e in context.flow.into[key] if e.parent in onwards)]
    # A mask or an index is no path; but a whole term that was thresholded is one.
    if not is_float and not _adds(rejoining(context, path)):
        return None
    # A path through another tape's answer is lost where that answer was worked out.
    if kind == "computed-before-tape" and (asked := _through_a_gradient(context, edge, needed)):
        edge, kind = asked, "inner-gradient-outside-outer-tape"
    cause = explain_cut(context, edge, kind)
    cause = replace(cause, severity=severity(context, edge, kind, path), path=path)
    if cause.severity == "note" and kind in ("left-tensorflow", "computed-before-tape"):
        cause.fix += " If it is meant to be a constant, `tf.stop_gradient` says so."
    return cause


def _adds(record: OpRecord | None) -> bool:
    return record is not None and Trait.ADDS in record.op


def _through_a_gradient(context: CallContext, edge: Edge, needed: set[int]) -> Edge | None:
    """The gradient call that every way from this edge to the target passes, if one does."""
    flow = context.flow
    reached = flow.descendants([edge.child], lambda e: e.way != "gradient" and e.child in needed)
    if any(target.id in reached for target in context.call.targets):
        return None
    onwards = (e for key in sorted(reached) for e in flow.out_of[key])
    return next((e for e in onwards if e.way == "gradient" and e.child in needed), None)


def _would_matter(context: CallContext, edge: Edge, needed: set[int]) -> bool:
    """False if the target is flat in what crossed the cut, like a softmax in its shift."""
    records = [s for s in context.trace.all(OpRecord) if any(y.id in needed for y in s.outputs)]
    records = [record for record in records if record.op.recorded]
    is_weighted = context.call.options.weights is not None
    if has_users_rule(records) or is_weighted or "jacobian" in context.call.method:
        return True
    floats = {
        key
        for key in needed
        if key in context.trace.tensors and context.trace.tensors[key].is_float
    }
    targets, child = context.call.targets, context.trace.tensors[edge.child]
    try:
        (arriving,) = context.replayer.backward(
            records, floats, targets, [None] * len(targets), [child]
        )
    except ReplayError:
        return True
    if arriving is None:
        return True
    scale = max(largest(result.numbers) for result in context.call.results if result is not None)
    return not is_finite(arriving.numbers) or largest(arriving.numbers) > _NEGLIGIBLE * scale
