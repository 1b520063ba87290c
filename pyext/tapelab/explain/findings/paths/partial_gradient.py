"""Gradients that look fine, but have lost one of their paths."""

from collections.abc import Iterator
from dataclasses import replace

from tapelab.explain.case import Case
from tapelab.explain.dataflow.flow import Edge
from tapelab.explain.findings.cause import Cause
from tapelab.explain.findings.paths.cut_path import cut_kind, explain_cut, is_plain_read
from tapelab.explain.findings.paths.deliberate_cuts import rejoining, severity
from tapelab.explain.findings.paths.not_watched import why_unwatched
from tapelab.trace.facts import Step, has_users_rule
from tapelab.trace.numbers import is_finite, largest
from tapelab.trace.replayer import ReplayError
from tapelab.trace.values import Value
from tapelab.vocabulary import Trait

# A gradient would not have passed these in any case, so nothing before them is lost.
_FINAL = ("stop-gradient", "op-without-gradient")
_NEGLIGIBLE = 1e-6


def lost_paths(case: Case, sources: list[Value]) -> Iterator[tuple[Value, Cause]]:
    """For sources that did get a gradient, each cut that some of it could not cross."""
    flow = case.flow
    needed = flow.ancestors((t.id for t in case.query.targets), lambda e: _could_pass(case, e))
    edges = (edge for key in sorted(needed) for edge in flow.into[key])
    closed = [edge for edge in edges if not case.is_open(edge) and _is_a_loss(case, edge)]
    starts = [source.id for source in sources] if closed else []
    live = flow.descendants(starts, lambda e: case.is_open(e) or is_plain_read(e))
    closed = [edge for edge in closed if edge.parent in live]
    # A mistake in a loop is looked at once.
    by_place = {(case.trace.program.stack(e.place), e.way, e.index): e for e in reversed(closed)}
    for edge in reversed(by_place.values()):
        behind = flow.ancestors([edge.parent], lambda e: case.is_open(e) or is_plain_read(e))
        yield from _losses_at(case, edge, [s for s in sources if s.id in behind], needed)


def _losses_at(
    case: Case, edge: Edge, sources: list[Value], needed: set[int]
) -> list[tuple[Value, Cause]]:
    kind = cut_kind(case, edge)
    if kind is None:
        causes = [(source, why_unwatched(case, source, edge.fact.time)) for source in sources]
        return [(source, cause) for source, cause in causes if cause is not None]
    if assignment := case.study.assignment(edge):
        sources = [source for source in sources if source.id != assignment.variable]
    # Once for all the sources, since it takes a backward pass.
    cause = _explain(case, edge, kind, needed) if sources else None
    return [(source, cause) for source in sources] if cause else []


def _could_pass(case: Case, edge: Edge) -> bool:
    if case.is_open(edge):
        return True
    if edge.way == "gradient":
        return case.history.moment(edge.fact.time) != "listening"
    return _is_a_loss(case, edge, reads=True) and cut_kind(case, edge) not in _FINAL


def _is_a_loss(case: Case, edge: Edge, reads: bool = False) -> bool:
    if edge.way in ("carried", "stepwise numpy") or (is_plain_read(edge) and not reads):
        return False
    moment = case.history.moment(edge.fact.time)
    if edge.way == "gradient":
        return moment != "listening"
    if edge.way in ("assign", "rewrap", "numpy") and moment == "before":
        return False  # setting up, or the last round's update
    child = case.trace.tensors.get(edge.child)
    return child is not None and (edge.way == "op" or child.is_float)


def _explain(case: Case, edge: Edge, kind: str, needed: set[int]) -> Cause | None:
    is_a_layers_own = isinstance((case.trace.program.stack(edge.place).path or [None])[-1], str)
    is_float = case.trace.tensors[edge.child].is_float
    if (kind in _FINAL and is_a_layers_own) or (is_float and not _would_matter(case, edge, needed)):
        return None
    onwards = case.flow.descendants([edge.child], lambda e: e.child in needed)
    path = [edge, *(e for key in onwards for e in case.flow.into[key] if e.parent in onwards)]
    # A mask or an index is no path; but a whole term that was thresholded is one.
    if not is_float and not _adds(rejoining(case, path)):
        return None
    # A path through another tape's answer is lost where that answer was worked out.
    if kind == "computed-before-tape" and (asked := _through_a_gradient(case, edge, needed)):
        edge, kind = asked, "inner-gradient-outside-outer-tape"
    cause = explain_cut(case, edge, kind)
    cause = replace(cause, severity=severity(case, edge, kind, path), path=path)
    if cause.severity == "note" and kind in ("left-tensorflow", "computed-before-tape"):
        cause.fix += " If it is meant to be a constant, `tf.stop_gradient` says so."
    return cause


def _adds(step: Step | None) -> bool:
    return step is not None and Trait.ADDS in step.op


def _through_a_gradient(case: Case, edge: Edge, needed: set[int]) -> Edge | None:
    """The gradient call that every way from this edge to the target passes, if one does."""
    flow = case.flow
    reached = flow.descendants([edge.child], lambda e: e.way != "gradient" and e.child in needed)
    if any(target.id in reached for target in case.query.targets):
        return None
    onwards = (e for key in sorted(reached) for e in flow.out_of[key])
    return next((e for e in onwards if e.way == "gradient" and e.child in needed), None)


def _would_matter(case: Case, edge: Edge, needed: set[int]) -> bool:
    """False if the target is flat in what crossed the cut, like a softmax in its shift."""
    steps = [s for s in case.trace.all(Step) if any(y.id in needed for y in s.outputs)]
    steps = [step for step in steps if step.op.recorded]
    is_weighted = case.query.options.weights is not None
    if has_users_rule(steps) or is_weighted or "jacobian" in case.query.method:
        return True
    floats = {
        key for key in needed if key in case.trace.tensors and case.trace.tensors[key].is_float
    }
    targets, child = case.query.targets, case.trace.tensors[edge.child]
    try:
        (arriving,) = case.replayer.backward(steps, floats, targets, [None] * len(targets), [child])
    except ReplayError:
        return True
    if arriving is None:
        return True
    scale = max(largest(result.numbers) for result in case.query.results if result is not None)
    return not is_finite(arriving.numbers) or largest(arriving.numbers) > _NEGLIGIBLE * scale
