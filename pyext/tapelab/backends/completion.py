"""The backward steps of calls that were not heard: TensorFlow's, and those late in a loop.

They are taken again with the engine's rules, and shown only if they end in the tape's answer.
"""

from collections.abc import Sequence
from dataclasses import replace

from tapelab.backends.replay import StepReplayer
from tapelab.trace.facts import Fact, Query, Step, TapeEvent, Watch
from tapelab.trace.numbers import are_close, is_zero
from tapelab.trace.values import CannotReplay, Value

_MOST_CALLS = 40  # as many as are examined for findings
_UNFOLLOWED = (
    "A backward pass could not be followed op by op, so only the tape's own answer is shown for it."
)


def complete(replayer: StepReplayer, facts: Sequence[Fact], queries: Sequence[Query]) -> list[str]:
    calls = [q for q in queries if q.error is None and q.tape.seen_recording and not q.is_heard]
    notices: dict[str, None] = {}
    for query in calls[: _MOST_CALLS - 1] + calls[_MOST_CALLS - 1 :][-1:]:
        steps, followed = _on_the_tape(facts, query)
        if "jacobian" in query.method:
            _unmask_zeros(query, _reached(steps, query))
        elif not _follow(replayer, query, steps, followed):
            notices[_UNFOLLOWED] = None
    return list(notices)


def _follow(replayer: StepReplayer, query: Query, steps: list[Step], followed: set[int]) -> bool:
    # So far it has the turns of the rules that we heard, which must not be called again.
    again, heard, query.steps = replace(query, steps=[]), query.steps, []
    try:
        with replayer.answering_from(heard):
            replayer.answer(again, steps, followed)
    except CannotReplay:
        return False
    if again.error is not None or not all(map(_is_the_same, again.results, query.results)):
        return False
    _unmask_zeros(query, [result is not None for result in again.results])
    by_output = {turn.outputs[0]: turn for turn in heard}
    query.steps = [by_output.get(turn.outputs[0], turn) for turn in again.steps]
    return True


def _on_the_tape(facts: Sequence[Fact], query: Query) -> tuple[list[Step], set[int]]:
    steps: list[Step] = []
    followed: set[int] = set()
    for fact in facts:
        if fact.time > query.time:
            break
        if isinstance(fact, Step) and query.tape in fact.recorded_by:
            steps.append(fact)
            followed.update(y.id for y in fact.outputs if y.is_float)
        elif isinstance(fact, Watch) and fact.tape is query.tape and fact.source.is_float:
            followed.add(fact.source.id)
        elif isinstance(fact, TapeEvent) and fact.tape is query.tape and fact.change == "reset":
            steps, followed = [], set()
    return steps, followed


def _reached(steps: Sequence[Step], query: Query) -> list[bool]:
    reached = {target.id for target in query.targets}
    for step in reversed(steps):
        if any(y.id in reached for y in step.outputs):
            reached.update(x.id for i, x in enumerate(step.inputs) if step.op.has_rule(i))
    return [source.id in reached for source in query.sources]


def _unmask_zeros(query: Query, is_connected: Sequence[bool]) -> None:
    """A recording holds None where the caller was given zeros in its place."""
    if query.options.unconnected == "zero" or query.method == "batch_jacobian":
        pairs = zip(query.results, is_connected, strict=True)
        query.results = [
            g if connected or g is None or not is_zero(g.numbers) else None
            for g, connected in pairs
        ]


def _is_the_same(ours: Value | None, theirs: Value | None) -> bool:
    if ours is None or theirs is None:
        return all(g is None or is_zero(g.numbers) for g in (ours, theirs))
    return are_close(ours.numbers, theirs.numbers)
