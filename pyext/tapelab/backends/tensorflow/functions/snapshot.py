"""All that one call of a function needs to be re-executed later, as things stood before it."""

import math
import weakref
from collections import defaultdict, deque
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tapelab.backends.tensorflow import operands, private
from tapelab.backends.tensorflow.eager.records import remember, variable_behind
from tapelab.backends.tensorflow.functions import large_updates
from tapelab.backends.tensorflow.thread_state import thread
from tapelab.backends.tensorflow.tracing.graph_log import log_of
from tapelab.backends.tensorflow.tracing.graphs import survey
from tapelab.common.frames import CallStack
from tapelab.trace.budget import LARGE
from tapelab.trace.numbers import is_finite
from tapelab.trace.values import Value

_MOST_PINNED = 0.6  # of the budget. The rest is for the steps that are examined
_SIZABLE = LARGE // 16  # elements. None takes over 16 bytes, so fewer cannot be large
_RESOURCE = tf.resource.as_datatype_enum
RUN_EAGERLY = "Call it without `tf.function`, or compile the model with `run_eagerly=True`."
UNREPEATABLE = (
    "Its gradient depends on an op that cannot be run twice, such as taking a batch from an "
    "iterator.",
    "Pass the step one batch as its argument.",
)


class CannotReexecute(Exception):
    """Its arguments are two sentences: what stands in the way, and what to do about it."""


class _Used:
    """The variables that a graph is called on. It holds none of them, and is kept on the graph."""

    def __init__(self, graph: Any, arguments: Sequence[Any], handles: dict[int, Any]) -> None:
        self.handle_ids = [*map(private.id_of, handles.values())]
        variables = _variables_behind(handles, graph)
        self.others = handles.keys() - variables.keys()  # such as an iterator's
        self.is_large = large_updates.is_large_model(variables.values())
        slots = large_updates.large_slots(graph, arguments, variables) if self.is_large else ()
        kept = {key: variable for key, variable in variables.items() if key not in slots}
        self.keys, self.references = list(kept), [*map(weakref.ref, kept.values())]
        self.weights = [key for key, v in kept.items() if v.trainable and v.dtype.is_floating]
        counts = {key: variable.shape.num_elements() for key, variable in kept.items()}
        self.sizable = [key for key, count in counts.items() if count is None or count >= _SIZABLE]
        self.read = private.reader_of([*kept.values()])

    @classmethod
    def by(cls, graph: Any, arguments: Sequence[Any]) -> tuple["_Used", list[Any]]:
        """Also returns the variables themselves."""
        handles = {id(x): x for x in (*arguments, *survey(graph).handles) if _is_a_resource(x)}
        used: _Used | None = getattr(graph, "_tapelab_used", None)
        if used is not None and used.handle_ids == [*map(private.id_of, handles.values())]:
            variables = [reference() for reference in used.references]
            is_known = all(variable_behind(handles[key]) is None for key in used.others)
            if is_known and not [variable for variable in variables if variable is None]:
                return used, variables
        used = graph._tapelab_used = cls(graph, arguments, handles)
        return used, [reference() for reference in used.references]


class Snapshot:
    def __init__(
        self, graph: Any, arguments: Sequence[Any], call_stack: CallStack, was_traced: bool = True
    ) -> None:
        self.graph, self.arguments, self.call_stack = graph, arguments, call_stack
        self.earlier_calls: int = getattr(log_of(graph), "calls", 0)
        self.step = self.batch_size = 0  # in a loop: its number, and its inputs' rows
        self.batches: dict[Any, Sequence[Any]] = {}  # by the op that takes each from an iterator
        self._used, self._variables = used, variables = _Used.by(graph, arguments)
        self.is_large, self.has_other_resources = used.is_large, bool(used.others)
        # If tracing failed, the variables that it made have no value. The graph gives them one.
        pairs = () if was_traced else zip(used.keys, variables, strict=True)
        self.unset = {key for key, variable in pairs if not variable.is_initialized()}
        values = [*map(_value_or_zeros, variables)] if self.unset else used.read(variables)
        # By the `id` of a variable's handle, the variable and its value. A read makes no copy:
        # TensorFlow does that when it next writes.
        self.variables = dict(zip(used.keys, zip(variables, values, strict=True), strict=True))
        self._pins: list[Value] = []
        # What each of the function's calls into Python returned, so that none is made again.
        self.python_results: defaultdict[str, deque[Any]] = defaultdict(deque)
        rates = [e.rate for e in survey(graph).updates if type(e.rate) is private.EagerTensor]
        self.rates_set_at = {id(x): operands.note_on(x).set_at for x in rates if _is_a_resource(x)}
        self.data: list[Any] = []  # what the caller handed it, without iterators and variables
        self.outputs: Sequence[Any] | None = None  # of the real call
        # By the same keys as `variables`. All but the weights go once the figures have been read.
        self.after: dict[int, Any] = {}
        self.weights_after: dict[int, Any] = {}

    @property
    def caller(self) -> CallStack:
        """Its call stack, without the function's own label."""
        return self.call_stack[1:] if isinstance(self.call_stack[0], str) else self.call_stack

    @property
    def whole_batch(self) -> list[Any]:
        return [*self.data, *(x for batch in self.batches.values() for x in batch)]

    def fill_unset_variables(self) -> bool:
        """A variable that was made in a trace that failed has no value. True if there was one."""
        unset = {k: v for k, (v, value) in self.variables.items() if value.shape != v.shape}
        rng = np.random.default_rng(0)
        for key, variable in unset.items():
            numbers = rng.uniform(0, 0.1, variable.shape).astype(variable.dtype.as_numpy_dtype)
            self.variables[key] = variable, tf.constant(numbers)
        return bool(unset)

    def read_results(self, result: Any) -> None:
        leaves = tf.nest.flatten(result, expand_composites=True)
        self.outputs = [y for y in leaves if type(y) is private.EagerTensor]
        if survey(self.graph).has_tapes:
            self.after = dict(zip(self._used.keys, self._used.read(self._variables), strict=True))
            self.weights_after = {key: self.after[key] for key in self._used.weights}

    def pin(self) -> bool:
        """Charge the recording for what this holds. False if that leaves it too little room."""
        keys, after = self._used.sizable, self.weights_after
        tensors = [self.variables[key][1] for key in keys] + [after[k] for k in keys if k in after]
        tensors += [*self.arguments, *(self.outputs or ())]
        tensors += [x for batch in self.batches.values() for x in batch]
        sizable = [x for x in tensors if private.count_of(x) >= _SIZABLE]
        large = [x for x in sizable if large_updates.size_of(x) >= LARGE and operands.is_on_cpu(x)]
        budgets = [tracer.budget for tracer in thread.tracers] if large else []
        self._pins = [pin for budget in budgets for pin in budget.pin(map(private.array_of, large))]
        return all(budget.pinned <= _MOST_PINNED * budget.limit for budget in budgets)


def _is_a_resource(tensor: Any) -> bool:
    return bool(private.type_number_of(tensor) == _RESOURCE)


def _value_or_zeros(variable: Any) -> Any:
    is_set = variable.is_initialized()
    return private.read(variable) if is_set else tf.zeros(variable.shape, variable.dtype)


def _variables_behind(handles: dict[int, Any], graph: Any) -> dict[int, Any]:
    if any(variable_behind(handle) is None for handle in handles.values()):
        for variable in filter(operands.is_eager, graph.variables):
            remember(variable)
    variables = {key: variable_behind(handle) for key, handle in handles.items()}
    return {key: variable for key, variable in variables.items() if variable is not None}


def are_finite(tensors: Sequence[Any]) -> bool:
    floats = [x for x in tensors if type(x) is private.EagerTensor and x.dtype.is_floating]
    return all(map(_is_finite, map(private.array_of, floats)))


def _is_finite(array: Any) -> bool:
    if not array.ndim:  # as a step's results mostly are
        return math.isfinite(array)
    with np.errstate(all="ignore"):
        return is_finite(array)


def copy_of(variable: Any, value: Any) -> Any:
    """A variable that the recording takes for the user's own."""
    copy = tf.Variable(value, trainable=variable.trainable)
    operands.note_on(copy.handle).original = variable
    return remember(copy)
