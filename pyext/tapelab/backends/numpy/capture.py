"""Starting and stopping a recording on the numpy engine."""

import weakref
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

from tapelab.backends.backend import Backend, CellOptions
from tapelab.backends.blind_spots import OTHER_THREAD
from tapelab.backends.capture import CellCapture
from tapelab.backends.numpy.backlog import LONG, VERY_LONG, abridged, charge, record_of, records_of
from tapelab.backends.numpy.observer import NumpyObserver
from tapelab.backends.numpy.replayer import NumpyReplayer
from tapelab.engine.autodiff.call import Call
from tapelab.engine.autodiff.gradient_tape import GradientTape
from tapelab.engine.observing.observer import Observer
from tapelab.engine.op import Entry
from tapelab.engine.state import changed, thread
from tapelab.engine.tape import Tape
from tapelab.engine.variable import Variable
from tapelab.trace.facts import Assignment, GradientCall, values_in
from tapelab.trace.tracer import TapeState, Tracer


class _Follower(Tape):
    """It follows what a tape would, and keeps neither entries nor variables."""

    def __init__(self) -> None:
        super().__init__()
        self.variables = weakref.WeakValueDictionary()  # type: ignore[assignment]

    def record(self, entry: Entry) -> None:
        super().record(entry)
        self.entries.clear()


class _OtherThreads(Observer):
    """It observes every thread that does not record, to say that their work was missed."""

    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer

    def call_started(self, call: Call) -> None:
        self._tracer.unseen[OTHER_THREAD] = None


class NumpyCapture(CellCapture):
    observer: NumpyObserver

    def __init__(self, backend: Backend, tracer: Tracer, options: CellOptions) -> None:
        # We take over from the observer of plain cells, unless another recording already has.
        self._is_outermost = any(o in thread.all.observers for o in thread.state.observers)
        watchlist = backend.watchlist if self._is_outermost else None
        observer = NumpyObserver(backend, watchlist, tracer, options.top)
        self._follower, self._other_threads = _Follower(), _OtherThreads(tracer)
        self._before = thread.state.recorders, thread.state.accumulators
        tape = GradientTape(options.persistent) if options.named else None
        super().__init__(observer, tracer, options, tape)
        tracer.training.record_of = partial(record_of, tracer.event_log)

    def start(self) -> None:
        state = thread.state
        thread.all.observe(self._other_threads)
        others = [o for o in state.observers if o not in thread.all.observers]
        state.observers = (*others, self.observer)
        self._open_tape()

    def stop(self, error: BaseException | None) -> None:
        state, observer = thread.state, self.observer
        observer.collector.restore()
        self._close_tape()
        state.forget(observer)
        thread.all.forget(self._other_threads)
        observer.watchlist = None
        if self._is_outermost:
            state.observers += tuple(o for o in thread.all.observers if o not in state.observers)
        if isinstance(error, KeyboardInterrupt):  # it can strike before a `with` can clean up
            recorders, state.accumulators = self._before
            state.recorders, state.scopes = tuple(r for r in state.recorders if r in recorders), ()

    def record_backlog(self, needed: set[int] | None) -> bool:
        steps, event_log = self.tracer.event_log.steps, self.tracer.event_log
        event_log.current.uses_backlog = False
        for step in steps:
            charge(event_log, step)
        if needed is None or all(len(step.backlog) < LONG for step in steps):
            for step in steps:
                step.backlog_records = records_of(step.backlog)
            return False
        facts = event_log.facts()
        # Experiments run a training step again, and a later cell may ask a tape anything.
        is_training = any(isinstance(fact, Assignment) and not fact.first for fact in facts)
        is_asked = self.is_bare or any(isinstance(fact, GradientCall) for fact in facts)
        longest, rules = LONG if is_asked and not is_training else VERY_LONG, self.observer.rules
        needed = needed | {x.id for fact in facts for x in values_in(fact)}
        for step in reversed(steps):
            breaks = [fact.time for fact in step.facts]
            step.backlog_records = abridged(step.backlog, breaks, needed, rules, longest)
        return any(record.skipped for step in steps for record in step.backlog_records)

    def observing(self) -> AbstractContextManager[None]:
        self.observer.calls.clear()
        return changed(observers=(*thread.state.observers, self.observer))

    def replayer(self) -> NumpyReplayer:
        return NumpyReplayer(self.tracer.budget, self.observer.rules)

    def _start_following(self, state: TapeState) -> None:
        self._follower.on_automatic_watch = self._on_automatic_watch
        thread.state.push(self._follower)
        state.followed = self._follower.followed

    def _stop_following(self) -> None:
        self._follower.on_automatic_watch = None
        thread.state.remove(self._follower)

    def _follow(self, operand: Any) -> None:
        self._follower.watch(operand)

    def _on_automatic_watch(self, variable: Variable) -> None:
        if self.observer in thread.state.observers and thread.state.builder is None:
            self.observer.watched(self._unnamed, variable, True)
