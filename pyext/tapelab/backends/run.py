"""One recorded run: every engine is watched, and the one that the code used gives the Trace."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile
from threading import get_ident
from typing import Any

from tapelab.backends.backend import Backend, Capture, Captured, CellOptions
from tapelab.backends.calls import are_healthy, follow_calls
from tapelab.backends.either_tape import EitherTape
from tapelab.backends.import_hook import ImportHook
from tapelab.backends.registry import backends
from tapelab.backends.replay import StepReplayer
from tapelab.common.frames import CallStack
from tapelab.source import syntax
from tapelab.source.call_stacks import call_stack_of, filename_of, is_users
from tapelab.source.namespace import find_names
from tapelab.source.program import File, Program
from tapelab.trace.facts import (
    Escape,
    Fact,
    Failure,
    OpRecord,
    RefusedArgument,
    TapeEvent,
    TapeInfo,
    Values,
)
from tapelab.trace.faults import Faults
from tapelab.trace.trace import Trace
from tapelab.trace.tracer import Tracer
from tapelab.trace.unseen import Unseen
from tapelab.trace.values import Value


class Run:
    """`bind_tape` is given the cell's tape, if it is named, and again whenever that changes."""

    def __init__(
        self, options: CellOptions, bind_tape: Callable[[Any], None] | None = None
    ) -> None:
        self._options, self._bind_tape = options, bind_tape
        self._captures: dict[Backend, Capture] = {}
        self._earlier: dict[Captured, None] = {}  # the runs whose tapes this one used
        self._import_hook = ImportHook(self._attach)
        self._thread = get_ident()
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
        """The engine that the code asked for gradients, or else the one that computed most."""
        return max(self._captures, key=lambda backend: _activity(self._captures[backend]))

    @property
    def tape(self) -> Any:
        return self._captures[self.backend].tape

    def value_of(self, operand: object) -> Value | None:
        """None for anything but a tensor or a variable of the run's engine."""
        backend = backends.of_operand(operand)
        if backend is not self.backend or backend.numbers_of(operand) is None:
            return None
        return self._captures[backend].value_of(operand)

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
        """Call it unseen. A bare cell's facts end with our own question about its target.

        With `whole`, even a very long loop has a step for each op.
        """
        backend = self.backend
        capture = self._captures[backend]
        tracer, event_log = capture.tracer, capture.tracer.event_log
        earlier = [run for run in self._earlier if run.backend is backend]
        replayer: StepReplayer = capture.replayer(tracer.budget)
        for run in earlier:
            assert isinstance(run.replayer, StepReplayer)
            replayer.rules.update(run.replayer.rules)
        notices = self._unseen(capture)
        with faults.contained("the backward pass"):
            needed = None if whole else {x.id for x in (target, *(sources or ())) if x}
            inherited = _merged([], earlier)
            follow = partial(follow_calls, backend, capture, replayer, inherited, target, sources)
            is_abridged, more = capture.catch_up(needed), follow()
            if is_abridged and not are_healthy(event_log.facts()):
                capture.catch_up(None)  # the cause may lie in a round that was left out
                more = follow()
            notices += more
        for one in event_log.rounds:
            one.backlog = []
        for fault in tracer.faults:
            faults.add(fault)
        is_shown = capture.is_bare or self._options.named
        tapes = [t for one in event_log.rounds for t in one.tapes if is_shown or not t.of_the_cell]
        trace = Trace(
            facts=_merged(event_log.facts(), earlier),
            start=tracer.start,
            first=tracer.start,
            end=backend.clock(),
            tapes=tapes,
            variables=tracer.variables,
            program=program,
            bound=find_names(namespace, backends, passing=syntax.loop_names(main)),
            hints=tracer.hints,
            curves=list(tracer.curves.values()),
            full_since=event_log.full_since,
            unseen=[*event_log.unseen(), *notices],
            sampling=list(tracer.sampling),
            crossings=self._crossings(),
            nbytes=tracer.budget.fixed + tracer.budget.large,
            raised_at=self._raised_at,
            raised=self._raised,
            engine_name=_engine_name(namespace),
        )
        for run in earlier:
            trace = _with_inheritance(trace, run.trace)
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
                self._captures[backend] = backend.capture(tracer, self._options)
                self._captures[backend].start()
        if self._bind_tape is not None:
            tapes = {backend: capture.tape for backend, capture in self._captures.items()}
            self._bind_tape(EitherTape(tapes) if len(tapes) > 1 else self.tape)

    def _crossings(self) -> list[CallStack]:
        """Where one engine's code took the numbers out of the other's tensor, or refused it."""
        found = []
        for backend, capture in self._captures.items():
            others = tuple(room for b in self._captures if b is not backend for room in b.folders)
            for fact in capture.tracer.event_log.facts() if others else ():
                is_taken = isinstance(fact, Escape) and _is_called_from(fact.call_stack, others)
                is_refused = isinstance(fact, RefusedArgument) and fact.module.startswith(
                    "tapelab."
                )
                if is_taken or is_refused:
                    found.append(fact.call_stack)
        return found

    def _unseen(self, shown: Capture) -> list[Unseen]:
        unseen = [*backends.unseen, *shown.tracer.unseen]
        keras = getattr(sys.modules.get("keras"), "config", None)
        if keras is not None and keras.backend() != "tensorflow" and not any(_activity(shown)):
            unseen.append(
                Unseen(
                    "What Keras computed was not seen.",
                    f"Keras runs on {keras.backend()} here, and only TensorFlow is seen.",
                    "Set KERAS_BACKEND=tensorflow before Keras is imported.",
                )
            )
        return unseen + [
            Unseen(
                f"The code used both engines, and only the tensors of {self.backend.name} are "
                "shown.",
                f"No gradient passes between them and those of {backend.name}.",
                "Use one `tf` throughout.",
            )
            for backend, capture in self._captures.items()
            if capture is not shown and any(_activity(capture))
        ]


def _engine_name(namespace: Mapping[str, Any]) -> str:
    modules = [sys.modules[name] for name in ("tapelab.tf", "tensorflow") if name in sys.modules]
    names = [name for name, thing in list(namespace.items()) if any(thing is m for m in modules)]
    return min(names, key=lambda name: (name != "tf", name), default="")


def _is_called_from(call_stack: CallStack, folders: tuple[str, ...]) -> bool:
    """Whether code in these folders stands between the place and the user's nearest line."""
    files = [filename_of(frame) for frame in call_stack if not isinstance(frame, str)]
    return any(file.startswith(folders) for file in takewhile(lambda f: not is_users(f), files))


def _activity(capture: Capture) -> tuple[int, bool, int]:
    event_log, is_unseen = capture.tracer.event_log, bool(capture.tracer.unseen)
    facts = (fact for one in event_log.rounds for fact in one.facts)
    ops = sum(isinstance(fact, OpRecord) or getattr(fact, "first", False) for fact in facts)
    return event_log.queries, not capture.is_bare, ops + is_unseen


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
