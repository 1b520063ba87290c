"""Every name that TensorFlow and Keras do not promise to keep. A missing one fails the import."""

import contextlib
import inspect
from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter, methodcaller
from types import CodeType
from typing import Any, NamedTuple

import keras
import tensorflow as tf
from keras.src.backend.common.global_state import get_global_attribute
from keras.src.backend.common.keras_tensor import KerasTensor
from keras.src.backend.common.variables import Variable as KerasVariable
from keras.src.layers.layer import Layer
from keras.src.losses.loss import Loss
from keras.src.optimizers.base_optimizer import BaseOptimizer
from keras.src.trainers.compile_utils import CompileLoss
from tensorflow.python import pywrap_tfe
from tensorflow.python.autograph.impl import api as autograph
from tensorflow.python.eager import backprop, context, execute, record
from tensorflow.python.eager import tape as raw_tapes
from tensorflow.python.eager.polymorphic_function import tracing_compilation
from tensorflow.python.eager.polymorphic_function.concrete_function import ConcreteFunction
from tensorflow.python.eager.polymorphic_function.polymorphic_function import Function
from tensorflow.python.framework import constant_op, func_graph, op_callbacks, op_def_registry, ops
from tensorflow.python.ops import custom_gradient, gradients_util, resource_variable_ops, script_ops
from tensorflow.python.trackable import data_structures

__all__ = ["BaseOptimizer", "KerasTensor", "KerasVariable", "Layer", "Loss"]

EagerTensor, Variable = ops.EagerTensor, resource_variable_ops.BaseResourceVariable
PlainVariable, FuncGraph = resource_variable_ops.ResourceVariable, func_graph.FuncGraph
ListWrapper, PROXIES = (
    data_structures.List,
    (data_structures._DictWrapper, data_structures._TupleWrapper),
)
# Objects of these types may hold a user's code, or be given attributes by it.
STATEFUL_TYPES = Layer, Loss, keras.Metric, BaseOptimizer, tf.Module, Function

next_id: Callable[[], int] = pywrap_tfe.TFE_Py_UID
are_tapes_stopped: Callable[[], bool] = pywrap_tfe.TFE_Py_TapeSetIsStopped
is_eager: Callable[[], bool] = context.executing_eagerly  # without tf's wrappers around it
stop_recording = record.stop_recording
record_gradient = backprop.record_gradient
add_op_callback = op_callbacks.add_op_callback
push_tape, pop_tape = raw_tapes.push_tape, raw_tapes.pop_tape
gradient_function_of = ops.get_gradient_function
_fast_path, _gradient_function = pywrap_tfe.TFE_Py_FastPathExecute, backprop._gradient_function
_registry = ops._gradient_registry


def _inner_code(function: Callable[..., Any], name: str) -> CodeType:
    codes = {getattr(code, "co_name", None): code for code in function.__code__.co_consts}
    if name not in codes:
        raise AttributeError(f"{function.__qualname__} has no {name}")
    code: CodeType = codes[name]
    return code


# Frames that say where an op belongs.
LAYER_CALL, LOSS_CALL = (inspect.unwrap(kind.__call__).__code__ for kind in (Layer, Loss))
LOOPING_LAYERS = keras.layers.RNN, keras.layers.TimeDistributed
KERAS_STEP = _inner_code(keras.Model._make_function, "one_step_on_data")
METRIC_UPDATE = inspect.unwrap(keras.metrics.Mean.update_state).__code__
BUILD_LOSSES = inspect.unwrap(CompileLoss.build).__code__
KERAS_LOOPS = [
    inspect.unwrap(getattr(keras.Model, name)).__code__
    for name in ("fit", "evaluate", "train_on_batch", "test_on_batch")
]
TRACING = func_graph.func_graph_from_py_func.__code__
CONVERTED_CALL = autograph.converted_call.__code__


class Name(NamedTuple):
    """Something that a hook goes around."""

    owner: Any
    name: str


def _name(owner: Any, name: str) -> Name:
    getattr(owner, name)
    return Name(owner, name)


FAST_PATH = _name(pywrap_tfe, "TFE_Py_FastPathExecute")
MAKE_CONSTANT = _name(constant_op, "convert_to_eager_tensor")
MAKE_VARIABLE = _name(resource_variable_ops.ResourceVariable, "_init_from_args")
VARIABLE_ACCESSED = _name(resource_variable_ops, "variable_accessed")
RECORD_OPERATION = _name(record, "record_operation")
CUSTOM_GRADIENT = _name(custom_gradient, "_eager_mode_decorator")
NUMPY_FUNCTION = _name(script_ops, "py_func_common")
CALL_PYTHON = _name(script_ops.FuncRegistry, "__call__")
MAKE_GRAPH = _name(FuncGraph, "__init__")
ADD_GRAPH_OP = _name(FuncGraph, "_create_op_internal")
GRAPH_GRADIENTS = _name(gradients_util, "_GradientsHelper")
CALL_FUNCTION = _name(Function, "__call__")
FIND_OR_TRACE = _name(tracing_compilation, "_maybe_define_function")
CALL_CONCRETE = _name(ConcreteFunction, "_call_flat")
RUN_SESSION = _name(tf.compat.v1.Session.__base__, "run")
TENSOR_CLASS = ops._EagerTensorBase
_CHECKED = [
    _name(EagerTensor, "_id"),
    _name(EagerTensor, "_numpy_internal"),
    _name(FuncGraph, "_get_function"),
    _name(raw_tapes.Tape, "_tape"),
    _name(pywrap_tfe, "TFE_Py_TapeWatchedVariables"),
]


# Many of these are asked at every op, and a getter costs less than a function of ours.
id_of: Callable[[Any], int] = attrgetter("_id")
handle_of = attrgetter("_handle")  # of a PlainVariable
raw_tape = attrgetter("_tape")  # None before the tape's first block, and once it is used up
is_recording: Callable[[Any], bool] = attrgetter("_recording")
inner_variable = attrgetter("_value")  # of a Keras weight; None until it has a value
own_weights = attrgetter("_trainable_variables")  # of a layer, without its sublayers'
variables_of = attrgetter("_trainable_variables")  # those that an optimizer was built for
graph_of = attrgetter("_func_graph")  # of a concrete function
serial_of: Callable[[Any], int] = attrgetter("_id")  # a graph's ops are numbered as they are added
# On a CPU it shares the tensor's memory, which TensorFlow then never writes to.
array_of = methodcaller("_numpy_internal")


def tensor_on(array: Any) -> Any:
    """Unlike tf.constant, it may share the array's memory. Neither of them ever changes."""
    eager = context.context()
    eager.ensure_initialized()
    return EagerTensor(array, eager.device_name, None)


def constant_rate(optimizer: Any) -> float | None:
    """None for a schedule, which is not called. Text keeps float32's 0.001 from gaining digits."""
    with tf.init_scope():
        rate = optimizer._learning_rate
        is_constant = isinstance(rate, KerasVariable) and is_eager()
        return float(str(rate.numpy())) if is_constant else None


def keras_name_counts() -> Any:
    """How Keras knows to call the next layer `dense_3`."""
    return get_global_attribute("object_name_uids")


def callbacks() -> list[Any]:
    """This thread's op callbacks: the very list that TensorFlow goes through."""
    found: list[Any] = context.context().op_callbacks
    return found


def remove_op_callback(callback: Callable[..., None]) -> None:
    if callback in callbacks():
        op_callbacks.remove_op_callback(callback)


def variables_on(tape: Any) -> Sequence[Any]:
    """Those that it watches now. Unlike `watched_variables`, it leaves the tape as it is."""
    return () if tape._tape is None else pywrap_tfe.TFE_Py_TapeWatchedVariables(tape._tape._tape)


def settings_of(tape: Any) -> tuple[bool, bool]:
    """Whether it is persistent, and whether it watches variables."""
    return bool(tape._persistent), bool(tape._watch_accessed_variables)


def read(variable: Any) -> Any:
    """The variable's value. No tape sees the read."""
    was_on = not are_tapes_stopped()
    pywrap_tfe.TFE_Py_TapeSetStopOnThread()
    try:
        return _fast_path(
            context.context(), "ReadVariableOp", None, variable.handle, "dtype", variable.dtype
        )
    finally:
        if was_on:
            pywrap_tfe.TFE_Py_TapeSetRestartOnThread()


def value_of(variable: Any) -> Any:
    """`variable.value()`. For an ordinary variable, without its scopes, which cost as much."""
    if type(variable) is not PlainVariable or variable._caching_device is not None:
        return variable.value()
    touch(variable)
    return _fast_path(
        context.context(), "ReadVariableOp", None, variable._handle, "dtype", variable._dtype
    )


def touch(variable: Any) -> None:
    """Let the tapes, and our own hook, know that a variable is about to be read."""
    resource_variable_ops.variable_accessed(variable)


def record_operation(name: str, outputs: Any, inputs: Any, backward: Callable[..., Any]) -> None:
    pywrap_tfe.TFE_Py_TapeSetRecordOperation(name, outputs, inputs, backward, None)


def run_kernel(name: str, inputs: Sequence[Any], attrs: Sequence[Any], outputs: int) -> list[Any]:
    """Neither tapes nor op callbacks are told of it. `attrs` has names and values in turn."""
    given = [
        part
        for pair in zip(attrs[::2], attrs[1::2], strict=True)
        if pair[1] is not None
        for part in pair
    ]
    return list(
        execute.quick_execute(name.encode(), outputs, list(inputs), tuple(given), context.context())
        or ()
    )


def run_rule(
    name: str,
    attrs: Sequence[Any],
    inputs: Any,
    outputs: Any,
    upstream: Any,
    skipped: Sequence[int],
) -> list[Any]:
    sent = _gradient_function(
        name, tuple(attrs), len(inputs), inputs, outputs, upstream, tuple(skipped), ""
    )
    return list(sent) if isinstance(sent, (list, tuple)) else [sent]


def has_gradient(kernel: str) -> bool:
    try:
        return _registry.lookup(kernel) is not None
    except LookupError:
        return False


def op_def(kernel: str) -> Any:
    """None for the name of a function."""
    return op_def_registry.get(kernel)


def called_graph(op: Any, function: Any) -> Any:
    """The graph of the function that one of an op's attributes names."""
    return op.graph._get_function(function.name).graph


def source_map_in(converted_call: Any) -> Any:
    """From a frame of CONVERTED_CALL: by line of the code that AutoGraph wrote, the user's."""
    return getattr(converted_call.f_locals.get("converted_f"), "ag_source_map", None)


def overriding_gradient(op: Any) -> Any:
    """The rule that tf.custom_gradient gave a graph's op, if any."""
    if op.type != "IdentityN" or "_gradient_op_type" not in op.node_def.attr:
        return None
    return inspect.getclosurevars(gradient_function_of(op)).nonlocals.get("tape_grad_fn")


def parts_of_rule(rule: Callable[..., Any]) -> tuple[Callable[..., Any], int]:
    """Of such a rule: the user's function, and how many of the op's inputs are results."""
    closure = inspect.getclosurevars(rule).nonlocals
    return closure["grad_fn"], closure["flat_result_len"]


def is_recompute_grad(function: Callable[..., Any]) -> bool:
    return (
        function.__module__ == custom_gradient.__name__
        and "recompute_grad" in function.__qualname__
    )


@contextlib.contextmanager
def seeds_set_aside() -> Iterator[None]:
    """Random ops in the block are unseeded, so they leave the seeded generators where they are."""
    eager = context.context()
    seed, eager._seed = eager._seed, None
    try:
        yield
    finally:
        eager._seed = seed


def is_distributed(arguments: Sequence[Any]) -> bool:
    """Whether a call is made in a strategy's scope, or on variables that were."""
    are_copies = (hasattr(x, "_distributed_container") for x in arguments)
    return bool(tf.distribute.has_strategy()) or any(are_copies)


def serialised(options: tf.data.Options) -> bytes:
    return bytes(options._to_proto().SerializeToString())


def is_penalising(callee: Any) -> bool:
    """Whether `Layer.__call__` called this frame from its loop over the activity regulariser."""
    return "output" in callee.f_back.f_locals and callee.f_code.co_name != "_set_mask_metadata"
