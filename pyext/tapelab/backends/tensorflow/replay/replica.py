"""A real tf.GradientTape, fed recorded ops instead of running them."""

import sys
import weakref
from collections.abc import Container
from functools import partial
from typing import Any, Protocol

import tensorflow as tf

from tapelab.backends.replaying.replayer import repeat_call
from tapelab.backends.tensorflow import private
from tapelab.backends.tensorflow.heap import heap
from tapelab.backends.tensorflow.replay.kernel_calls import (
    all_outputs,
    call_of,
    tensor_for,
    with_settings,
)
from tapelab.common.traits import Trait
from tapelab.trace.facts import GradientCall, OpRecord
from tapelab.trace.values import CannotReplay, Gradients, NotKept, Value


class _Replayer(Protocol):
    def send_back(
        self, record: OpRecord, upstream: list[Any], followed: Container[int]
    ) -> list[Any]: ...

    def values(self, tensors: list[Any]) -> Gradients: ...


class TapeReplica:
    """TensorFlow does not say what a tape holds, so we count the references that it adds."""

    def __init__(self, replayer: _Replayer, persistent: bool) -> None:
        self._replayer, self._tape = replayer, tf.GradientTape(persistent)
        self._tensors: dict[int, Any] = {}
        self._followed: set[int] = set()
        self._held: dict[int, int] = {}  # by id, the bytes of each tensor that it holds
        self._memory: dict[int, int] = {}  # by id, the first value seen with the same memory
        self._largest = 0  # bytes
        with self._tape:
            pass

    @property
    def nbytes(self) -> int:
        return sum({self._memory.get(key, key): n for key, n in self._held.items()}.values())

    def watch(self, source: Value) -> None:
        if private.raw_tape(self._tape) is not None and source.is_float:
            with self._tape:
                self._tape.watch(self._tensor(source))
            self._followed.add(source.id)

    def record(self, record: OpRecord) -> list[int]:
        is_wanted = record.op.recorded and any(x.id in self._followed for x in record.inputs)
        if (
            private.raw_tape(self._tape) is None
            or not is_wanted
            or not any(y.is_float for y in record.outputs)
        ):
            return []
        values = [*record.inputs, *record.outputs]
        if not all(value.is_kept for value in values):  # a stand-in would take as much memory
            raise NotKept
        for value in values:
            self._tensor(value)
        if Trait.COPIES in record.op:
            self._memory |= {
                y.id: self._memory.get(x.id, x.id)
                for x, y in zip(record.inputs, record.outputs, strict=True)
            }
        before = [self._references(value.id) for value in values]
        with self._tape:
            self._feed(record)
        for value, count in zip(values, before, strict=True):
            if self._references(value.id) > count:
                self._held[value.id] = value.whole_bytes
        self._followed.update(y.id for y in record.outputs if y.is_float)
        return [self.nbytes]

    def reset(self) -> None:
        if private.raw_tape(self._tape) is not None:
            with self._tape:
                self._tape.reset()
            self._followed, self._held = set(), {}

    def ask(self, call: GradientCall) -> Gradients:
        before = {key: self._references(key) for key in self._held}
        try:
            with heap.trimming(self._largest):
                answer = repeat_call(self._tape, call, self._tensor, tf.errors.OpError)
            return self._replayer.values(answer)
        finally:
            if private.raw_tape(self._tape) is None:
                self._held = {
                    k: n for k, n in self._held.items() if self._references(k) >= before[k]
                }

    def delete(self) -> int:
        survivors = {key: weakref.ref(self._tensors[key]) for key in self._held}
        self._tensors.clear()
        del self._tape
        self._held = {key: n for key, n in self._held.items() if survivors[key]() is not None}
        return self.nbytes

    def _feed(self, record: OpRecord) -> None:
        inputs, outputs = [*map(self._tensor, record.inputs)], [*map(self._tensor, record.outputs)]
        if record.op.rule is not None or Trait.COPIES in record.op:
            rule = partial(_send_back, self._replayer, record, self._followed)
            private.record_operation(record.op.name, outputs, inputs, rule)
        elif any(map(record.op.has_rule, range(len(inputs)))):
            call = call_of(record)
            private.record_gradient(
                call.name,
                with_settings(call, inputs),
                call.attrs,
                all_outputs(call, inputs, outputs),
            )

    def _tensor(self, value: Value) -> Any:
        if value.id not in self._tensors:
            self._tensors[value.id] = tensor_for(value)
            self._largest = max(self._largest, value.whole_bytes)
        return self._tensors[value.id]

    def _references(self, key: int) -> int:
        return sys.getrefcount(self._tensors[key])


def _send_back(
    replayer: _Replayer, record: OpRecord, followed: Container[int], *upstream: Any
) -> list[Any]:
    if record.op.rule is not None and not tf.executing_eagerly():
        refusal = CannotReplay("A Jacobian would have to call your gradient function again.")
        raise private.kept_from_autograph(refusal)
    return replayer.send_back(record, list(upstream), followed)
