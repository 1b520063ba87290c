"""One recorded run: every engine is watched, and the one that the code used gives the Trace."""

import sys
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from threading import get_ident
from typing import Any

from tapelab.backends import blind_spots, two_engines
from tapelab.backends.backend import Backend, Captured, CellOptions
from tapelab.backends.capture import CellCapture
from tapelab.backends.either_tape import EitherTape
from tapelab.backends.import_hook import ImportHook
from tapelab.backends.registry import backends
from tapelab.backends.replaying.calls import follow_calls
from tapelab.common.frames import CallStack
from tapelab.source import syntax
from tapelab.source.call_stacks import call_stack_of
from tapelab.source.namespace import find_names
from tapelab.source.program import File, Program
from tapelab.trace.facts import (
    Fact,
    Failure,
    TapeEvent,
    TapeInfo,
    Values,
    VariableInfo,
)
from tapelab.trace.faults import Faults
from tapelab.trace.trace import Trace
from tapelab.trace.tracer import Tracer
from tapelab.trace.training.history import History
from tapelab.trace.unseen import Unseen
from tapelab.trace.values import Value


class Run:
    """`bind_tape` is given the cell's tape, if it is named, and again whenever that changes."""

    def __init__(
        self, options: CellOptions, bind_tape: Callable[[Any], None] | None = None
    ) -> None:
        self._options, self._bind_tape = options, bind_tape
        self._captures: dict[Backend, CellCapture] = {}
        self._earlier: dict[Captured, None] = {}  # the runs whose tapes this one used
        own = weakref.proxy(self)  # a cycle would keep the recording until Python next collects
        self._import_hook = ImportHook(lambda: own._attach())
        self._thread, self._processes = get_ident(), blind_spots.OtherProcesses()
        self._raised_at: CallStack = ()
        self._raised: Failure | None = None

    def start(self, watched: Sequence[Any] = ()) -> None:
        self._attach()
        self._import_hook.install()
        for backend, capture in self._captures.items():
            capture.watch([x for x in watched if backends.of(x) is backend])

    def stop(self, error: BaseException | None = None) -> None:
        self._import_hook.remove()
        for capture in reversed(self._captures.values()):
            capture.stop(error)
        if error is not None:
            self._raised_at, self._raised = call_stack_of(error.__traceback__), Failure.of(error)

    @property
    def backend(self) -> Backend:
        return two_engines.shown_backend(self._captures)

    @property
    def tape(self) -> Any:
        return self._captures[self.backend].tape

    @property
    def histories(self) -> list[History]:
        """Of the loops so far, on any engine."""
        return [h for one in self._captures.values() for h in one.tracer.training.histories]

    @property
    def variables(self) -> dict[int, VariableInfo]:
        return {k: v for one in self._captures.values() for k, v in one.tracer.variables.items()}

    def value_of(self, operand: object) -> Value | None:
        """None for anything but a tensor or a variable of the run's engine."""
        backend = backends.of_operand(operand)
        if backend is not self.backend or backend.numbers_of(operand) is None:
            return None
        return self._captures[backend].observer.value_of(operand)

    def finish(
        self,
        program: Program,
        main: File,
        namespace: Mapping[str, Any],
        faults: Faults,
        *,
        target: Value | None = None,
        sources: Values | None = None,
        whole: bool = False,
    ) -> Captured:
        """Call it unobserved. A bare cell's facts end with our own question about its target.

        With `whole`, even a very long loop has a record for each op.
        """
        backend = self.backend
        capture = self._captures[backend]
        tracer, event_log = capture.tracer, capture.tracer.event_log
        earlier = [run for run in self._earlier if run.backend is backend]
        replayer = capture.replayer()
        for run in earlier:
            replayer.rules.update(run.replayer.rules)
        unseen = [*self._unseen(backend)]
        with faults.contained("the backward pass"):
            inherited = _merged([], earlier)
            unseen += follow_calls(capture, replayer, inherited, target, sources, whole)
        for step in event_log.steps:
            step.backlog = []
        for other in self._captures.values():  # a fault may be why its engine seems unused
            for fault in other.tracer.faults:
                faults.add(fault)
        is_shown = capture.is_bare or self._options.named
        tapes = [t for step in event_log.steps for t in step.tapes if is_shown or not t.of_the_cell]
        trace = Trace(
            facts=_merged(event_log.facts(), earlier),
            start=tracer.start,
            first=tracer.start,
            end=backend.clock(),
            tapes=tapes,
            variables=tracer.variables,
            program=program,
            bound=find_names(namespace, backends, passing=syntax.loop_names(main)),
            hints=tracer.event_log.hints(),
            histories=tracer.training.finish(),
            full_since=event_log.full_since,
            unseen=[*event_log.unseen(), *unseen],
            sampling=dict(tracer.sampling),
            crossings=[*two_engines.crossings(self._captures)],
            nbytes=tracer.budget.used + tracer.training.nbytes,
            raised_at=self._raised_at,
            raised=self._raised,
            engine_name=_engine_name(namespace),
        )
        for run in earlier:
            trace = _with_inheritance(trace, run.trace)
        unseen = [*trace.unseen, *blind_spots.work_before(trace)]
        trace = replace(trace, unseen=list(dict.fromkeys(unseen)))
        captured = Captured(trace, replayer, backend)
        for event in trace.all(TapeEvent):
            if event.time > trace.start and event.tape in tapes:
                backend.run_that_saw[event.tape.id] = captured
        return captured

    def _attach(self) -> None:
        if get_ident() != self._thread:
            return
        for backend in backends.loaded():
            if backend not in self._captures:
                tracer = Tracer(backend.clock, partial(_seen_earlier, backend, self._earlier))
                tracer.training.requests = self._options.requests
                self._captures[backend] = backend.capture(tracer, self._options)
                self._captures[backend].start()
        if self._bind_tape is not None:
            tapes = {backend: capture.tape for backend, capture in self._captures.items()}
            self._bind_tape(EitherTape(tapes) if len(tapes) > 1 else self.tape)

    def _unseen(self, shown: Backend) -> Iterator[Unseen]:
        tracer = self._captures[shown].tracer
        yield from (*backends.unseen, *self._captures[shown].missing_hooks, *tracer.unseen)
        if any(backend not in self._captures for backend in backends.loaded()):
            yield blind_spots.OTHER_THREAD  # it imported TensorFlow
        yield from blind_spots.work_elsewhere(self._processes)
        yield from two_engines.unshown_work(self._captures, shown)


def _engine_name(namespace: Mapping[str, Any]) -> str:
    modules = [sys.modules[name] for name in ("tapelab.tf", "tensorflow") if name in sys.modules]
    names = [name for name, thing in list(namespace.items()) if any(thing is m for m in modules)]
    return min(names, key=lambda name: (name != "tf", name), default="")


def _seen_earlier(backend: Backend, used: dict[Captured, None], tape: int) -> TapeInfo | None:
    run = backend.run_that_saw.get(tape)
    if run is None:
        return None
    used[run] = None
    return next(known for known in reversed(run.trace.tapes) if known.id == tape)


def _merged(facts: list[Fact], earlier: Sequence[Captured]) -> list[Fact]:
    """An earlier run's facts come first, if one of its tapes was used in this run."""
    inherited = {fact for run in earlier for fact in run.trace.facts}
    return sorted(inherited, key=lambda fact: fact.time) + facts


def _with_inheritance(trace: Trace, earlier: Trace) -> Trace:
    if earlier.full_since is not None:
        trace = replace(
            trace, full_since=earlier.full_since, unseen=[*earlier.unseen, *trace.unseen]
        )
    return replace(
        trace,
        variables={**earlier.variables, **trace.variables},
        bound={**earlier.bound, **trace.bound},
        first=min(trace.first, earlier.first),
        nbytes=trace.nbytes + earlier.nbytes,
    )
