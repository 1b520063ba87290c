"""Real TensorFlow, as a Backend."""

import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import keras
import tensorflow as tf

from tapelab.backends.backend import Backend, CellOptions, LayerParts, Watchlist
from tapelab.backends.tensorflow import instruments, layers, operands, private
from tapelab.backends.tensorflow.capture import TensorFlowCapture
from tapelab.backends.tensorflow.eager import composites, mirrors, plain_cells
from tapelab.backends.tensorflow.thread_state import thread
from tapelab.trace.tracer import Tracer
from tapelab.trace.values import Numbers, Value


class TensorFlowBackend(Backend):
    name = "TensorFlow"
    folders = tuple(os.path.dirname(library.__file__) + os.sep for library in (tf, keras))
    packages = ("tensorflow.", "keras.", "tf_keras.")
    operand_types: tuple[type, ...] = (tf.Tensor, private.Variable, private.KerasVariable)
    tape_types = (tf.GradientTape,)

    clock = staticmethod(operands.clock)
    lasting = staticmethod(operands.lasting)
    is_at_hand = staticmethod(operands.is_on_cpu)
    dtype_of = staticmethod(operands.dtype_of)
    provenance_of = staticmethod(operands.provenance_of)
    variable_info = staticmethod(operands.variable_info)
    state_of = staticmethod(mirrors.state_of)

    _has_keras_2 = False

    def notice_imports(self) -> None:
        # The last thing that the package does is to set its version.
        if not self._has_keras_2 and hasattr(sys.modules.get("tf_keras"), "__version__"):
            self._has_keras_2 = True
            self.operand_types += instruments.add_keras_2()
            self.folders += (sys.modules["tf_keras"].__path__[0] + os.sep,)

    def report_to(self, watchlist: Watchlist | None) -> None:
        super().report_to(watchlist)
        plain_cells.sidebar = None if watchlist is None else plain_cells.Sidebar(self, watchlist)
        if watchlist is None:
            self.rest()
        else:
            instruments.light.hold(self)

    def rest(self) -> None:
        instruments.light.release(self)

    def capture(self, tracer: Tracer, options: CellOptions) -> TensorFlowCapture:
        return TensorFlowCapture(self, tracer, options)

    def unobserved(self) -> AbstractContextManager[None]:
        return thread.changed(is_muted=True, mirrors=[])

    def parts(self, holder: Any) -> Iterable[tuple[str, Any]] | None:
        return layers.parts_of(holder) or composites.parts_of(holder)

    def layer_parts(self, thing: Any) -> LayerParts | None:
        return layers.weights_and_layers_of(thing)

    def components(self, thing: Any) -> list[Any] | None:
        return composites.watched_in(thing) if composites.is_composite(thing) else None

    def id_of(self, thing: Any) -> int:
        if isinstance(thing, tf.GradientTape):
            return mirrors.mirror_of(thing).state.id
        return operands.id_of(thing)

    def numbers_of(self, operand: Any) -> Numbers | None:
        if not thread.is_on:
            return operands.numbers_of(operand)
        with thread.muted():
            return operands.numbers_of(operand)

    def tensor_of(self, value: Value) -> Any:
        return private.tensor_on(value.array)

    def ragged(self, values: Any, splits: Sequence[Any]) -> Any:
        return tf.RaggedTensor.from_nested_row_splits(values, splits, validate=False)

    def bytes_held(self, tape: Any) -> int | None:
        return 0 if private.raw_tape(tape) is None else None
