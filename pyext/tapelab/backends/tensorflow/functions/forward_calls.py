"""A call whose results a tape outside it may go on from: op by op, or else as one op."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tapelab.backends.tensorflow import operands
from tapelab.backends.tensorflow.eager.custom_gradients import reporting
from tapelab.backends.tensorflow.eager.records import note_op, note_read, variable_used
from tapelab.backends.tensorflow.functions.examine import comparable, examine
from tapelab.backends.tensorflow.functions.snapshot import Snapshot
from tapelab.backends.tensorflow.kernels import KernelCall, attrs_of, kernel_named
from tapelab.backends.tensorflow.thread_state import thread
from tapelab.trace.op_info import OpInfo, UserRule


def note_op_by_op(snapshot: Snapshot) -> None:
    """The code goes on with the real outputs, so they are noted as copies of the re-executed."""
    if pairs := comparable(examine(snapshot, snapshot.graph.inputs) or (), snapshot):
        ours, real = zip(*pairs, strict=True)
        types = "T", [x.dtype.as_datatype_enum for x in ours]
        call = KernelCall("IdentityN", types, range(len(ours)), (), len(ours))
        with thread.changed(call_stack=snapshot.call_stack):
            note_op(kernel_named("IdentityN").info, ours, real, attrs_of(call))


class WholeCall:
    """A call that is noted as one op. A real tape tells us what its backward function answers."""

    def __init__(self, name: str) -> None:
        formulas = {0: f"{name}Grad({{grad}})"}
        self._info = OpInfo(name, written=f"{name}({{inputs}})", formulas=formulas, rule=UserRule())
        self._inputs: list[int] = []  # filled in by `note`, which is long before a rule is called
        self._outputs: list[int] = []
        self._positions: list[int] = []  # of the inputs among the call's arguments

    def on_record(self, outputs: Any, arguments: Any, rule: Callable[..., Any]) -> Any:
        at = self._positions
        return reporting(
            self._info, self._inputs, self._outputs, rule, lambda sent: [sent[i] for i in at]
        )

    def note(self, snapshot: Snapshot) -> None:
        inputs = []
        with thread.changed(call_stack=snapshot.caller):
            for i, x in enumerate(snapshot.arguments):
                if id(x) in snapshot.variables:
                    variable, value = snapshot.variables[id(x)]
                    variable_used(variable)
                    x = note_read(variable, value)
                if x.dtype is not tf.resource:
                    inputs.append(x)
                    self._positions.append(i)
            note_op(self._info, inputs, snapshot.outputs or [], {})
        self._inputs += map(operands.id_of, inputs)
        self._outputs += map(operands.id_of, snapshot.outputs or [])
