"""From the kernels that ran, the records that the numpy engine would have made."""

import weakref
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tapelab.backends.provenance import provenance_from
from tapelab.backends.tensorflow import operands, private
from tapelab.backends.tensorflow.kernels import (
    KernelCall,
    attrs_of,
    kernel_for,
    kernel_named,
    plain_attrs,
)
from tapelab.backends.tensorflow.operands import id_of, note_on
from tapelab.backends.tensorflow.private import EagerTensor
from tapelab.backends.tensorflow.thread_state import thread
from tapelab.common.frames import CallStack
from tapelab.source.call_stacks import users_frame
from tapelab.trace.op_info import OpInfo

CONST, READ, REWRAP = (kernel_named(name).info for name in ("Const", "ReadVariableOp", "Rewrap"))
UPDATES = {"AssignAddVariableOp": "AddV2", "AssignSubVariableOp": "Sub"}
_GATHERS = {"ResourceGather": "GatherV2", "ResourceGatherNd": "GatherNd"}


def note_kernel_call(
    name: str,
    given: Sequence[Any],
    attrs: Sequence[Any],
    outputs: Sequence[Any],
) -> None:
    """One call of a kernel. Call it muted."""
    inputs = [x if type(x) is EagerTensor else tf.convert_to_tensor(x) for x in given]
    outputs = [y for y in outputs if y is not None]
    if inputs and inputs[0].dtype is tf.resource:
        _note_resource_kernel(name, inputs, attrs, outputs)
    elif name == "OptionalGetValue":  # a dataset's next batch, as Keras takes it
        note_op(CONST, [], outputs, {})
    elif name == "Identity" and (copies := thread.pending.get("results")) is not None:
        copies.append(inputs[0])  # of a custom gradient, whose record will stand for this one
    elif outputs and (dtype := outputs[0].dtype) is not tf.resource and dtype is not tf.variant:
        _note_kernel(name, inputs, attrs, outputs)


def _note_kernel(name: str, inputs: list[Any], attrs: Sequence[Any], outputs: list[Any]) -> None:
    kernel, call_stack = kernel_for(name, attrs), thread.here()
    positions = range(len(inputs))[kernel.data]
    data, settings = inputs[kernel.data], inputs[: positions.start] + inputs[positions.stop :]
    note_constants(inputs, call_stack)
    generator = kernel.info if kernel.generates else _generator_among(data)
    if generator is not None and all(_is_made_here(x, call_stack) for x in data):
        # tf.random.normal is three kernels, but all that the code sees is one new tensor.
        note_op(generator if not generator.inputs else CONST, [], outputs, {}, call_stack)
        note_on(outputs[0]).generator = generator
        return
    for x in settings:
        if note_on(x).provenance is not None and not _is_made_here(x, call_stack):
            for observer in thread.observers:
                observer.escaped(x, "index")
    arrays = tuple(map(operands.numbers_of, settings))
    call = KernelCall(name, plain_attrs(attrs), positions, arrays, len(outputs))
    note_op(kernel.info, data, outputs[kernel.outputs], attrs_of(call), call_stack)


def _note_resource_kernel(
    name: str, inputs: list[Any], attrs: Sequence[Any], outputs: list[Any]
) -> None:
    handle, *others = inputs
    variable, before = variable_behind(handle), thread.pending.pop("before", None)
    if variable is None:
        if name == "AssignVariableOp":
            thread.pending["initial"] = others[0]
        elif outputs and outputs[0].dtype not in (tf.resource, tf.variant):
            note_op(CONST, [], outputs, {})  # such as a dataset's next batch
    elif name == "ReadVariableOp":
        note_read(variable, outputs[0])
    elif name in _GATHERS:
        whole = note_read(variable, private.read(variable))
        given = dict(zip(attrs[::2], attrs[1::2], strict=True))
        types = "Tparams", whole.dtype, "Tindices", others[0].dtype
        if name == "ResourceGather":
            others.append(tf.constant(batch_dims := given.get("batch_dims") or 0))
            types += "batch_dims", batch_dims, "Taxis", tf.int32  # type: ignore[assignment]
        _note_kernel(_GATHERS[name], [whole, *others], types, outputs)
    elif name == "AssignVariableOp":
        note_assignment(variable, others[0])
    elif name in UPDATES and before is not None:
        after = private.read(variable)
        with private.stop_recording():
            pair = [note_read(variable, before), others[0]]
            _note_kernel(UPDATES[name], pair, ("T", after.dtype), [after])
        note_assignment(variable, after)
    elif not outputs and private.op_def(name) is not None and name != "DestroyResourceOp":
        after, floats = private.read(variable), [x for x in others if x.dtype.is_floating]
        with private.stop_recording():
            note_op(kernel_named(name).info, floats, [after], {})
        note_assignment(variable, after)


def note_op(
    op: OpInfo,
    inputs: Sequence[Any],
    outputs: Sequence[Any],
    attrs: dict[str, Any],
    call_stack: CallStack | None = None,
    rule: Any = None,
) -> None:
    if call_stack is None:
        call_stack = thread.here()
        note_constants(inputs, call_stack)
    if not outputs:
        return
    if op.recorded and thread.mirrors:
        _follow([*map(id_of, inputs)], outputs)
    origins, line = [note_on(x).provenance for x in inputs], users_frame(call_stack)
    for y in outputs:
        note_on(y).provenance = provenance_from(line, origins, id_of(y))
    for observer in thread.observers:
        tracer, watchlist = observer.tracer, observer.watchlist
        for x in inputs if watchlist and watchlist.constants and not thread.is_asking else ():
            if watchlist and id_of(x) in watchlist.constants:
                watchlist.read(observer.backend, x, [s.state for s in thread.recording()])
        if tracer is not None and tracer.wants_ops:
            ins, outs = [*map(observer.value_of, inputs)], [*map(observer.value_of, outputs)]
            if rule is not None:
                observer.keep_rule(op, rule, [*ins, *outs])
            tracer.op_ran(call_stack, op, ins, outs, attrs)


def note_read(variable: Any, tensor: Any) -> Any:
    key, call_stack, provenance = id_of(variable), thread.here(), operands.provenance_of(variable)
    if thread.mirrors:
        _follow([key], [tensor])
    note_on(tensor).provenance = provenance_from(
        users_frame(call_stack), [provenance], id_of(tensor)
    )
    for observer in thread.observers:
        tracer, watchlist = observer.tracer, observer.watchlist
        if watchlist is not None and key not in watchlist.familiar and variable.trainable:
            tapes = [mirror.state for mirror in thread.recording()]
            watchlist.read(observer.backend, variable, tapes)
        if tracer is not None and tracer.wants_ops:
            if key not in tracer.variables:
                observer.value_of(variable)
            output = observer.value_of(tensor)
            tracer.op_ran(
                call_stack,
                READ,
                [tracer.budget.value(key, output.numbers, provenance)],
                [output],
                {},
            )
    return tensor


def note_assignment(variable: Any, value: Any, first: bool = False) -> None:
    if note_on(value).unused_since is not None:
        note_constants([value], thread.here())
    for observer in thread.observers:
        observer.assigned(variable, value, first)


def variable_used(variable: Any) -> None:
    """It is about to be read, so the tapes that watch variables watch it."""
    if not thread.mirrors and variable_behind(variable.handle) is not None:
        return
    if not operands.is_eager(variable):
        return
    variable = remember(variable)
    key = id_of(variable)
    for mirror in thread.recording() if variable.trainable else ():
        if key not in mirror.variables and mirror.state.watches_variables:
            mirror.variables.add(key)
            if variable.dtype.is_floating or variable.dtype.is_complex:
                mirror.followed.add(key)
            for observer in thread.observers:
                if mirror.tape() is not None or mirror.state.id == observer.cell_tape_id:
                    observer.watched(mirror.tape() or mirror.state, variable, True)


def remember(variable: Any) -> Any:
    """Kernels are given only its handle. What `assign` returns shares that, and is passed over."""
    known = variable_behind(variable.handle)
    if known is None:
        note_on(variable.handle).variable = weakref.ref(variable)
    return variable if known is None else known


def variable_behind(handle: Any) -> Any:
    reference = note_on(handle).variable if type(handle) is EagerTensor else None
    return None if reference is None else reference()


def note_constants(tensors: Sequence[Any], call_stack: CallStack) -> None:
    """A constant that its own line uses up is a literal. Any other gets a record, belatedly."""
    for tensor in tensors:
        note = note_on(tensor) if type(tensor) is EagerTensor else None
        if note is None or note.unused_since is None:
            continue
        (time, made_at), note.unused_since = note.unused_since, None
        if _is_made_here(tensor, call_stack):
            note.provenance = None
            continue
        for observer in thread.observers:
            if observer.tracer is not None and time > observer.tracer.start:
                observer.tracer.constant_made(time, made_at, CONST, observer.value_of(tensor))


def _follow(inputs: Sequence[int], outputs: Sequence[Any]) -> None:
    for mirror in thread.recording():
        if not mirror.followed.isdisjoint(inputs):
            floats = [y for y in outputs if y.dtype.is_floating or y.dtype.is_complex]
            mirror.followed.update(map(id_of, floats))


def _is_made_here(tensor: Any, call_stack: CallStack) -> bool:
    """Whether it is a literal, or was made of nothing within the call that is now using it."""
    note = note_on(tensor)
    if note.provenance is None:
        return True
    is_fresh = note.generator is not None or id_of(tensor) in note.provenance.roots
    return is_fresh and note.provenance.call_stack == users_frame(call_stack)


def _generator_among(tensors: Sequence[Any]) -> OpInfo | None:
    for tensor in tensors:
        if (generator := note_on(tensor).generator) is not None:
            return generator
    return None
