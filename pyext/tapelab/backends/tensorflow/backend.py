"""Real TensorFlow, as a Backend."""

import os
from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Any

import keras
import tensorflow as tf

from tapelab.backends.backend import Backend, CellOptions, Watchlist
from tapelab.backends.tensorflow import instruments, operands, private
from tapelab.backends.tensorflow.capture import TensorFlowCapture
from tapelab.backends.tensorflow.eager import tapes
from tapelab.backends.tensorflow.layers import parts_of
from tapelab.backends.tensorflow.observer import TensorFlowObserver
from tapelab.backends.tensorflow.thread_state import thread
from tapelab.trace.facts import VariableInfo
from tapelab.trace.tracer import TapeState, Tracer
from tapelab.trace.values import Numbers, Provenance, Value


class TensorFlowBackend(Backend):
    name = "TensorFlow"
    folders = tuple(os.path.dirname(library.__file__) + os.sep for library in (tf, keras))
    operand_types = (tf.Tensor, private.Variable, private.KerasVariable)
    tape_types = (tf.GradientTape,)

    def report_to(self, watchlist: Watchlist | None) -> None:
        super().report_to(watchlist)
        observer = None if watchlist is None else TensorFlowObserver(self, watchlist)
        tapes.routine.observer = observer
        if watchlist is None:
            self.rest()
        else:
            instruments.light.hold(self)

    def rest(self) -> None:
        instruments.light.release(self)

    def parts(self, holder: Any) -> Iterable[tuple[str, Any]] | None:
        return parts_of(holder)

    def lasting(self, operand: Any) -> Any:
        return operands.lasting(operand)

    def is_at_hand(self, operand: Any) -> bool:
        return operands.is_on_cpu(operand)

    def clock(self) -> int:
        return operands.clock()

    def capture(self, tracer: Tracer, options: CellOptions) -> TensorFlowCapture:
        return TensorFlowCapture(self, tracer, options)

    def unobserved(self) -> AbstractContextManager[None]:
        return thread.changed(is_muted=True, mirrors=[])

    def id_of(self, thing: Any) -> int:
        if isinstance(thing, tf.GradientTape):
            return tapes.mirror_of(thing).state.id
        return operands.id_of(thing)

    def numbers_of(self, operand: Any) -> Numbers | None:
        if thread.is_muted or not thread.observers:
            return operands.numbers_of(operand)
        with thread.muted():
            return operands.numbers_of(operand)

    def dtype_of(self, operand: Any) -> Any:
        return operands.dtype_of(operand)

    def provenance_of(self, operand: Any) -> Provenance | None:
        return operands.provenance_of(operand)

    def variable_info(self, operand: Any) -> VariableInfo | None:
        return operands.variable_info(operand)

    def tensor_of(self, value: Value) -> Any:
        return operands.tensor_of(value.array)

    def state_of(self, tape: Any) -> TapeState:
        return tapes.state_of(tape)

    def bytes_held(self, tape: Any) -> int | None:
        return 0 if private.raw_tape(tape) is None else None
