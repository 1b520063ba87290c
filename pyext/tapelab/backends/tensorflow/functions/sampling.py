"""Which steps of a compiled training loop are examined, and what is said of the rest."""

import contextlib
import math
from dataclasses import dataclass, field

from tapelab.backends.observer import BaseObserver
from tapelab.backends.tensorflow import private
from tapelab.backends.tensorflow.functions.examine import examine
from tapelab.backends.tensorflow.functions.executor import GraphExecutor
from tapelab.backends.tensorflow.functions.snapshot import Snapshot, are_finite
from tapelab.backends.tensorflow.thread_state import thread
from tapelab.backends.tensorflow.training.figures import FigureReader, Outcome
from tapelab.backends.tensorflow.training.fits import arrays_of, data_in
from tapelab.trace.event_log import EventLog, TrainingStep
from tapelab.trace.facts import GradientCall
from tapelab.trace.training.history import History, StepFigures
from tapelab.trace.training.loops import Training, measured
from tapelab.trace.unseen import Unseen


@dataclass(eq=False)
class _Step:
    snapshot: Snapshot
    points: dict[History, StepFigures] = field(default_factory=dict)
    lead_ups: dict[EventLog, TrainingStep] = field(default_factory=dict)


@dataclass(eq=False)
class _Line:
    """One of the step's lines that ask for gradients, in one recording."""

    training: Training
    reader: FigureReader
    calls: int  # in each step


class CompiledLoop:
    """The calls of a training step from one line.

    Examined are the first, the last, each spike and the first that is not finite, the last two
    with the step before, and any that the user asked for. If that one or the last has a short
    batch, so is the last with a full batch.
    """

    def __init__(self, name: str) -> None:
        self._name, self._count, self._examined = name, 0, list[int]()
        self._lines: dict[History, _Line] = {}
        self._waiting: list[_Step] = []  # to be examined if the loop ends here
        self._full_batch = 0
        self._has_bad_result = False  # a step whose results are not finite has been examined
        self._has_failed = False
        self._has_update = True  # False while mixed precision has skipped all that was examined
        self._is_done = False  # later steps cannot be examined, or have nothing to tell

    def add(self, snapshot: Snapshot) -> None:
        step, snapshot.step, self._count = _Step(snapshot), self._count, self._count + 1
        self._full_batch = max(self._full_batch, snapshot.batch_size)
        if not snapshot.step:  # which also shows where to read the figures of the others
            self._examine([step])
        stands_out = bool(snapshot.step) and self._measure(step)
        snapshot.after = {}
        if self._lines:
            tracers, at = thread.tracers, snapshot.call_stack
            step.lead_ups = {tracer.event_log: tracer.compiled_step_ran(at) for tracer in tracers}
        if not self._has_update and any(point.update_norm for point in step.points.values()):
            self._waiting, stands_out = [], True
        if not self._has_bad_result and not are_finite(snapshot.outputs or ()):
            stands_out = self._has_bad_result = True
        if snapshot.step and not self._is_done:
            if stands_out:
                self._examine([*self._waiting[-1:], step])
            else:
                self._wait_with(step)
                if self._is_requested(step):
                    self._examine(self._waiting)
        # Once the weights are not finite, every later step is the same.
        self._is_done |= any(not point.has_finite_update for point in step.points.values())

    def add_failed(self, snapshot: Snapshot) -> None:
        """The real call raised. Only the first that does is examined, with the step before it."""
        snapshot.step, self._count = self._count, self._count + 1
        if not (self._is_done or self._has_failed):
            self._has_failed = True
            self._examine([*self._waiting[-1:], _Step(snapshot)])

    def finish(self, is_interrupted: bool) -> None:
        if not is_interrupted:
            self._examine(self._waiting)
        elif self._waiting:
            what = f"The last step of {self._name} was not examined."
            thread.report_unseen(Unseen(what, "The code was interrupted.", "Run fewer steps."))
        if 0 < len(self._examined) < self._count:
            *others, last = [f"{step + 1:,}" for step in self._examined]
            which = f"steps {', '.join(others)} and {last} were" if others else f"step {last} was"
            sentence = f"{self._name} ran {self._count:,} times, and {which} examined."
            thread.report_sampling(sentence, self._lines)

    def _is_requested(self, step: _Step) -> bool:
        lines = self._lines.items()
        return any(line.training.is_requested(step.points[h], line.calls) for h, line in lines)

    def _wait_with(self, step: _Step) -> None:
        if step.snapshot.batch_size < self._full_batch:
            full = [s for s in self._waiting if s.snapshot.batch_size == self._full_batch]
            self._waiting = [*full, step]
        else:
            self._waiting = [step]
        if not step.snapshot.pin():
            self._waiting, self._is_done = [], True
            thread.report_unseen(_no_room_for_later_steps(self._name))

    def _measure(self, step: _Step) -> bool:
        """Give each History its point. True if one of them wants the step kept in full."""
        snapshot, stands_out = step.snapshot, False
        for history, line in self._lines.items():
            point = line.training.new_point(history, (snapshot.step + 1) * line.calls - 1)
            step.points[history] = line.reader.read(point, snapshot)
            stands_out |= history.add(point)
            if history.batch_sample.wants(snapshot.step):
                history.batch_sample.add(snapshot.step, arrays_of(snapshot.whole_batch))
        return stands_out

    def _examine(self, steps: list[_Step]) -> None:
        self._waiting = []
        for observer in thread.observers:
            observer.has_own_tape()
        for step in steps:
            step.snapshot.pin()
            for event_log, lead_up in step.lead_ups.items():
                event_log.bring_back(lead_up)
            if not self._reexecute(step):
                self._is_done = True
                break
            self._examined.append(step.snapshot.step)

    def _reexecute(self, step: _Step) -> bool:
        snapshot, executor = step.snapshot, GraphExecutor(step.snapshot)
        with contextlib.ExitStack() as stack:
            examined = {
                observer: stack.enter_context(observer.tracer.training.examining(snapshot.step))
                for observer in thread.observers
                if observer.tracer
            }
            outputs = examine(snapshot, snapshot.graph.inputs, executor)
        outcome = Outcome(snapshot, outputs or (), lambda key: private.read(executor.copies[key]))
        for observer, its in examined.items():
            batch = [*map(observer.value_of, [*snapshot.data, *data_in(executor.taken)])]
            for call in its.calls:
                call.batch = batch
            if not snapshot.step:
                self._learn_lines(observer, its.calls, outcome)
        if not snapshot.step:
            self._measure(step)
        calls = [call for its in examined.values() for call in its.calls]
        for call in calls:
            call.is_redrawn = executor.has_drawn_anew
            _complete_point(step, call)
        if not snapshot.step or not self._has_update:
            self._has_update = not any(call.is_skipped for call in calls)
        return outputs is not None or snapshot.outputs is None

    def _learn_lines(
        self, observer: BaseObserver, calls: list[GradientCall], outcome: Outcome
    ) -> None:
        """Of a line that asks several times in a step, the last call stands for the step."""
        assert observer.tracer is not None
        facts = observer.tracer.event_log.facts()
        for history, call in {call.history: call for call in calls}.items():
            if history is not None:
                reader = FigureReader(call, facts, outcome)
                self._lines[history] = _Line(observer.tracer.training, reader, call.round + 1)


def _complete_point(step: _Step, call: GradientCall) -> None:
    """An examined step has a gradient too, unless it drew other numbers than the real one."""
    if call.history is not None:
        point = step.points.get(call.history)
        if point is None or point.step != call.round:
            point = StepFigures(call.round)
        real_loss = point.loss
        call.history.pin(point if call.is_redrawn else measured(point, call))
        # A fused ReLU makes 0 of a NaN, which the re-execution's own ReLU passes on.
        if real_loss is not None and not math.isfinite(point.loss or 0):
            point.loss = real_loss


def _no_room_for_later_steps(name: str) -> Unseen:
    return Unseen(
        f"The later steps of {name} were not examined.",
        "Keeping the weights of a step until the loop ends would pass the recording's budget.",
        "Record one late step by itself.",
    )
