"""The Replayer for TensorFlow."""

from collections.abc import Container, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tapelab.backends.replaying.replayer import (
    BaseReplayer,
    Rules,
    backward_step_of,
    refusals,
    require_numbers,
)
from tapelab.backends.tensorflow import operands, private
from tapelab.backends.tensorflow.call_stack import within
from tapelab.backends.tensorflow.eager.custom_gradients import as_tensor
from tapelab.backends.tensorflow.heap import heap
from tapelab.backends.tensorflow.keras_versions import in_use
from tapelab.backends.tensorflow.replay.function import GraphFunction
from tapelab.backends.tensorflow.replay.kernel_calls import call_of, run_kernel, send_back
from tapelab.backends.tensorflow.replay.replica import TapeReplica
from tapelab.backends.tensorflow.replay.undo import undone
from tapelab.common.arrays import Array
from tapelab.common.traits import Trait
from tapelab.trace.budget import LARGE, Budget
from tapelab.trace.computation import Computation
from tapelab.trace.facts import BackwardStep, OpRecord, Values
from tapelab.trace.replayer import Cost
from tapelab.trace.values import Gradients, Value, summarise


class TensorFlowReplayer(BaseReplayer):
    slowness = 20
    cost = Cost(to_make=0.008, to_make_an_op=5e-4, of_a_call=4e-4, of_an_op=3e-6)

    def __init__(
        self,
        budget: Budget,
        rules: Rules,
    ) -> None:
        super().__init__(budget, rules)
        self.stateful_types = in_use.stateful_types()
        # Around a user's rule the very tensors are used, as the recording follows their ids.
        self._at_hand: dict[int, Any] = {}

    def replicas(self) -> tuple[TapeReplica, TapeReplica]:
        return TapeReplica(self, persistent=False), TapeReplica(self, persistent=True)

    def function(self, computation: Computation) -> GraphFunction:
        return GraphFunction(computation)

    def value(self, tensor: Any) -> Value:
        tensor = as_tensor(tensor)
        numbers = self.budget.shared(operands.numbers_of(tensor))
        return self.budget.value(operands.id_of(tensor), numbers)

    def values(self, tensors: Sequence[Any]) -> Gradients:
        return [None if tensor is None else self.value(tensor) for tensor in tensors]

    def _kept(self, tensor: Any) -> Value:
        """In a full budget, a large array is summarised at once. To make room for it would only
        leave another hole in the heap."""
        tensor = as_tensor(tensor)
        numbers = operands.numbers_of(tensor)
        if numbers is not None and numbers.nbytes >= max(LARGE, self.budget.room):
            return Value(operands.id_of(tensor), summarise(numbers))
        return self.value(tensor)

    def _run(self, record: OpRecord, inputs: list[Array], wide: bool) -> Sequence[Array]:
        if record.op.traits & {Trait.REWRAPS, Trait.COPIES}:
            return inputs
        with refusals(tf.errors.OpError):
            outputs = run_kernel(call_of(record), [*map(private.tensor_on, inputs)], wide)
        return [operands.numbers_of(y) for y in outputs[: len(record.outputs)]]

    def _walk(
        self,
        records: Sequence[OpRecord],
        followed: Container[int],
        targets: Values,
        seeds: Gradients,
        sources: Values,
        steps: list[BackwardStep] | None,
    ) -> Gradients:
        """TensorFlow's own walk is in C++, where its steps cannot be seen."""
        gradients: dict[int, Any] = {}

        def add(value: Value, gradient: Any) -> None:
            gradient = as_tensor(gradient)
            heap.saw(value.whole_bytes)
            gradients[value.id] = (
                gradients[value.id] + gradient if value.id in gradients else gradient
            )

        keep = {source.id for source in sources}
        with private.stop_recording(), refusals(tf.errors.OpError):
            for target, seed in zip(targets, seeds, strict=True):
                add(target, np.ones(target.shape, target.dtype) if seed is None else seed.array)
            for record in reversed(records):
                found = [
                    (gradients.get if y.id in keep else gradients.pop)(y.id, None)
                    for y in record.outputs
                ]
                if all(g is None for g in found):
                    continue
                upstream = [
                    _zeros(y) if g is None else g
                    for y, g in zip(record.outputs, found, strict=True)
                ]
                sent = self.send_back(record, upstream, followed)
                if steps is not None:
                    kept = [None if g is None else self._kept(g) for g in sent]
                    steps.append(backward_step_of(record, [*map(self._kept, upstream)], kept))
                for x, gradient in zip(record.inputs, sent, strict=True):
                    if gradient is not None:
                        add(x, gradient)
        return self.values([gradients.get(source.id) for source in sources])

    def send_back(
        self, record: OpRecord, upstream: list[Any], followed: Container[int]
    ) -> list[Any]:
        if record.op.rule is not None:
            return self._through_rule(record, upstream, followed)
        wanted = [x.id in followed and record.op.has_rule(i) for i, x in enumerate(record.inputs)]
        if Trait.COPIES in record.op or not any(wanted):
            return [upstream[i] if is_wanted else None for i, is_wanted in enumerate(wanted)]
        require_numbers(record, followed)
        return send_back(record, upstream, wanted)

    def _through_rule(
        self, record: OpRecord, upstream: list[Any], followed: Container[int]
    ) -> list[Any]:
        before, self._at_hand = self._at_hand, {operands.id_of(g): g for g in upstream}
        try:
            sent = self.through_rule(record, [*map(self.value, upstream)], followed)
            return [g and self._tensor(g) for g in sent]
        finally:
            self._at_hand = before

    def _tensor(self, value: Value) -> Any:
        return (
            self._at_hand[value.id] if value.id in self._at_hand else private.tensor_on(value.array)
        )

    def _call_rule(self, rule: Any, record: OpRecord, upstream: Values) -> Gradients:
        tensors = [*map(self._tensor, upstream)]
        with undone(), self.observing():
            sent = within(record.op.name, rule, *tensors)
        sent = [None if g is None else as_tensor(g) for g in sent]
        self._at_hand |= {operands.id_of(g): g for g in sent if g is not None}
        return [*[None] * record.op.carried, *self.values(sent)]


def _zeros(like: Value) -> Any:
    return tf.zeros(like.shape, like.dtype if like.dtype.kind != "O" else tf.float32)
