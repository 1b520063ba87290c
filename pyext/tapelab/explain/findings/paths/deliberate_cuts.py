"""Whether a cut on one of several paths looks like a mistake, or as if it was meant."""

from tapelab.explain.case import Case
from tapelab.explain.dataflow.flow import Edge, is_op
from tapelab.explain.findings.cause import Severity
from tapelab.explain.findings.paths.cut_path import is_plain_read
from tapelab.source import syntax
from tapelab.trace.facts import Query, Step
from tapelab.vocabulary import Trait

_DELIBERATE = ("stop-gradient", "op-without-gradient", "stop-recording")
_SUMS = {Trait.ADDS, Trait.SUBTRACTS}


def severity(case: Case, edge: Edge, kind: str, path: list[Edge]) -> Severity:
    """`path` is the cut edge and all that leads on from it to the target."""
    if kind in _DELIBERATE:
        is_meant = True
    elif kind == "tape-reset":
        is_meant = _is_a_fresh_start(case)
    elif assignment := case.study.assignment(edge):  # a running average is kept in such a variable
        is_meant = not case.trace.variables[assignment.variable].trainable
    elif edge.way == "gradient":
        is_meant = _is_a_step_from_its_source(case, edge) or _is_a_statistic(case, edge)
    else:
        is_early = case.history.moment(edge.fact.time) == "before"
        is_meant = _is_a_reference(case, path) or (is_early and _is_carried_over(case, edge, path))
    return "note" if is_meant else "problem"


def rejoining(case: Case, path: list[Edge]) -> Step | None:
    """The first recorded step that takes what crossed the cut."""
    steps = [edge.step for edge in path[1:] if edge.step and case.history.holds(edge.step)]
    return min(steps, key=lambda step: step.time, default=None)


def _is_a_fresh_start(case: Case) -> bool:
    """A reset after a warm-up, or after each stretch has had its gradient, is meant."""
    reset = case.history.reset
    site = case.study.site(reset.place) if reset else None
    asked = [query for query in case.trace.all(Query) if query.tape is case.query.tape]
    if reset is None or any(case.history.opened < query.time < reset.time for query in asked):
        return True
    return site is None or syntax.enclosing_loop(site) is None


def _is_a_reference(case: Case, path: list[Edge]) -> bool:
    """Whether the model is compared with it, as with a TD target or an old policy."""
    step = rejoining(case, path)
    if step is None:
        return False
    behind = case.flow.ancestors([path[0].parent], is_op)
    if any(x.id in behind for x in step.inputs):
        return False  # x - f(x) is no comparison, but a normalisation that lost a term
    if Trait.MEASURES_ERROR in step.op:
        return True
    users = [edge.step for edge in case.flow.out_of[step.outputs[0].id] if edge.step]
    return Trait.SUBTRACTS in step.op and any(map(_bends, users))


def _bends(step: Step) -> bool:
    is_a_square = Trait.MULTIPLIES in step.op and step.inputs[0].id == step.inputs[1].id
    return is_a_square or Trait.LINEAR not in step.op


def _is_a_step_from_its_source(case: Case, edge: Edge) -> bool:
    """Whether a gradient is added to its own source, as in descent or an adversarial example."""
    query = case.trace.answered_by[edge.child]
    sources = case.flow.descendants((s.id for s in query.sources), is_plain_read)
    moved = [case.trace.made_by.get(key) for key in case.flow.descendants([edge.child], is_op)]
    sums = [step for step in moved if step is not None and step.op.traits & _SUMS]
    return any(x.id in sources for step in sums for x in step.inputs)


def _is_a_statistic(case: Case, edge: Edge) -> bool:
    """Whether it comes from a loop that was over before this one began, as Fisher weights do."""
    stack_of, queries = case.trace.program.stack, case.trace.all(Query)
    theirs, ours = (
        [q for q in queries if stack_of(q.place) is stack_of(place)]
        for place in (edge.place, case.query.place)
    )
    return len(theirs) > 1 and bool(ours) and theirs[-1].time < ours[0].time


def _is_carried_over(case: Case, edge: Edge, path: list[Edge]) -> bool:
    """Whether what was computed before the tape belongs to an earlier time."""
    early = [e for e in path if case.history.moment(e.fact.time) == "before"]
    steps = [e.step for e in early if is_op(e) and e.step is not None]
    from_another_tape = any(e.way == "gradient" for e in early) or any(
        not tape.of_the_cell for step in steps for tape in step.recorded_by
    )
    only_a_copy = bool(steps) and all(Trait.COPIES in step.op for step in steps)
    changed_since = any(
        edge.fact.time < assignment.time < case.history.opened and not assignment.first
        for source in case.query.sources
        for assignment in case.trace.assignments.get(source.id, [])
    )
    # A plain cell may well have made the data from it. Under %%tape it was the model's work.
    site = case.study.site(edge.place)
    unknown = edge.way == "earlier" and not (site and site.file.ran_on_a_tape)
    return from_another_tape or only_a_copy or changed_since or unknown
