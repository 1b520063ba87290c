"""What replaying has in common on both engines: the order of things, and users' rules."""

import abc
import contextlib
import weakref
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

from tapelab.backends.replaying.side_effects import undone_in_python
from tapelab.common.arrays import Array
from tapelab.trace.budget import Budget, Worth
from tapelab.trace.computation import Computation
from tapelab.trace.facts import (
    BackwardStep,
    Fact,
    Failure,
    GradientCall,
    OpRecord,
    RuleFailure,
    Values,
)
from tapelab.trace.op_info import OpInfo
from tapelab.trace.replayer import Cost, Function, ReplayError, Replica
from tapelab.trace.values import CannotReplay, Gradients, NotKept, Summary, Value

# By the OpInfo that was made for it, what only the engine can run. It goes with its record.
Rules = weakref.WeakKeyDictionary[OpInfo, Any]


class BaseReplayer(abc.ABC):
    """A Replayer, short of running one op and of walking a tape."""

    slowness = 1
    stateful_types: tuple[type, ...] = ()  # the engine's classes that may hold a user's state
    cost = Cost(to_make=0, to_make_an_op=2e-6, of_a_call=1e-4, of_an_op=1e-5)

    def __init__(self, budget: Budget, rules: Rules) -> None:
        self.budget, self.rules = budget, rules
        # A user's rule is called inside this, so that a tracer can observe what it does.
        self.observing: Callable[[], AbstractContextManager[None]] = contextlib.nullcontext
        self._facts: Sequence[Fact] = ()
        self._settled: dict[int, BackwardStep] | None = None
        self._remembered: dict[int, list[BackwardStep]] = {}  # by the op's first output

    @abc.abstractmethod
    def _run(self, record: OpRecord, inputs: list[Array], wide: bool) -> Sequence[Array]: ...

    @abc.abstractmethod
    def _walk(
        self,
        records: Sequence[OpRecord],
        followed: Container[int],
        targets: Values,
        seeds: Gradients,
        sources: Values,
        steps: list[BackwardStep] | None,
    ) -> Gradients: ...

    @abc.abstractmethod
    def _call_rule(self, rule: Any, record: OpRecord, upstream: Values) -> Gradients:
        """What it sends to each of the op's inputs. The engine's own state is put back."""

    @abc.abstractmethod
    def replicas(self) -> tuple[Replica, Replica]: ...

    @abc.abstractmethod
    def function(self, computation: Computation) -> Function: ...

    @property
    def room(self) -> int:
        return self.budget.room

    def know(self, facts: Sequence[Fact]) -> None:
        """Take in the run's facts, among them what its gradient functions answered."""
        self._facts, self._remembered = facts, {}
        for call in (fact for fact in facts if isinstance(fact, GradientCall)):
            for step in (step for step in call.steps if step.op.rule):
                self._remembered.setdefault(step.outputs[0], []).append(step)

    @contextlib.contextmanager
    def answering_from(self, steps: Sequence[BackwardStep]) -> Iterator[None]:
        """For going over a call again: these are its rules' answers, and no rule is called."""
        try:
            self._settled = {step.outputs[0]: step for step in steps}
            yield
        finally:
            self._settled = None

    def forward(
        self, records: Sequence[OpRecord], changed: Mapping[int, Value], wide: bool = False
    ) -> dict[int, Value]:
        values, nbytes = dict(changed), 0
        for record in records:
            if any(x.id in values for x in record.inputs):
                inputs = [values.get(x.id, x).array for x in record.inputs]
                is_copy = record.op.carried or record.is_read
                arrays = (
                    inputs[: len(record.outputs)] if is_copy else self._run(record, inputs, wide)
                )
                for y, array in zip(record.outputs, arrays, strict=True):
                    values.setdefault(y.id, Value(y.id, array))
                    nbytes += array.nbytes
                if nbytes > max(self.budget.limit, 2**20):
                    raise CannotReplay("A replay would need more memory than a recording may.")
        return values

    def backward(
        self,
        records: Sequence[OpRecord],
        followed: Container[int],
        targets: Values,
        seeds: Gradients,
        sources: Values,
    ) -> Gradients:
        return self._walk(records, followed, targets, seeds, sources, None)

    def answer(
        self,
        call: GradientCall,
        records: Sequence[OpRecord],
        followed: Container[int],
        keep_steps: bool = True,
    ) -> GradientCall:
        steps = call.steps if keep_steps else None
        try:
            call.results = self._walk(
                records, followed, call.targets, call.seeds, call.sources, steps
            )
        except ReplayError as error:
            call.error = error.failure
            if error.rule_of is not None:
                call.failed_rule = RuleFailure(call.time, (), error.failure, error.rule_of)
        self.budget.rate(call.results, Worth.NEEDED)
        return call

    def through_rule(
        self, record: OpRecord, upstream: Values, followed: Container[int]
    ) -> Gradients:
        """An op that has a user's rule. The rule is called only if there is no other way."""
        assert record.op.rule is not None
        carried, key = record.op.carried, record.outputs[0].id
        sent: Gradients
        if not any(x.id in followed for x in record.inputs[carried:]):
            sent = [
                *upstream[:carried],
                *[None] * (len(record.inputs) - carried),
            ]  # through the body
        elif (step := self._step_with(key, upstream)) is not None:
            sent = step.sent
        elif record.op.rule.body_began is not None:
            sent = [
                *[None] * carried,
                *self._through_body(record, upstream, record.op.rule.body_began),
            ]
        else:
            sent = self._guarded_call(record, upstream)
            self._remembered.setdefault(key, []).append(backward_step_of(record, upstream, sent))
        return [g if x.id in followed else None for x, g in zip(record.inputs, sent, strict=True)]

    def _step_with(self, key: int, upstream: Values) -> BackwardStep | None:
        if self._settled is not None:
            return self._settled.get(key)
        steps = self._remembered.get(key, [])
        return next(
            (t for t in steps if all(map(Value.has_numbers_of, t.upstream, upstream))), None
        )

    def _guarded_call(self, record: OpRecord, upstream: Values) -> Gradients:
        if self._settled is not None or not record.op.carried:
            raise CannotReplay(
                f"`{record.op.name}` was not run op by op, so it cannot be replayed."
            )
        if record.op not in self.rules:
            raise NotKept
        with undone_in_python(self.rules[record.op], self.stateful_types):
            try:
                return self._call_rule(self.rules[record.op], record, upstream)
            except (KeyboardInterrupt, CannotReplay):
                raise
            except BaseException as error:  # SystemExit too: the user never made this call
                raise ReplayError(Failure.of(error), record.outputs[0].id) from None

    def _through_body(self, record: OpRecord, upstream: Values, began: int) -> Gradients:
        """recompute_grad hid its body from the tapes, but not from the recording."""
        results, arguments = record.inputs[: record.op.carried], record.inputs[record.op.carried :]
        body = [f for f in self._facts if isinstance(f, OpRecord) and began < f.time < record.time]
        if not body and any(y.id > began for y in results):
            raise CannotReplay("The body of recompute_grad was not recorded.")
        # A variable is read once more to become an argument; the body has reads of its own.
        variables = {s.outputs[0].id: s.inputs[0] for s in body if s.is_read}
        sources = [variables.get(x.id, x) for x in arguments]
        followed = {x.id for x in sources if x.is_float}
        path = []
        for inner in body:
            if inner.op.recorded and any(x.id in followed for x in inner.inputs):
                followed.update(y.id for y in inner.outputs if y.is_float)
                path.append(inner)
        gradients = self.backward(path, followed, results, [*upstream], sources)
        # One tensor that was passed twice gets its whole gradient the first time.
        ids = [x.id for x in sources]
        return [g if ids.index(ids[i]) == i else None for i, g in enumerate(gradients)]


def backward_step_of(record: OpRecord, upstream: Values, sent: Gradients) -> BackwardStep:
    inputs, outputs = (tuple([x.id for x in values]) for values in (record.inputs, record.outputs))
    return BackwardStep(record.op, inputs, outputs, upstream, sent)


def require_numbers(record: OpRecord, followed: Container[int] | None = None) -> None:
    """Those that it takes to send a gradient to the inputs that are followed: by default, all."""
    if Summary in [type(value.numbers) for value in (*record.inputs, *record.outputs)]:
        followed = {x.id for x in record.inputs} if followed is None else followed
        if not all(value.is_kept for value in record.needed(followed)):
            raise NotKept


@contextlib.contextmanager
def refusals(*kinds: type[Exception]) -> Iterator[None]:
    """These errors are the engine's answer to the user. Any other is a bug of ours."""
    try:
        yield
    except (ReplayError, CannotReplay):
        raise
    except kinds as error:
        raise ReplayError(Failure.of(error)) from None


def repeat_call(
    tape: Any, call: GradientCall, tensor_of: Callable[[Value], Any], *errors: type[Exception]
) -> list[Any]:
    """Make a recorded call again, on a GradientTape of either engine."""
    options, targets, sources = (
        call.options,
        [*map(tensor_of, call.targets)],
        [*map(tensor_of, call.sources)],
    )
    given: dict[str, Any] = {"unconnected_gradients": options.unconnected}
    if call.method != "gradient":
        given |= {
            "parallel_iterations": options.parallel_iterations,
            "experimental_use_pfor": options.use_pfor,
        }
    elif options.weights is not None:
        given["output_gradients"] = [w and tensor_of(Value(w.id, w.array)) for w in options.weights]
    # Which errors a tape raises for a wrong call is TensorFlow's choice, on both engines.
    with refusals(RuntimeError, TypeError, ValueError, *errors):
        if call.method == "batch_jacobian":
            return [tape.batch_jacobian(targets[0], sources[0], **given)]
        target = targets if call.method == "gradient" else targets[0]
        return list(getattr(tape, call.method)(target, sources, **given))
