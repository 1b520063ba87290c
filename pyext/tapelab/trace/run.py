"""One recorded run: start the tracer and the cell's tape, stop them, build the Trace."""

from collections.abc import Mapping, Sequence
from types import FrameType, TracebackType
from typing import Any

from tapelab.engine.autodiff.gradient_tape import GradientTape
from tapelab.engine.places import Place
from tapelab.engine.state import thread
from tapelab.engine.tensor import Operand, Tensor, new_id
from tapelab.engine.variable import READ
from tapelab.source import syntax
from tapelab.source.namespace import find_names
from tapelab.source.program import File, Program
from tapelab.trace.aside import answer, unseen
from tapelab.trace.facts import Escape, Fact, Failure, Query, Step, TapeEvent, Watch
from tapelab.trace.trace import Trace, trace_that_saw
from tapelab.trace.tracer import Tracer


class Run:
    """`named` says that the user's code can reach `self.tape`."""

    def __init__(
        self, *, persistent: bool = False, named: bool = False, top: FrameType | None = None
    ) -> None:
        self.tape = GradientTape(persistent)
        self._named = named
        self._before = thread.state.recorders, thread.state.accumulators
        self._raised_at: Place = ()
        self._raised: Failure | None = None
        self._tracer = Tracer(self.tape, named, top)

    def start(self) -> None:
        thread.state.observers += (self._tracer,)
        self.tape.__enter__()

    def stop(self, error: BaseException | None = None) -> None:
        state = thread.state
        self.tape.__exit__()
        state.forget(self._tracer)
        if error is not None:  # an interrupt can strike before a `with` can clean up
            recorders, state.accumulators = self._before
            state.recorders, state.scopes = tuple(r for r in state.recorders if r in recorders), ()
            self._raised_at, self._raised = _place_of(error.__traceback__), Failure.of(error)

    def trace(
        self,
        program: Program,
        main: File,
        namespace: Mapping[str, Any],
        *,
        target: Operand | None = None,
        sources: Sequence[Operand] | None = None,
    ) -> Trace:
        """The facts. For a bare cell they end with our own question about its target."""
        tracer, journal = self._tracer, self._tracer.journal
        tapes = [tape for one in journal.rounds for tape in one.tapes]
        if tracer.bare:
            self._ask_cell_tape(target, sources)
        elif not self._named:
            tapes = [tape for tape in tapes if not tape.of_the_cell]
        facts = journal.facts()
        bound = find_names(namespace, passing=syntax.loop_names(main))
        trace = Trace(
            facts,
            tracer.start,
            tracer.start,
            tapes,
            tracer.variables,
            program,
            bound,
            list(tracer.curves.values()),
            journal.full_since,
            journal.left_out(),
            journal.nbytes,
            self._raised_at,
            self._raised,
        )
        for earlier in tracer.earlier:
            _inherit(trace, earlier)
        for fact in facts:
            if isinstance(fact, TapeEvent) and fact.tape in tapes:
                trace_that_saw[fact.tape.id] = trace
        return trace

    def _ask_cell_tape(self, target: Operand | None, sources: Sequence[Operand] | None) -> None:
        """Walk the cell's tape backwards ourselves, which does not use it up."""
        tape, tracer = self.tape._tape, self._tracer
        facts, is_whole = tracer.journal.facts(), tracer.journal.full_since is None
        if target is None and is_whole:
            target = last_computed(facts)
        if tape is None or target is None:
            return
        query = Query(
            new_id(),
            (),
            tracer.tapes[self.tape._id],
            "gradient",
            [tracer.snapshot(target)],
            [tracer.snapshot(x) for x in sources or self._all_sources(facts)],
        )
        tracer.begin(query)
        # The tracer listens in, to learn what a user's rule does with its upstream gradient.
        with unseen():
            answer(query, tape.entries, tape.followed, tracer, keep_steps=is_whole)

    def _all_sources(self, facts: list[Fact]) -> list[Operand]:
        """What the tape watches, and trainable variables that only numpy was given."""
        variables = self._tracer.variables
        found: list[Operand] = [*self.tape.watched_variables()]
        for fact in facts:
            if isinstance(fact, Watch):
                found.append(fact.source)
            elif isinstance(fact, Escape) and fact.tensor._id in variables:
                found += [fact.tensor] * variables[fact.tensor._id].trainable
        return [source for _, source in sorted({x._id: x for x in found}.items())]


def last_computed(facts: Sequence[Fact]) -> Tensor | None:
    """The last float tensor that an operation made from others; failing that, an integer one."""
    steps = [f for f in reversed(facts) if isinstance(f, Step) and f.op is not READ and f.inputs]
    made = [step.outputs[-1] for step in steps]
    return next((y for kind in "fi" for y in made if y._value.dtype.kind == kind), None)


def _inherit(trace: Trace, earlier: Trace) -> None:
    """Put an earlier run's facts first: one of its tapes was asked in this run."""
    trace.facts = sorted({*earlier.facts, *trace.facts}, key=lambda fact: fact.time)
    trace.variables = earlier.variables | trace.variables
    trace.bound = earlier.bound | trace.bound
    trace.first = min(trace.first, earlier.first)
    trace.nbytes += earlier.nbytes
    if earlier.full_since is not None:
        trace.full_since, trace.left_out = earlier.full_since, earlier.left_out


def _place_of(traceback: TracebackType | None) -> Place:
    place: Place = ()
    while traceback is not None:
        place = ((traceback.tb_frame.f_code, traceback.tb_lasti), *place)
        traceback = traceback.tb_next
    return place
