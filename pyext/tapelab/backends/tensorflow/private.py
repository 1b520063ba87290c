"""Every name that TensorFlow and Keras do not promise to keep.

Without one that `_name` or `code_of` finds, only one hook or label is lost, and recordings say so.
Without any other, nothing could be observed, and the import fails.
"""

import contextlib
import inspect
import pkgutil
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
from keras.src.ops.operation import Operation
from keras.src.optimizers.base_optimizer import BaseOptimizer
from tensorflow.python import pywrap_tfe
from tensorflow.python.eager import backprop, context, core, execute, record
from tensorflow.python.eager import tape as raw_tapes
from tensorflow.python.eager.polymorphic_function.polymorphic_function import Function
from tensorflow.python.framework import (
    func_graph,
    op_callbacks,
    op_def_library,
    op_def_registry,
    ops,
)
from tensorflow.python.framework.composite_tensor_gradient import get_flat_tensors_for_gradients
from tensorflow.python.ops import resource_variable_ops
from tensorflow.python.trackable import data_structures

__all__ = [
    "BaseOptimizer",
    "Function",
    "KerasTensor",
    "KerasVariable",
    "Layer",
    "Loss",
    "Operation",
]

EagerTensor, Variable = ops.EagerTensor, resource_variable_ops.BaseResourceVariable
PlainVariable, FuncGraph = resource_variable_ops.ResourceVariable, func_graph.FuncGraph
ListWrapper, PROXIES = (
    data_structures.List,
    (data_structures._DictWrapper, data_structures._TupleWrapper),
)

KernelError = core._NotOkStatusException  # before it is turned into one of `tf.errors`

next_id: Callable[[], int] = pywrap_tfe.TFE_Py_UID
are_tapes_stopped: Callable[[], bool] = pywrap_tfe.TFE_Py_TapeSetIsStopped
is_eager: Callable[[], bool] = context.executing_eagerly  # without tf's wrappers around it
add_to_the_graph = op_def_library.apply_op
stop_recording = record.stop_recording
record_gradient = backprop.record_gradient
add_op_callback = op_callbacks.add_op_callback
push_tape, pop_tape = raw_tapes.push_tape, raw_tapes.pop_tape
gradient_function_of = ops.get_gradient_function
_fast_path, _gradient_function = pywrap_tfe.TFE_Py_FastPathExecute, backprop._gradient_function
_execute = execute.quick_execute
_registry = ops._gradient_registry
Composite, differentiated_in = tf.__internal__.CompositeTensor, get_flat_tensors_for_gradients


class Name(NamedTuple):
    """Something that a hook goes around."""

    owner: Any  # a class or a module; or its path, if it was not found
    name: str

    def __str__(self) -> str:
        return f"{getattr(self.owner, '__name__', self.owner)}.{self.name}"


missing: list[Name] = []  # the functions whose frames cannot be recognised


def _name(owner: Any, name: str) -> Name:
    with contextlib.suppress(ImportError, AttributeError):
        owner = pkgutil.resolve_name(owner) if isinstance(owner, str) else owner
    return Name(owner, name)


def code_of(owner: Any, name: str, inner: str | None = None) -> CodeType:
    """Of a function, or of one that is defined inside it. If it is missing, code of no frame."""
    where = _name(owner, name)
    try:
        code: CodeType = inspect.unwrap(getattr(*where)).__code__
        codes = {c.co_name: c for c in code.co_consts if isinstance(c, CodeType)}
        return code if inner is None else codes[inner]
    except (AttributeError, KeyError):
        missing.append(where)
        return compile("", str(where), "exec")


# Frames that say where an op belongs.
LAYER_CALL, LOSS_CALL = code_of(Layer, "__call__"), code_of(Loss, "__call__")
OPERATION_CALL = code_of(Operation, "__call__")
KERAS_STEP = code_of(keras.Model, "_make_function", "one_step_on_data")
METRIC_UPDATE = code_of(keras.metrics.Mean, "update_state")
BUILD_LOSSES = code_of("keras.src.trainers.compile_utils:CompileLoss", "build")
KERAS_LOOPS = [
    code_of(keras.Model, name) for name in ("fit", "evaluate", "train_on_batch", "test_on_batch")
]
TRACING = code_of(func_graph, "func_graph_from_py_func")
CONVERTED_CALL = code_of("tensorflow.python.autograph.impl.api", "converted_call")

_CUSTOM_GRADIENT = "tensorflow.python.ops.custom_gradient"
_FUNCTIONS = "tensorflow.python.eager.polymorphic_function"
FAST_PATH = _name(pywrap_tfe, "TFE_Py_FastPathExecute")
MAKE_CONSTANT = _name("tensorflow.python.framework.constant_op", "convert_to_eager_tensor")
MAKE_VARIABLE = _name(PlainVariable, "_init_from_args")
VARIABLE_ACCESSED = _name(resource_variable_ops, "variable_accessed")
RECORD_OPERATION = _name(record, "record_operation")
CUSTOM_GRADIENT = _name(_CUSTOM_GRADIENT, "_eager_mode_decorator")
NUMPY_FUNCTION = _name("tensorflow.python.ops.script_ops", "py_func_common")
CALL_PYTHON = _name("tensorflow.python.ops.script_ops:FuncRegistry", "__call__")
MAKE_GRAPH = _name(FuncGraph, "__init__")
ADD_GRAPH_OP = _name(FuncGraph, "_create_op_internal")
GRAPH_GRADIENTS = _name("tensorflow.python.ops.gradients_util", "_GradientsHelper")
GRADIENTS_OPTIONS = (  # its parameters after `ys` and `xs`
    "grad_ys",
    "name",
    "colocate_gradients_with_ops",
    "gate_gradients",
    "aggregation_method",
    "stop_gradients",
    "unconnected_gradients",
    "src_graph",
)
CALL_FUNCTION = _name(Function, "__call__")
FIND_OR_TRACE = _name(f"{_FUNCTIONS}.tracing_compilation", "_maybe_define_function")
CALL_CONCRETE = _name(f"{_FUNCTIONS}.concrete_function:ConcreteFunction", "_call_flat")
RUN_SESSION = _name(tf.compat.v1.Session.__base__, "run")
TENSOR_CLASS = ops._EagerTensorBase
_REQUIRED = (
    EagerTensor._id,
    EagerTensor._numpy_internal,
    FuncGraph._get_function,
    raw_tapes.Tape._tape,
    pywrap_tfe.TFE_Py_TapeWatchedVariables,
)


# Many of these are asked at every op, and a getter costs less than a function of ours.
id_of: Callable[[Any], int] = attrgetter("_id")
handle_of = attrgetter("_handle")  # of a PlainVariable
raw_tape = attrgetter("_tape")  # None before the tape's first block, and once it is used up
is_recording: Callable[[Any], bool] = attrgetter("_recording")
inner_variable = attrgetter("_value")  # of a Keras weight; None until it has a value
variables_of = attrgetter("_trainable_variables")  # those that an optimizer was built for
count_of: Callable[[Any], int] = methodcaller("_num_elements")  # of an eager tensor
shape_of: Callable[[Any], tuple[int, ...]] = methodcaller("_shape_tuple")
type_number_of = methodcaller("_datatype_enum")
rate_of = attrgetter("_learning_rate")  # of an optimizer: a variable, a schedule or a function
variables_used_by = attrgetter("_watched_variables")  # a graph, even if its tracing failed
graph_of = attrgetter("_func_graph")  # of a concrete function
serial_of: Callable[[Any], int] = attrgetter("_id")  # a graph's ops are numbered as they are added
# On a CPU it shares the tensor's memory, which TensorFlow then never writes to.
array_of = methodcaller("_numpy_internal")


def tensor_on(array: Any) -> Any:
    """Unlike tf.constant, it may share the array's memory. Neither of them ever changes."""
    eager = context.context()
    eager.ensure_initialized()
    return EagerTensor(array, eager.device_name, None)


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
    """The variable's value. Neither tapes nor op callbacks are told of the read."""
    attrs = "dtype", variable.dtype.as_datatype_enum
    return _execute(b"ReadVariableOp", 1, [variable.handle], attrs, context.context())[0]


def reader_of(variables: Sequence[Any]) -> Callable[[Sequence[Any]], list[Any]]:
    """A function to read these variables, with one kernel if it can. It is handed them again, so
    that it keeps none alive."""
    devices = {variable.handle.device for variable in variables}
    if len(devices) != 1 or "CPU" not in devices.pop() or op_def("_ReadVariablesOp") is None:
        return lambda variables: [*map(read, variables)]
    attrs = "N", len(variables), "dtypes", [v.dtype.as_datatype_enum for v in variables]

    def read_all(variables: Sequence[Any]) -> list[Any]:
        handles = [variable.handle for variable in variables]
        return list(_execute(b"_ReadVariablesOp", len(handles), handles, attrs, context.context()))

    return read_all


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
        _execute(name.encode(), outputs, list(inputs), tuple(given), context.context()) or ()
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


def share_function(op: Any, function: Any, graph: Any) -> None:
    """Let another graph call the function that one of an op's attributes names."""
    graph._add_function_recursive(op.graph._get_function(function.name))


def kept_from_autograph(error: Exception) -> Exception:
    """AutoGraph would turn an error of a class that it does not know into a StagingError."""
    vars(error)["ag_pass_through"] = True
    return error


def source_map_in(converted_call: Any) -> Any:
    """From a frame of CONVERTED_CALL: by line of the code that AutoGraph wrote, the user's."""
    return getattr(converted_call.f_locals.get("converted_f"), "ag_source_map", None)


def overriding_gradient(op: Any) -> Any:
    """The rule that tf.custom_gradient gave a graph's op, if any."""
    if op.type != "IdentityN" or "_gradient_op_type" not in op.node_def.attr:
        return None
    return inspect.getclosurevars(gradient_function_of(op)).nonlocals.get("tape_grad_fn")


def override_gradient(op: Any, rule: Callable[..., Any]) -> None:
    """Put another in the place of that rule."""
    registered = gradient_function_of(op)
    cells = dict(zip(registered.__code__.co_freevars, registered.__closure__, strict=True))
    cells["tape_grad_fn"].cell_contents = rule


def parts_of_rule(rule: Callable[..., Any]) -> tuple[Callable[..., Any], int]:
    """Of such a rule: the user's function, and how many of the op's inputs are results."""
    closure = inspect.getclosurevars(inspect.unwrap(rule)).nonlocals
    return closure["grad_fn"], closure["flat_result_len"]


def captured_by(symbol: Any) -> Any:
    """The other graph's tensor that it stands for, if any.

    The gradient of a branch or of a loop's body gets the forward pass's tensors indirectly.
    """
    graph = symbol.graph
    keys = {key for key, x in getattr(graph, "_indirect_captures", {}).items() if x is symbol}
    if keys:
        forward = (y for op in graph._forward_graph.get_operations() for y in op.outputs)
        return next((y for y in forward if ops.tensor_id(y) in keys), None)
    return next((outer for outer, inner in getattr(graph, "captures", ()) if inner is symbol), None)


def components_of(composite: Any) -> Any:
    return tf.type_spec_from_value(composite)._to_components(composite)


def is_recompute_grad(function: Callable[..., Any]) -> bool:
    return function.__module__ == _CUSTOM_GRADIENT and "recompute_grad" in function.__qualname__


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
    are_copies = ["_distributed_container" in getattr(x, "__dict__", ()) for x in arguments]
    return bool(tf.distribute.has_strategy()) or any(are_copies)


def serialised(options: tf.data.Options) -> bytes:
    return bytes(options._to_proto().SerializeToString())


def is_penalising(callee: Any) -> bool:
    """Whether `Layer.__call__` called this frame from its loop over the activity regulariser."""
    return "output" in callee.f_back.f_locals and callee.f_code.co_name != "_set_mask_metadata"
