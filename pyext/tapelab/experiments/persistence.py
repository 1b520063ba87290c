"""One run on both kinds of tape: two real tapes, fed the same ops and asked the same."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from tapelab.analysis.tape_history import TapeHistory
from tapelab.analysis.trace_index import TraceIndex
from tapelab.trace.facts import Fact, Failure, GradientCall, OpRecord, TapeEvent, TapeInfo, Watch
from tapelab.trace.replayer import ReplayError, Replica
from tapelab.trace.values import CannotReplay, Gradients

MOST_STEPS = 20_000
MOST_CALLS = 12
_MOST_POINTS = 40


@dataclass(frozen=True)
class Outcome:
    call: GradientCall
    imagined: bool  # the code did not make this call
    results: Gradients
    error: Failure | None
    nbytes: int  # what the tape held afterwards


@dataclass
class Column:
    persistent: bool
    forward: list[int] = field(default_factory=lambda: [0])  # bytes held, op by op
    outcomes: list[Outcome] = field(default_factory=list)
    after_del: int = 0


@dataclass
class Comparison:
    tape: TapeInfo
    columns: list[Column]
    note: str = ""


def compare(index: TraceIndex, example: GradientCall) -> Comparison:
    """`example` is the question to imagine, where the code asked fewer than two."""
    trace, tape = index.trace, example.tape
    history = TapeHistory(trace, tape, trace.end)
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
    if history.length > MOST_STEPS:
        return Comparison(
            tape, [], f"The comparison is left out for tapes of over {MOST_STEPS:,} operations."
        )
    calls = [call for call in trace.all(GradientCall) if call.tape is tape and call.by_code]
    note = f"Only the first {MOST_CALLS} of {len(calls)} calls are shown." * (
        len(calls) > MOST_CALLS
    )
    calls = calls[:MOST_CALLS]
    if calls and calls[0].found_it_used_up:  # by a call in a cell that nobody watched
        calls.insert(0, replace(calls[0], call_stack=(), asker="inspector"))
    facts = sorted([*_heard(index, history), *calls], key=lambda fact: fact.time)
    facts += [replace(example, call_stack=(), asker="inspector") for _ in range(2 - len(calls))]
    try:
        ordinary, persistent = index.replayer.replicas()
        columns = [_run(facts, ordinary, False), _run(facts, persistent, True)]
    except CannotReplay as reason:
        return Comparison(tape, [], f"The comparison is left out. {reason}")
    return Comparison(tape, columns, note)


def _heard(index: TraceIndex, history: TapeHistory) -> Iterator[Fact]:
    """What a tape in this one's place would have recorded."""
    for fact in index.trace.facts:
        if isinstance(fact, (Watch, TapeEvent)) and fact.tape is history.tape:
            yield fact
        elif isinstance(fact, OpRecord) and history.phase(fact.time) in ("recording", "discarded"):
            # A used-up tape records nothing more, where a persistent one would have gone on.
            was_cut_short = not history.tape.persistent and fact.time > history.first_asked
            if history.tape in fact.recorded_by or was_cut_short:
                yield fact


def _run(facts: Sequence[Fact], tape: Replica, persistent: bool) -> Column:
    column = Column(persistent)
    for fact in facts:
        if isinstance(fact, OpRecord):
            held = tape.record(fact)
            if not column.outcomes:
                column.forward += held
        elif isinstance(fact, GradientCall):
            column.outcomes.append(_ask(tape, fact))
        elif isinstance(fact, Watch):
            tape.watch(fact.source)
        elif isinstance(fact, TapeEvent) and fact.change == "reset":
            tape.reset()
            column.forward.append(tape.nbytes)
    picked = np.linspace(0, len(column.forward) - 1, min(len(column.forward), _MOST_POINTS))
    column.forward = [column.forward[round(i)] for i in picked]
    column.after_del = tape.delete()
    return column


def _ask(tape: Replica, call: GradientCall) -> Outcome:
    try:
        return Outcome(call, not call.by_code, tape.ask(call), None, tape.nbytes)
    except ReplayError as error:
        return Outcome(call, not call.by_code, [], error.failure, tape.nbytes)
