"""The numpy engine, as a Backend."""

import contextlib
import os
import sys
import weakref
from collections.abc import Iterator
from typing import Any

from tapelab.backends.backend import Backend, CellOptions, LayerParts, Watchlist
from tapelab.backends.numpy.capture import NumpyCapture
from tapelab.backends.numpy.observer import NumpyObserver
from tapelab.engine import nest
from tapelab.engine.autodiff.gradient_tape import GradientTape
from tapelab.engine.autodiff.memory import bytes_held
from tapelab.engine.errors import OpError
from tapelab.engine.state import changed, thread, unrecorded
from tapelab.engine.tape import Tape
from tapelab.engine.tensor import Operand, Tensor, new_id
from tapelab.engine.variable import Variable
from tapelab.trace.facts import VariableInfo
from tapelab.trace.tracer import TapeState, Tracer
from tapelab.trace.values import Numbers, Provenance, Value


class NumpyBackend(Backend):
    name = "tapelab's `tf`"
    folders = (os.path.dirname(nest.__file__) + os.sep,)
    packages = ("tapelab.",)
    operand_types, tape_types = (Operand,), (GradientTape,)
    # What the engine raises on purpose, and the modules that raise it.
    refusals = (OpError, AttributeError, LookupError, RuntimeError, TypeError, ValueError)
    modules = ("tapelab.engine", "tapelab.ops", "tapelab.tf")
    clock = staticmethod(new_id)

    def __init__(self) -> None:
        super().__init__()
        self._observer: NumpyObserver | None = None  # of plain cells, in every thread
        # By tape: how many entries it had when it was last weighed, and its bytes then.
        self._weighed: weakref.WeakKeyDictionary[Tape, tuple[int, int]] = (
            weakref.WeakKeyDictionary()
        )

    def report_to(self, watchlist: Watchlist | None) -> None:
        if self._observer is not None and watchlist is self.watchlist:
            self._observer.start_over()
            if not any(getattr(o, "watchlist", None) for o in thread.state.observers):
                thread.state.observers += (self._observer,)
            return
        super().report_to(watchlist)
        thread.all.forget(self._observer)
        self._observer = None if watchlist is None else NumpyObserver(self, watchlist)
        if self._observer is not None:
            thread.all.observe(self._observer)

    def capture(self, tracer: Tracer, options: CellOptions) -> NumpyCapture:
        return NumpyCapture(self, tracer, options)

    @contextlib.contextmanager
    def unobserved(self) -> Iterator[None]:
        with unrecorded(), changed(observers=(), builder=None):
            yield

    def leaves(self, structure: Any) -> list[Any]:
        return nest.flatten(structure)

    def layer_parts(self, thing: Any) -> LayerParts | None:
        # Importing Keras's imitation for this would slow every start.
        kind = getattr(sys.modules.get("tapelab.tf.keras._core.layer"), "Layer", ())
        if not issubclass(type(thing), kind) or "name" not in vars(thing):
            return None
        # The layer's own lists would settle the order of its weights sooner than its code does.
        held = list(sys.modules["tapelab.tf._module"].contents([*vars(thing).values()], sort=False))
        weights = [x._id for x in held if isinstance(x, Variable)]
        return LayerParts(thing.name, weights, [x for x in held if isinstance(x, kind)])

    def id_of(self, thing: Operand | GradientTape) -> int:
        return thing._id

    def numbers_of(self, operand: Operand) -> Numbers | None:
        return operand._value if hasattr(operand._value, "tolist") else None

    def dtype_of(self, operand: Operand) -> Any:
        return operand._value.dtype

    def provenance_of(self, operand: Operand) -> Provenance | None:
        provenance: Provenance | None = operand._provenance
        return provenance

    def variable_info(self, operand: Operand) -> VariableInfo | None:
        if not isinstance(operand, Variable):
            return None
        name = operand.name.removesuffix(":0")
        return VariableInfo(
            name, operand.trainable, operand._trainable, getattr(operand, "path", "")
        )

    def tensor_of(self, value: Value) -> Tensor:
        return Tensor(value.array)

    def state_of(self, tape: GradientTape) -> TapeState:
        followed = None if tape._tape is None else tape._tape.followed
        return TapeState(
            tape._id,
            bool(tape._persistent),
            tape._watch_accessed_variables,
            followed,
            followed is not None and not followed,
            tape._used_up,
            tape._recording,
        )

    def bytes_held(self, tape: GradientTape) -> int:
        """Counting takes a walk along the whole tape, so do it only when the tape has grown."""
        inner = tape._tape
        if inner is None:
            return 0
        if inner not in self._weighed or self._weighed[inner][0] != len(inner.entries):
            self._weighed[inner] = len(inner.entries), bytes_held(inner.entries)
        return self._weighed[inner][1]
