"""Running recorded ops again, with the engine's own ops, tapes and backward pass."""

import weakref
from collections.abc import Container, Sequence
from typing import Any

import numpy as np

from tapelab.backends.numpy.backlog import Stretch
from tapelab.backends.numpy.function import NumpyFunction
from tapelab.backends.numpy.kernels import op_by_name
from tapelab.backends.replaying.replayer import (
    BaseReplayer,
    backward_step_of,
    refusals,
    repeat_call,
    require_numbers,
)
from tapelab.common.arrays import Array
from tapelab.engine.apply import run
from tapelab.engine.autodiff.gradient_tape import GradientTape
from tapelab.engine.autodiff.memory import bytes_held, kept_arrays
from tapelab.engine.backward import backward
from tapelab.engine.errors import OpError
from tapelab.engine.observing.observer import Observer
from tapelab.engine.op import Entry, Op, Tensors
from tapelab.engine.op import Gradients as TensorGradients
from tapelab.engine.operators.list_op import ListOp
from tapelab.engine.state import changed
from tapelab.engine.tensor import Tensor, no_numbers, tensor_with_id
from tapelab.engine.variable import Variable
from tapelab.ops.arrays.random import preserved
from tapelab.trace.computation import Computation
from tapelab.trace.facts import BackwardStep, GradientCall, OpRecord, Values
from tapelab.trace.values import Gradients, Summary, Value


class NumpyReplayer(BaseReplayer):
    stateful_types = (Op,)

    def replicas(self) -> tuple["_Replica", "_Replica"]:
        entries: dict[OpRecord, Entry] = {}  # two tapes that record one op share its entry
        return _Replica(self, entries, persistent=False), _Replica(self, entries, persistent=True)

    def function(self, computation: Computation) -> NumpyFunction:
        return NumpyFunction(computation, self._op_of)

    def entry_of(self, record: OpRecord) -> Entry:
        op = _RuleOfStep(self, record) if record.op.rule else self._op_of(record)
        return Entry(
            op, [*map(_tensor, record.inputs)], [*map(_tensor, record.outputs)], record.attrs
        )

    def values(self, tensors: TensorGradients) -> Gradients:
        return [None if x is None else self.budget.value(x._id, x._value) for x in tensors]

    def upstream(self, tensors: Tensors) -> Values:
        return [self.budget.value(x._id, x._value) for x in tensors]

    def _op_of(self, record: OpRecord) -> Op:
        op: Op = self.rules.get(record.op) or op_by_name()[record.op.name]
        return op

    def _run(self, record: OpRecord, inputs: list[Array], wide: bool) -> Sequence[Array]:
        attrs = {name: _widened(v) for name, v in record.attrs.items()} if wide else record.attrs
        with refusals(OpError):
            return [y._value for y in run(self._op_of(record), [*map(Tensor, inputs)], attrs)]

    def _walk(
        self,
        records: Sequence[OpRecord],
        followed: Container[int],
        targets: Values,
        seeds: Gradients,
        sources: Values,
        steps: list[BackwardStep] | None,
    ) -> Gradients:
        # Entries hold their arrays throughout, which would keep the budget from letting go.
        is_large = bool(self.budget.large)
        record_of = {
            self.entry_of(record.lean(followed) if is_large else record): record
            for record in records
        }

        def send_back(entry: Entry, upstream: Tensors, wanted: Container[int]) -> TensorGradients:
            record = record_of[entry]
            if self.budget.has_summarised and not record.op.rule:
                require_numbers(record, wanted)
            sent = entry.op.send_back(entry, upstream, wanted)
            if steps is not None:
                steps.append(backward_step_of(record, self.upstream(upstream), self.values(sent)))
            return sent

        # A gradient of the user's own making can upset the rules below it in any of these ways.
        is_theirs = any(seeds) or any(record.op.rule for record in records)
        with refusals(OpError, *(ValueError, TypeError) * is_theirs):
            ends, starts = [*map(_tensor, targets)], [*map(_tensor, sources)]
            found = backward(list(record_of), followed, ends, _tensors(seeds), starts, send_back)
        return self.values(found)

    def _call_rule(self, rule: Any, record: OpRecord, upstream: Values) -> Gradients:
        require_numbers(record, everything := {x.id for x in record.inputs})
        entry = Entry(rule, [*map(_tensor, record.inputs)], [*map(_tensor, record.outputs)], {})
        undo = _Undo()
        try:
            with changed(observers=(undo,)), preserved(), self.observing():
                return self.values(rule.send_back(entry, _tensors([*upstream]), everything))
        finally:
            undo.restore()


class _RuleOfStep(ListOp):
    """Stands in for a user's rule, and calls it only if the replayer cannot do without."""

    def __init__(self, replayer: NumpyReplayer, record: OpRecord) -> None:
        keeps = record.op.needed_by(0)
        super().__init__(
            record.op.name, forward=tuple, backward=tuple, keeps=keeps, several_outputs=True
        )
        self._replayer, self._record = replayer, record

    def send_back(self, entry: Entry, upstream: Tensors, wanted: Container[int]) -> TensorGradients:
        replayer = self._replayer
        return _tensors(replayer.through_rule(self._record, replayer.upstream(upstream), wanted))


class _Undo(Observer):
    def __init__(self) -> None:
        self._before: list[tuple[Variable, Array]] = []

    def assigned(self, variable: Variable, value: Tensor) -> None:
        self._before.append((variable, variable._value))

    def restore(self) -> None:
        for variable, value in reversed(self._before):
            variable._value = value


class _Replica:
    def __init__(
        self, replayer: NumpyReplayer, entries: dict[OpRecord, Entry], persistent: bool
    ) -> None:
        self._replayer, self._entries, self._tape = replayer, entries, GradientTape(persistent)
        self._held: set[int] = set()
        self.nbytes = 0
        with self._tape:  # it starts the tape; from here on we feed it by hand
            pass

    def watch(self, source: Value) -> None:
        if self._tape._tape is not None:
            self._tape._tape.watch(_tensor(source))

    def record(self, record: OpRecord) -> list[int]:
        tape = self._tape._tape
        if tape is None:
            return []
        if record not in self._entries:
            require_numbers(record)
            self._entries[record] = self._replayer.entry_of(record)
        whole, count = self._entries[record], len(tape.entries)
        for entry in whole.op.entries if isinstance(whole.op, Stretch) else [whole]:
            tape.record(entry)
        return [self._hold(entry) for entry in tape.entries[count:]]

    def _hold(self, entry: Entry) -> int:
        """Returns the bytes that are held with this one."""
        for array in kept_arrays(entry):
            if id(array) not in self._held:
                self._held.add(id(array))
                self.nbytes += array.nbytes
        return self.nbytes

    def reset(self) -> None:
        if self._tape._tape is not None:
            with self._tape:
                self._tape.reset()
            self._held, self.nbytes = set(), 0

    def ask(self, call: GradientCall) -> Gradients:
        try:
            return self._replayer.values(repeat_call(self._tape, call, _tensor, OpError))
        finally:
            if self._tape._tape is None:
                self.nbytes = 0

    def delete(self) -> int:
        survivor = weakref.ref(self._tape._tape) if self._tape._tape else lambda: None
        del self._tape
        return bytes_held(getattr(survivor(), "entries", ()))


def _tensor(value: Value) -> Tensor:
    """Of a summary only the shape is left, so whoever needs more must have checked."""
    array = value.numbers
    if isinstance(array, Summary):
        array = no_numbers(array.shape, array.dtype)
    return tensor_with_id(array, value.id)


def _tensors(gradients: Gradients) -> list[Tensor | None]:
    return [None if g is None else tensor_with_id(g.array, g.id) for g in gradients]


def _widened(setting: object) -> object:
    return np.dtype("float64") if isinstance(setting, np.dtype) and setting.kind == "f" else setting
