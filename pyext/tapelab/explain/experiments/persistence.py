"""One run on both kinds of tape: two real tapes, fed the same steps and asked the same."""

import copy
import weakref
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from tapelab.engine.autodiff.gradient_tape import GradientTape
from tapelab.engine.backward import BackwardStep
from tapelab.engine.op import Attrs, Gradients, Op, Tensors
from tapelab.engine.tape import kept_arrays
from tapelab.engine.tensor import new_id
from tapelab.explain.case import Study
from tapelab.explain.tape_history import TapeHistory
from tapelab.trace.aside import without_side_effects
from tapelab.trace.facts import Fact, Failure, Query, Step, TapeEvent, TapeInfo, Watch

MOST_STEPS = 20_000
MOST_CALLS = 12
_MOST_POINTS = 40


@dataclass(frozen=True)
class Outcome:
    query: Query
    imagined: bool  # the code did not make this call
    results: Gradients
    error: Failure | None
    nbytes: int  # what the tape held afterwards


@dataclass
class Column:
    persistent: bool
    forward: list[int] = field(default_factory=lambda: [0])  # bytes held, step by step
    outcomes: list[Outcome] = field(default_factory=list)
    after_del: int = 0


@dataclass
class Comparison:
    tape: TapeInfo
    columns: list[Column]
    note: str = ""


def compare(study: Study, example: Query) -> Comparison:
    """`example` is the question to imagine, where the code asked fewer than two."""
    trace, tape = study.trace, example.tape
    history = TapeHistory(trace, tape, new_id())
    if example.method == "gradients":
        return Comparison(
            tape, [], "A graph has no tape to use up: a session can run it any number of times."
        )
    if not tape.seen_recording or trace.full_since is not None:
        return Comparison(
            tape,
            [],
            "This tape's operations were not all recorded, so they cannot be fed to another.",
        )
    if len(history.steps) > MOST_STEPS:
        return Comparison(
            tape, [], f"The comparison is left out for tapes of over {MOST_STEPS:,} operations."
        )
    calls = [query for query in trace.all(Query) if query.tape is tape and query.place]
    note = f"Only the first {MOST_CALLS} of {len(calls)} calls are shown." * (
        len(calls) > MOST_CALLS
    )
    calls = calls[:MOST_CALLS]
    if calls and calls[0].found_it_used_up:  # by a call in a cell that nobody watched
        calls.insert(0, replace(calls[0], place=()))
    facts = sorted([*_heard(study, history), *calls], key=lambda fact: fact.time)
    facts += [replace(example, place=()) for _ in range(2 - len(calls))]
    memory = _Memory([step for query in (*calls, example) for step in query.steps])
    return Comparison(tape, [_run(facts, persistent, memory) for persistent in (False, True)], note)


def _heard(study: Study, history: TapeHistory) -> Iterator[Fact]:
    """What a tape in this one's place would have heard."""
    for fact in study.trace.facts:
        if isinstance(fact, (Watch, TapeEvent)) and fact.tape is history.tape:
            yield fact
        elif isinstance(fact, Step) and history.moment(fact.time) in ("listening", "forgotten"):
            # A used-up tape hears nothing more, where a persistent one would have gone on.
            was_cut_short = not history.tape.persistent and fact.time > history.first_asked
            if history.tape in fact.recorded_by or was_cut_short:
                yield fact


def _run(facts: Sequence[Fact], persistent: bool, memory: "_Memory") -> Column:
    column, tape = Column(persistent), GradientTape(persistent)
    held: dict[int, int] = {}
    with tape:  # it starts the tape; from here on we feed it by hand
        pass
    for fact in facts:
        if isinstance(fact, Query):
            column.outcomes.append(_ask(tape, fact))
        elif tape._tape is None:
            continue
        elif isinstance(fact, Watch):
            tape._tape.watch(fact.source)
        elif isinstance(fact, TapeEvent) and fact.change == "reset":
            with tape:
                tape.reset()
            held = {}
            column.forward.append(0)
        elif isinstance(fact, Step):
            count = len(tape._tape.entries)
            tape._tape.record(memory.op_for(fact.op), fact.inputs, fact.outputs, fact.attrs)
            if len(tape._tape.entries) > count and not column.outcomes:
                new = {
                    id(a): a.nbytes
                    for a in kept_arrays(tape._tape.entries[-1])
                    if id(a) not in held
                }
                held |= new
                column.forward.append(column.forward[-1] + sum(new.values()))
    picked = np.linspace(0, len(column.forward) - 1, min(len(column.forward), _MOST_POINTS))
    column.forward = [column.forward[round(i)] for i in picked]
    survivor = weakref.ref(tape._tape) if tape._tape else lambda: None
    del tape
    column.after_del = getattr(survivor(), "nbytes", 0)
    return column


def _ask(tape: GradientTape, query: Query) -> Outcome:
    results, error = [], None
    sources = query.sources[0] if query.method == "batch_jacobian" else list(query.sources)
    targets = list(query.targets) if query.method == "gradient" else query.targets[0]
    try:
        answer = getattr(tape, query.method)(targets, sources, **query.options)
        results = answer if isinstance(answer, list) else [answer]
    except Exception as raised:
        error = Failure.of(raised)
    return Outcome(query, not query.place, results, error, tape._tape.nbytes if tape._tape else 0)


class _Memory:
    """Answers for a user's gradient function from the record, so as not to call it again."""

    def __init__(self, steps: list[BackwardStep]) -> None:
        self._known: dict[int, list[BackwardStep]] = {}
        for step in steps:
            if step.entry[0].carried and step.sent is not None:
                self._known.setdefault(step.entry[2][0]._id, []).append(step)

    def op_for(self, op: Op) -> Op:
        if not op.carried:
            return op

        def backward(
            upstream: Tensors,
            inputs: Tensors,
            outputs: Tensors,
            attrs: Attrs,
            wanted: Container[int],
        ) -> Gradients:
            known = self._known.setdefault(outputs[0]._id, [])
            for step in known:
                pairs = zip(step.upstream, upstream, strict=True)
                if all(np.array_equal(a._value, b._value, equal_nan=True) for a, b in pairs):
                    return step.sent or []
            with without_side_effects():
                sent = op.backward(upstream, inputs, outputs, attrs, wanted)
            known.append(BackwardStep((op, inputs, outputs, attrs), upstream, sent))
            return sent

        stand_in = copy.copy(op)
        stand_in.backward = backward  # type: ignore[method-assign,assignment]
        return stand_in
