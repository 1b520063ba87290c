"""After a run: the backward steps of its gradient calls, and a bare cell's own call."""

import math

from tapelab.backends.backend import Backend, Capture
from tapelab.backends.completion import complete
from tapelab.backends.replay import StepReplayer
from tapelab.source.places import is_in_keras_step
from tapelab.trace.budget import Worth
from tapelab.trace.facts import Escape, Fact, Query, Values
from tapelab.trace.numbers import TINY, is_finite, largest
from tapelab.trace.trace import last_computed
from tapelab.trace.tracer import Tracer
from tapelab.trace.values import CannotReplay, NotKept, Value

_HUGE = 1e9
_NO_GRADIENT = (
    "The gradient is not shown: it needs more of the cell's values than the recording's budget "
    "has room for. A `tf.GradientTape` of your own has no such limit."
)


def follow_calls(
    backend: Backend,
    capture: Capture,
    replayer: StepReplayer,
    inherited: list[Fact],
    target: Value | None,
    sources: Values | None,
) -> list[str]:
    """Returns a sentence for each thing that could not be done. It may be called again."""
    journal = capture.tracer.journal
    for query in [f for f in journal.facts() if isinstance(f, Query) and not f.by_code]:
        journal.withdraw(query)
    own = journal.facts()
    replayer.know(facts := inherited + own)
    asked = [f for f in own if isinstance(f, Query) and f.time < (journal.full_since or math.inf)]
    notices = complete(replayer, facts, asked)
    if capture.is_bare:
        notices += _ask_cell_tape(backend, capture, replayer, target, sources)
    return notices


def are_healthy(facts: list[Fact]) -> bool:
    """Whether every call gave every source a gradient that nobody would wonder at."""
    queries = [fact for fact in facts if isinstance(fact, Query)]
    return all(query.error is None for query in queries) and all(
        g is not None and is_finite(g.numbers) and TINY <= largest(g.numbers) <= _HUGE
        for query in queries
        for g in query.results
    )


def _ask_cell_tape(
    backend: Backend,
    capture: Capture,
    replayer: StepReplayer,
    target: Value | None,
    sources: Values | None,
) -> list[str]:
    """Replay the cell's tape, which does not use it up. Returns why not, if it could not."""
    tracer, tape = capture.tracer, capture.tracer.cell_tape
    facts, is_whole = tracer.journal.facts(), tracer.journal.full_since is None
    if target is None and is_whole:
        target = last_computed([fact for fact in facts if not is_in_keras_step(fact.place)])
    if tape.info is None or target is None or tracer.faults:
        return []
    if not tape.is_wanted:
        return [_NO_GRADIENT]
    query = Query(
        backend.clock(), (), tape.info, "gradient", [target], sources or _all_sources(tracer, facts)
    )
    tracer.budget.rate([target, *query.sources], Worth.NEEDED)
    # The tracer listens in, to learn what a user's rule does with its upstream gradient.
    silent, replayer.listening = replayer.listening, capture.listening
    tracer.asking[:] = [query]
    try:
        replayer.answer(query, tape.steps(facts), tape.followed, keep_steps=is_whole)
    except CannotReplay as reason:
        return [
            _NO_GRADIENT if isinstance(reason, NotKept) else f"The gradient is not shown. {reason}"
        ]
    finally:
        replayer.listening = silent
    tracer.budget.rate(query.results, Worth.ANSWER)
    tracer.journal.add_query(query)
    return []


def _all_sources(tracer: Tracer, facts: list[Fact]) -> list[Value]:
    """What the tape watches, and trainable variables that only numpy was given."""
    escaped = [fact.tensor for fact in facts if isinstance(fact, Escape)]
    variables = tracer.variables
    found = {x.id: x for x in escaped if x.id in variables and variables[x.id].trainable}
    return [source for _, source in sorted((found | tracer.cell_tape.sources).items())]
