"""Gradients that look fine, but have lost one of their paths."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tapelab.engine.backward import backward
from tapelab.engine.errors import OpError
from tapelab.engine.tensor import Tensor
from tapelab.explain.asking import entries_of, has_users_rule
from tapelab.explain.case import Case, Cause, Severity
from tapelab.explain.cuts import cut_kind, explain_cut, is_plain_read
from tapelab.explain.flow import Edge, is_op
from tapelab.explain.unwatched import why_unwatched
from tapelab.trace.facts import Assignment, Step
from tapelab.trace.numbers import largest

# A gradient would not have passed these in any case, so nothing before them is lost.
_FINAL = ("stop-gradient", "op-without-gradient")
_DELIBERATE = (*_FINAL, "stop-recording", "tape-reset")
_COPIES = ("Identity", "ReadVariableOp")
_NEGLIGIBLE = 1e-6


def lost_paths(case: Case, sources: list[Tensor]) -> Iterator[tuple[Tensor, Cause]]:
    """For sources that did get a gradient, each cut that some of it could not cross."""
    flow = case.flow
    needed = flow.ancestors((t._id for t in case.query.targets), lambda e: _could_pass(case, e))
    live = flow.descendants((s._id for s in sources), lambda e: case.is_open(e) or is_plain_read(e))
    closed = [
        edge
        for key in sorted(needed)
        for edge in flow.into[key]
        if edge.parent in live and not case.is_open(edge) and _is_a_loss(case, edge)
    ]
    # A mistake in a loop is looked at once.
    by_place = {(case.trace.program.stack(e.place), e.way, e.index): e for e in reversed(closed)}
    for edge in reversed(by_place.values()):
        behind = flow.ancestors([edge.parent], lambda e: case.is_open(e) or is_plain_read(e))
        for source in (source for source in sources if source._id in behind):
            cause = _explain(case, source, edge, needed)
            if cause is not None:
                yield source, cause


def _could_pass(case: Case, edge: Edge) -> bool:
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
    return child is not None and child._value.dtype.kind == "f"  # a mask is not a path


def _explain(case: Case, source: Tensor, edge: Edge, needed: set[int]) -> Cause | None:
    kind = cut_kind(case, edge)
    if kind is None:
        return why_unwatched(case, source, edge.fact.time)
    if isinstance(edge.fact, Assignment) and edge.fact.variable == source._id:
        return None
    if kind not in _FINAL and not _would_matter(case, edge, needed):
        return None
    onwards = case.flow.descendants([edge.child], lambda e: e.child in needed)
    path = [edge, *(e for key in onwards for e in case.flow.into[key] if e.parent in onwards)]
    severity = _severity(case, edge, kind, path)
    return replace(explain_cut(case, edge, kind), severity=severity, path=path)


def _would_matter(case: Case, edge: Edge, needed: set[int]) -> bool:
    """False if the target is flat in what crossed the cut, like a softmax in its shift."""
    steps = [s for s in case.trace.all(Step) if any(y._id in needed for y in s.outputs)]
    entries = entries_of([step for step in steps if step.op.recorded])
    is_weighted = case.query.options.get("output_gradients") is not None
    if has_users_rule(entries) or is_weighted or "jacobian" in case.query.method:
        return True
    floats = {
        key
        for key in needed
        if key in case.trace.tensors and case.trace.tensors[key].dtype.is_floating
    }
    targets, child = case.query.targets, case.trace.tensors[edge.child]
    try:
        (arriving,) = backward(entries, floats, targets, [None] * len(targets), [child])
    except OpError:
        return True
    if arriving is None:
        return True
    scale = max(largest(result._value) for result in case.query.results if result is not None)
    return not np.all(np.abs(arriving._value) <= _NEGLIGIBLE * scale)


def _severity(case: Case, edge: Edge, kind: str, path: list[Edge]) -> Severity:
    """A note wherever the facts suggest that the cut was meant."""
    if kind in _DELIBERATE:
        return "note"
    if isinstance(edge.fact, Assignment):  # a running average is kept in such a variable
        return "problem" if case.trace.variables[edge.fact.variable].trainable else "note"
    if case.history.moment(edge.fact.time) != "before":
        return "problem"
    early = [e for e in path if case.history.moment(e.fact.time) == "before"]
    steps = [e.step for e in early if is_op(e) and e.step is not None]
    from_another_tape = any(e.way == "gradient" for e in early) or any(
        not tape.of_the_cell for step in steps for tape in step.recorded_by
    )
    only_a_copy = bool(steps) and all(step.op.name in _COPIES for step in steps)
    changed_since = any(
        edge.fact.time < assignment.time < case.history.opened and not assignment.first
        for source in case.query.sources
        for assignment in case.trace.assignments.get(source._id, [])
    )
    unknown = edge.way == "earlier"  # an earlier cell may well have made the data from it
    return "note" if from_another_tape or only_a_copy or changed_since or unknown else "problem"
