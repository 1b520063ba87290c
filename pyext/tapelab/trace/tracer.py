"""Turning what an observer sees into facts. It notes them, and interprets none."""

from collections.abc import Callable, Container
from dataclasses import dataclass
from typing import Any

from tapelab.common.events import TapeChange
from tapelab.common.frames import CallStack
from tapelab.trace.budget import LARGE, Worth, fixed_bytes
from tapelab.trace.cell_tape import CellTape
from tapelab.trace.event_log import EventLog, TrainingStep
from tapelab.trace.facts import (
    Assignment,
    BackwardStep,
    Fact,
    Failure,
    GradientCall,
    OpRecord,
    Options,
    RuleFailure,
    TapeEvent,
    TapeInfo,
    Values,
    VariableInfo,
    Watch,
)
from tapelab.trace.faults import Fault
from tapelab.trace.op_info import OpInfo
from tapelab.trace.training.history import History
from tapelab.trace.training.loops import Training
from tapelab.trace.training.loss_scale import unscale
from tapelab.trace.unseen import Unseen
from tapelab.trace.values import Gradients, Value

_UNSCALED = "The loss and its gradients are shown without the optimizer's loss scale."


@dataclass(slots=True)
class TapeState:
    """A live tape at one moment."""

    id: int
    persistent: bool
    watches_variables: bool
    # The ids that it follows, or None if it holds nothing: before its block, or once used up.
    followed: Container[int] | None
    is_empty: bool = False
    used_up: bool = False
    recording: bool = False


class Tracer:
    """`earlier` gives what an earlier run knew of a tape, by its id."""

    def __init__(self, clock: Callable[[], int], earlier: Callable[[int], TapeInfo | None]) -> None:
        self.clock, self._earlier = clock, earlier
        self.start = self.latest = clock()
        self.event_log = EventLog()
        self.budget = self.event_log.budget
        self.cell_tape = CellTape(self.budget)
        self.variables: dict[int, VariableInfo] = {}
        self.training = Training(self.event_log, self.variables)
        self.unseen: dict[Unseen, None] = {}  # a set that keeps its order
        self.sampling: dict[str, list[History]] = {}
        self.faults: list[Fault] = []
        self.asking: list[GradientCall] = []  # the calls under way
        # Each tape that is inside its block, and the ids that it follows.
        self.open: dict[TapeInfo, Container[int]] = {}
        self.tapes: dict[int, TapeInfo] = {}  # by id: those of the steps that are held
        self._used_up: set[int] = set()

    @property
    def hints(self) -> dict[int, str]:
        """Those of the current step. They go when it is dropped."""
        return self.event_log.current.hints

    @property
    def wants_ops(self) -> bool:
        return self.event_log.full_since is None or self.cell_tape.is_wanted

    def op_ran(
        self,
        call_stack: CallStack,
        op: OpInfo,
        inputs: Values,
        outputs: Values,
        attrs: dict[str, Any],
    ) -> None:
        key, latest = outputs[0].id, self.latest
        tapes: tuple[TapeInfo, ...] = ()
        for tape, followed in self.open.items():
            if key in followed:
                tapes += (tape,)
        during = self.asking[-1] if self.asking else None
        record = OpRecord(self.clock(), call_stack, op, inputs, outputs, attrs, tapes, during)
        self.latest = record.time
        # An input that is newer than the last op was a literal, which only this record holds.
        nbytes = 0
        for value in (*inputs, *outputs):
            if value.id > latest and (size := value.numbers.nbytes) < LARGE:
                nbytes += size
        self.event_log.add(record, nbytes)
        if self.budget.large:
            for tape in tapes:
                self.budget.rate(record.needed(self.open[tape]), Worth.NEEDED)
        if self.event_log.full_since is not None and self.cell_tape.info in tapes:
            self.cell_tape.add_unshown(record)

    def add(self, kind: Callable[..., Fact], call_stack: CallStack, *fields: Any) -> None:
        """A fact that happens now, and holds no new numbers."""
        self.event_log.add(kind(self.clock(), call_stack, *fields))

    def constant_made(self, time: int, call_stack: CallStack, op: OpInfo, value: Value) -> None:
        """For an engine that shows a constant only when something uses it."""
        self.event_log.add(OpRecord(time, call_stack, op, (), [value], {}), fixed_bytes([value]))

    def assigned(self, call_stack: CallStack, variable: int, value: Value, first: bool) -> None:
        nbytes = fixed_bytes([value]) if value.id > self.latest else 0
        self.event_log.add(Assignment(self.clock(), call_stack, variable, value, first), nbytes)
        self.training.assigned(variable, value)

    def tape_changed(self, call_stack: CallStack, tape: TapeState, change: TapeChange) -> None:
        info = self._info(tape, call_stack, entering=change == "enter")
        if change == "exit":
            self.open.pop(info, None)
        elif tape.followed is not None:
            self.open[info] = tape.followed
        if info.of_the_cell:
            self.cell_tape.changed(info, tape.followed, change)
        self.event_log.add(TapeEvent(self.clock(), call_stack, info, change))

    def watched(
        self, call_stack: CallStack, tape: TapeState, source: Value, automatic: bool
    ) -> None:
        info = self._info(tape, call_stack)
        if info is self.cell_tape.info and self.cell_tape.is_wanted:
            self.cell_tape.sources[source.id] = source
        self.event_log.add(Watch(self.clock(), call_stack, info, source, automatic))

    def asked(
        self,
        call_stack: CallStack,
        tape: TapeState,
        method: str,
        targets: Values,
        sources: Values,
        options: Options,
    ) -> None:
        info = self._info(tape, call_stack)
        call = GradientCall(
            self.clock(), call_stack, info, method, targets, sources, options, "code"
        )
        call.found_it_used_up, call.is_observed = tape.used_up, False
        self.event_log.add_call(call)
        self.asking.append(call)

    def backward_step_taken(self, step: BackwardStep) -> None:
        call = self.asking[-1]
        if self.event_log.has_room(self.clock(), fixed_bytes(step.sent)):
            call.steps.append(step)

    def compiled_step_ran(self, call_stack: CallStack) -> TrainingStep:
        """Returns what led up to it, such as the making of its batch. Like a late step of a loop
        with a tape, that is soon dropped."""
        before = self.event_log.current
        if not self.open:
            self._forget(self.event_log.start_step(call_stack))
        return before

    def rule_failed(self, call_stack: CallStack, error: BaseException, output: int | None) -> None:
        failure = RuleFailure(self.clock(), call_stack, Failure.of(error), output)
        self.event_log.add(failure)
        if self.asking:
            self.asking[-1].failed_rule = failure

    def answered(self, tape: TapeState, results: Gradients, error: BaseException | None) -> None:
        call = self.asking.pop()
        call.results, call.error = results, None if error is None else Failure.of(error)
        if error is None and (scaled := unscale(call, self.event_log)):
            self.sampling[_UNSCALED] = []
            if scaled.id in self.hints:
                self.hints[call.targets[0].id] = self.hints.pop(scaled.id)
        if self.budget.large and error is None:
            self.budget.rate([*call.targets, *call.sources], Worth.NEEDED)
            self.budget.rate(call.results, Worth.ANSWER)
        if tape.used_up:
            self._used_up.add(tape.id)
        self.training.answered(call)

    def give_up(self, fault: Fault) -> None:
        """What was noted so far still holds."""
        self.faults = self.faults or [fault]
        self.event_log.withdraw(lambda call: call in self.asking)  # it will get no answer
        self.asking.clear()
        self.event_log.stop(self.clock())
        self.cell_tape.drop()

    def _info(self, tape: TapeState, call_stack: CallStack, entering: bool = False) -> TapeInfo:
        """What we know of this tape: from this run, from an earlier one, or nothing."""
        known = self.tapes.get(tape.id)
        if known is not None and not (entering and tape.id in self._used_up):
            return known
        self._used_up.discard(tape.id)
        is_empty = entering and tape.is_empty
        info = None if is_empty else self._earlier(tape.id)
        if info is None:
            is_cells = tape.id == self.cell_tape.id
            info = TapeInfo(
                tape.id, tape.persistent, tape.watches_variables, call_stack, is_empty, is_cells
            )
        if is_empty and not self.open:
            self._forget(self.event_log.start_step(call_stack))
        self.event_log.current.tapes.append(info)
        self.tapes[tape.id] = info
        return info

    def _forget(self, tapes: list[TapeInfo]) -> None:
        for info in tapes:
            if self.tapes.get(info.id) is info:
                del self.tapes[info.id]
                self._used_up.discard(info.id)
