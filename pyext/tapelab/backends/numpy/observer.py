"""Observing the numpy engine. In a plain cell it only notes provenance and tells the sidebar."""

from collections.abc import Sequence
from types import FrameType
from typing import Any

from tapelab.backends.backend import Backend, Watchlist
from tapelab.backends.numpy.backlog import BATCH, LONG, charge
from tapelab.backends.numpy.call_sites import CallSites
from tapelab.backends.numpy.collector import Collector
from tapelab.backends.numpy.kernels import describe, info_by_op, ordinary_ops
from tapelab.backends.numpy.origins import Origins
from tapelab.backends.observer import BaseObserver, guarded
from tapelab.common.arrays import memory_owner
from tapelab.common.frames import CallStack
from tapelab.common.label import Label
from tapelab.engine import nest
from tapelab.engine.autodiff.array_pass import arrays_will_do
from tapelab.engine.autodiff.call import BackwardStep as EngineStep
from tapelab.engine.autodiff.call import Call
from tapelab.engine.observing.call_stack import here
from tapelab.engine.observing.observer import Observer
from tapelab.engine.op import Entry, Op
from tapelab.engine.operators.convert import to_array
from tapelab.engine.state import thread
from tapelab.engine.tape import Tape
from tapelab.engine.tensor import Literal, Operand, Tensor, new_id
from tapelab.engine.variable import READ, REWRAP, Variable
from tapelab.trace.budget import LARGE
from tapelab.trace.facts import BackwardStep, TapeInfo, Watch
from tapelab.trace.tracer import TapeState, Tracer
from tapelab.trace.values import Gradients, Value

_MOST_RECENT = 256
_OUR_FRAMES = 4  # a helper of `op_ran`, that method, and the engine's `report` and `run`

_PLAIN_TENSORS = (Tensor, Literal)


class NumpyObserver(BaseObserver, Observer):
    def __init__(
        self,
        backend: Backend,
        watchlist: Watchlist | None,
        tracer: Tracer | None = None,
        top: FrameType | None = None,
    ) -> None:
        super().__init__(backend, watchlist, tracer, top)
        # For each gradient call under way, the depth of scopes at which it began.
        self.calls: list[int] = []
        # In a plain cell, the later steps of `fit` have nothing new to tell of their ops.
        self._steps_of_fit: int | None = None
        self._skips_ops = False
        self.collector, self.origins = Collector(), Origins(_OUR_FRAMES)
        self._recent: dict[int, Value] = {}  # so that the records that use a tensor share its Value
        self._infos = info_by_op() if tracer else {}
        self._ordinary = ordinary_ops() if tracer else frozenset()
        self._ops, self._events = CallSites(top, _OUR_FRAMES), CallSites(top, 2)

    def here(self, event: str) -> CallStack:
        if self.tracer is not None and self.tracer.event_log.current.is_late:
            return self._events.of(event).call_stack
        return here(self.top, skip=2)  # this method and the BaseObserver's

    def value_of(self, operand: Any) -> Value:
        """The same, with the common case made fast."""
        array, tracer = operand._value, self.tracer
        is_known = type(operand) in _PLAIN_TENSORS or (tracer and operand._id in tracer.variables)
        if is_known and getattr(array, "base", 0) is None and array.nbytes < LARGE:
            return Value(operand._id, array, operand._provenance)
        return super().value_of(operand)

    def op_ran(self, entry: Entry) -> None:
        """In one piece, since a call in here shows in the time of a small training step."""
        if self._skips_ops:
            return
        try:
            watchlist, tracer = self.watchlist, self.tracer
            if self.calls:
                # Nobody holds on to the middle of a backward pass, so it gets no provenance. It
                # matters only to a tape around it, or inside a user's rule.
                if tracer and (tracer.open or len(thread.state.scopes) != self.calls[-1]):
                    self._trace(tracer, entry)
                return
            if tracer and tracer.event_log.current.uses_backlog and self._note(tracer, entry):
                return
            if watchlist is not None:
                if entry.op is not READ:
                    self.origins.mark(entry)
                    for x in entry.inputs if watchlist.constants else ():
                        if x._id in watchlist.constants:
                            watchlist.read(self.backend, x, _users_tapes())
                elif provenance := watchlist.familiar.get(entry.inputs[0]._id):
                    entry.outputs[0]._provenance = provenance
                else:
                    watchlist.read(self.backend, entry.inputs[0], _users_tapes())
                    self.origins.mark(entry)
            if tracer is not None:
                self._trace(tracer, entry)
        except Exception as error:
            self.failed(error)

    def _note(self, tracer: Tracer, entry: Entry) -> bool:
        """Put a small, ordinary op in the backlog. It too is in one piece, for speed."""
        op, inputs, watchlist = entry.op, entry.inputs, self.watchlist
        if op not in self._ordinary or (watchlist and watchlist.constants):
            return False
        output = entry.outputs[0]
        for x in inputs:
            array = x._value
            if array.nbytes >= LARGE or (
                array.base is not None and memory_owner(array).nbytes >= LARGE
            ):
                return False
        if op is READ:
            if x._id not in tracer.variables or (watchlist and x._id not in watchlist.familiar):
                return False
        elif output._value.nbytes >= LARGE:
            return False
        known = self._ops.of(op)
        calls = self._ops.calls_at(known) if known.callers else ()
        if watchlist and op is READ:
            output._provenance = watchlist.familiar[x._id]
        elif watchlist and known.origin.line is not None:
            first, last, provenance = known.origin.latest
            if first is not inputs[0]._provenance or last is not x._provenance or len(inputs) > 2:
                provenance = known.origin.derive(inputs)
            output._provenance = provenance
        tapes: tuple[TapeInfo, ...] = ()
        for tape in tracer.open:
            if output._id in tracer.open[tape]:
                tapes += (tape,)
        tracer.latest = now = new_id()
        backlog = tracer.event_log.current.backlog
        backlog.append((now, known, entry, tapes, calls))
        if not len(backlog) % BATCH:
            charge(tracer.event_log, tracer.event_log.current)
            if tracer.event_log.count > LONG:
                self.collector.ease()
        return True

    def _trace(self, tracer: Tracer, entry: Entry) -> None:
        if not entry.outputs or not tracer.wants_ops:
            return
        op, recent = entry.op, self._recent
        if op is READ:
            inputs = [self.value_of(entry.inputs[0])]
        else:
            inputs = [recent.get(x._id) or self._value(x) for x in entry.inputs]
        outputs = [*map(self._value, entry.outputs)]
        info = self._infos.get(op)
        if info is None:  # it has a user's rule, or a student declared it
            self.keep_rule(info := describe(op), op, [*inputs, *outputs])
        # A constant's setting is its whole value, which the budget must be able to let go.
        attrs = entry.attrs if inputs or "{" in info.written else {}
        tracer.op_ran(here(self.top, _OUR_FRAMES), info, inputs, outputs, attrs)

    def _value(self, tensor: Tensor) -> Value:
        assert self.tracer is not None
        array = tensor._value
        if array.base is not None or array.nbytes >= LARGE:
            return self.tracer.budget.value(tensor._id, array, tensor._provenance)
        if len(self._recent) > _MOST_RECENT:
            self._recent.clear()
        value = self._recent[tensor._id] = Value(tensor._id, array, tensor._provenance)
        return value

    def watched(self, tape: Any, source: Any, automatic: bool) -> None:
        """The same, made fast for what each step of a loop repeats."""
        try:
            tracer, watchlist = self.tracer, self.watchlist
            if automatic and (watchlist is None or source._id in watchlist.familiar):
                if tracer is None:
                    return
                if tracer.event_log.current.is_late and (info := tracer.tapes.get(tape._id)):
                    tracer.event_log.add(Watch(new_id(), (), info, self.value_of(source), True))
                    return
            super().watched(tape, source, automatic)
        except Exception as error:
            self.failed(error)

    def fit_began(self, call_stack: CallStack) -> None:
        self._steps_of_fit = 0
        super().fit_began(call_stack)

    def fit_ended(self, has_failed: bool) -> None:
        self._steps_of_fit = None
        super().fit_ended(has_failed)

    def step_began(self, batch: Sequence[Any]) -> None:
        if self.tracer is None and self._steps_of_fit is not None:
            self._skips_ops = self._steps_of_fit > 0
            self._steps_of_fit += 1
        super().step_began(batch)

    def step_ended(self) -> None:
        self._skips_ops = False
        super().step_ended()

    def start_over(self) -> None:
        """Before a cell, since an interrupt may have left the last one anywhere."""
        self.calls.clear()
        self.origins.clear()
        self._steps_of_fit, self._skips_ops = None, False

    @guarded
    def variable_made(self, variable: Variable, initial: Tensor) -> None:
        if self.watchlist is not None:
            self.origins.mark(Entry(REWRAP, (), [variable], {}))  # type: ignore[list-item]
        self.assigned(variable, initial, first=True)

    @guarded
    def refused(self, op: Op | Label, inputs: Sequence[Tensor]) -> None:
        if self.tracer is not None:
            call_stack = here(self.top)
            if isinstance(op, Label):
                self.op_failed((op, *call_stack), None, inputs)
            else:
                self.op_failed(call_stack, self._infos.get(op) or describe(op), inputs)

    def named(self, name: str, tensor: Tensor) -> None:
        if self.tracer is not None and self.tracer.wants_ops:
            self.tracer.hints[tensor._id] = name

    @guarded
    def call_started(self, call: Call) -> None:
        self.calls.append(len(thread.state.scopes))
        self.asked(call.tape, call.method, call.targets, call.sources, call.options)
        if self.tracer is not None and self._observes_backward_steps(self.tracer, call):
            self.tracer.asking[-1].is_observed = True
            call.step_callbacks.append(self._backward_step_taken)

    def _observes_backward_steps(self, tracer: Tracer, call: Call) -> bool:
        """In a late or long step they are worked out afterwards, unless that loses something."""
        tape = call.tape._tape
        is_plain = call.method == "gradient" and tape is not None and arrays_will_do(tape)
        this = tracer.event_log.current
        is_put_off = is_plain and (this.is_late or len(this.backlog) >= LONG)
        return tracer.event_log.full_since is None and not is_put_off

    @guarded
    def call_ended(self, call: Call) -> None:
        del self.calls[-1:]
        self.answered(call.tape, call.method, call.sources, call.results, call.error)

    @guarded
    def call_refused(self, role: str, thing: object) -> None:
        # By its name, since importing Keras's imitation for this would slow every start.
        self.refused_argument(role, thing, is_symbolic=type(thing).__name__ == "KerasTensor")

    @guarded
    def rule_failed(self, error: BaseException, entry: Entry | None) -> None:
        if self.tracer is not None:
            output = entry.outputs[0]._id if entry else None
            self.tracer.rule_failed(self.here("rule"), error, output)

    @guarded
    def _backward_step_taken(self, step: EngineStep) -> None:
        assert self.tracer is not None
        entry, recent = step.entry, self._recent
        record = BackwardStep(
            self._infos.get(entry.op) or describe(entry.op),
            tuple([x._id for x in entry.inputs]),
            tuple([y._id for y in entry.outputs]),
            [recent.get(g._id) or self._value(g) for g in step.upstream],
            [None if g is None else recent.get(g._id) or self._value(g) for g in step.sent],
        )
        if self.tracer.asking:
            self.tracer.backward_step_taken(record)

    def weights_of(self, output_gradients: Any) -> Gradients:
        return [*map(self._weight, nest.flatten(output_gradients))]

    def _weight(self, given: Any) -> Value | None:
        if isinstance(given, Operand):
            return self.value_of(given)
        try:
            return self.value_of(Tensor(to_array(given)))
        except (TypeError, ValueError):  # None, or something that the call is about to refuse
            return None


def _users_tapes() -> list[TapeState]:
    """The tapes that the library opens for itself have nobody to tell of their watches."""
    tapes = [t for t in thread.state.recorders if isinstance(t, Tape) and t.on_automatic_watch]
    return [TapeState(new_id(), False, tape.watches_variables, tape.followed) for tape in tapes]
