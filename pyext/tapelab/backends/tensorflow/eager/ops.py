"""Hearing eager ops, and giving constants and variables the steps that the numpy engine does."""

import sys
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from tapelab.backends.stamps import stamp_from
from tapelab.backends.tensorflow import operands, private
from tapelab.backends.tensorflow.eager.listener import Listener, Listeners
from tapelab.backends.tensorflow.hooks import Hooks
from tapelab.backends.tensorflow.kernels import (
    KernelCall,
    attrs_of,
    kernel_for,
    kernel_named,
    plain_attrs,
)
from tapelab.backends.tensorflow.operands import id_of, note_on
from tapelab.backends.tensorflow.private import EagerTensor, Variable
from tapelab.source.places import is_users, users_frame
from tapelab.trace.op_info import OpInfo
from tapelab.trace.values import Stamp
from tapelab.vocabulary import Place

CONST, READ, REWRAP = (kernel_named(name).info for name in ("Const", "ReadVariableOp", "Rewrap"))
_UPDATES = {"AssignAddVariableOp": "AddV2", "AssignSubVariableOp": "Sub"}
_GATHERS = {"ResourceGather": "GatherV2", "ResourceGatherNd": "GatherNd"}
_NEAREST = 7  # frames up from our hook, at which the caller of tf.constant can be


class OpHooks:
    def __init__(self, threads: Listeners) -> None:
        self._threads = threads

    def add_hooks(self, always: Hooks, recording: Hooks) -> None:
        always.around(private.MAKE_CONSTANT, self._make_constant)
        always.around(private.MAKE_VARIABLE, self._make_variable)
        recording.around(private.VARIABLE_ACCESSED, self._variable_accessed)
        recording.around(private.FAST_PATH, self._fast_path)
        recording.around(private.NUMPY_FUNCTION, self._numpy_function)

    def op_ran(
        self,
        name: Any,
        inputs: Any,
        attrs: Any,
        outputs: Any,
        op_name: Any = None,
        graph: Any = None,
    ) -> None:
        """TensorFlow's op callback."""
        listener = self._threads.listener
        if graph is None and not listener.is_muted and listener.observers:
            given = listener.place
            try:  # the stack is read once, for all the steps that one kernel makes
                listener.is_muted, listener.place = True, listener.here()
                hear(listener, tf.compat.as_str(name), inputs, attrs or (), outputs or ())
            except Exception as error:
                listener.failed(error)
            finally:
                listener.is_muted, listener.place = False, given

    def _fast_path(
        self, original: Callable[..., Any], context: Any, name: str, label: Any, *args: Any
    ) -> Any:
        """It reads variables without telling the callback, so they are read before it."""
        __tracebackhide__ = True
        listener = self._threads.listener
        if listener.is_muted:
            return original(context, name, label, *args)
        if not listener.observers:  # another thread is recording, and may be handed the result
            result = original(context, name, label, *args)
            with listener.guarded():
                _stamp(result, args, users_frame(listener.here()))
            return result
        if name in _UPDATES and (variable := variable_behind(args[0])) is not None:
            with listener.muted():
                listener.pending["before"] = private.read(variable)
        return original(context, name, label, *map(_read, args))

    def _make_constant(
        self, original: Callable[..., Any], value: Any, *args: Any, **kwargs: Any
    ) -> Any:
        __tracebackhide__ = True
        tensor, listener = original(value, *args, **kwargs), self._threads.listener
        if tensor is value or listener.is_muted:
            return tensor
        try:
            place = listener.here() if listener.observers else _nearby_users_line()
            if place and (line := users_frame(place)):
                note = note_on(tensor)
                note.stamp = Stamp(line, {id_of(tensor): line})
                note.unused_since = (operands.clock(), place) if listener.observers else None
        except Exception as error:
            listener.failed(error)
        return tensor

    def _make_variable(
        self, original: Callable[..., None], variable: Any, *args: Any, **kwargs: Any
    ) -> None:
        __tracebackhide__ = True
        listener = self._threads.listener
        # The recording orders values by their ids, so this one is made before the variable.
        given, copy = kwargs.get("initial_value"), None
        if listener.is_on and type(given) is EagerTensor:
            with listener.guarded(), listener.muted(), private.stop_recording():
                copy = tf.identity(given) if tf.executing_eagerly() else None
        original(variable, *args, **kwargs)
        initial = listener.pending.pop("initial", None)
        if not listener.is_muted and operands.is_eager(variable):
            with listener.guarded(), listener.muted():
                _variable_made(listener, variable, initial, copy)

    def _variable_accessed(self, original: Callable[..., None], variable: Any) -> None:
        original(variable)
        listener = self._threads.listener
        if listener.is_on and private.is_eager():
            try:
                listener.is_muted = True
                variable_used(listener, variable)
            except Exception as error:
                listener.failed(error)
            finally:
                listener.is_muted = False

    def _numpy_function(
        self, original: Callable[..., Any], func: Any, inp: Any, *args: Any, **kwargs: Any
    ) -> Any:
        """Eagerly it is no op at all, yet it cuts a path as the op in a graph does."""
        __tracebackhide__ = True
        result, listener = original(func, inp, *args, **kwargs), self._threads.listener
        if listener.is_on and tf.executing_eagerly():
            with listener.guarded(), listener.muted():
                inputs, outputs = (
                    [x for x in tf.nest.flatten(xs) if type(x) is EagerTensor]
                    for xs in (inp, result)
                )
                for output in outputs:
                    note_on(output).unused_since = None
                note_step(listener, kernel_named("PyFunc").info, inputs, outputs, {})
        return result


def hear(
    listener: Listener,
    name: str,
    given: Sequence[Any],
    attrs: Sequence[Any],
    outputs: Sequence[Any],
) -> None:
    """One call of a kernel. Call it muted."""
    inputs = [x if type(x) is EagerTensor else tf.convert_to_tensor(x) for x in given]
    outputs = [y for y in outputs if y is not None]
    if inputs and inputs[0].dtype is tf.resource:
        _hear_of_resource(listener, name, inputs, attrs, outputs)
    elif name == "OptionalGetValue":  # a dataset's next batch, as Keras takes it
        note_step(listener, CONST, [], outputs, {})
    elif name == "Identity" and (copies := listener.pending.get("results")) is not None:
        copies.append(inputs[0])  # of a custom gradient, whose step will stand for this one
    elif outputs and outputs[0].dtype is not tf.resource and outputs[0].dtype is not tf.variant:
        _hear_kernel(listener, name, inputs, attrs, outputs)


def _hear_kernel(
    listener: Listener, name: str, inputs: list[Any], attrs: Sequence[Any], outputs: list[Any]
) -> None:
    kernel, place = kernel_for(name, attrs), listener.here()
    positions = range(len(inputs))[kernel.data]
    data, settings = inputs[kernel.data], [x for i, x in enumerate(inputs) if i not in positions]
    settle(listener, inputs, place)
    generator = kernel.info if kernel.generates else _generator_among(data)
    if generator is not None and all(_is_made_here(x, place) for x in data):
        # tf.random.normal is three kernels, but all that the code sees is one new tensor.
        note_step(listener, generator if not generator.inputs else CONST, [], outputs, {}, place)
        note_on(outputs[0]).generator = generator
        return
    for x in settings:
        if note_on(x).stamp is not None and not _is_made_here(x, place):
            for observer in listener.observers:
                observer.escaped(x, "index")
    arrays = tuple([operands.numbers_of(x) for x in settings])
    call = KernelCall(name, plain_attrs(attrs), positions, arrays, len(outputs))
    note_step(listener, kernel.info, data, outputs[kernel.outputs], attrs_of(call), place)


def _hear_of_resource(
    listener: Listener, name: str, inputs: list[Any], attrs: Sequence[Any], outputs: list[Any]
) -> None:
    handle, *others = inputs
    variable, before = variable_behind(handle), listener.pending.pop("before", None)
    if variable is None:
        if name == "AssignVariableOp":
            listener.pending["initial"] = others[0]
        elif outputs and outputs[0].dtype not in (tf.resource, tf.variant):
            note_step(listener, CONST, [], outputs, {})  # such as a dataset's next batch
    elif name == "ReadVariableOp":
        note_read(listener, variable, outputs[0])
    elif name in _GATHERS:
        whole = note_read(listener, variable, private.read(variable))
        given = dict(zip(attrs[::2], attrs[1::2], strict=True))
        types = "Tparams", whole.dtype, "Tindices", others[0].dtype
        if name == "ResourceGather":
            others.append(tf.constant(batch_dims := given.get("batch_dims") or 0))
            types += "batch_dims", batch_dims, "Taxis", tf.int32  # type: ignore[assignment]
        _hear_kernel(listener, _GATHERS[name], [whole, *others], types, outputs)
    elif name == "AssignVariableOp":
        note_assignment(listener, variable, others[0])
    elif name in _UPDATES and before is not None:
        after = private.read(variable)
        with private.stop_recording():
            pair = [note_read(listener, variable, before), others[0]]
            _hear_kernel(listener, _UPDATES[name], pair, ("T", after.dtype), [after])
        note_assignment(listener, variable, after)
    elif not outputs and private.op_def(name) is not None and name != "DestroyResourceOp":
        after, floats = private.read(variable), [x for x in others if x.dtype.is_floating]
        with private.stop_recording():
            note_step(listener, kernel_named(name).info, floats, [after], {})
        note_assignment(listener, variable, after)


def note_step(
    listener: Listener,
    op: OpInfo,
    inputs: Sequence[Any],
    outputs: Sequence[Any],
    attrs: dict[str, Any],
    place: Place | None = None,
    rule: Any = None,
) -> None:
    if place is None:
        place = listener.here()
        settle(listener, inputs, place)
    if not outputs:
        return
    if op.recorded:
        _follow(listener, [id_of(x) for x in inputs], outputs)
    stamps, line = [note_on(x).stamp for x in inputs], users_frame(place)
    for y in outputs:
        note_on(y).stamp = stamp_from(line, stamps, id_of(y))
    for observer in listener.observers:
        tracer, watchlist = observer.tracer, observer.watchlist
        for x in inputs if watchlist and watchlist.constants and not listener.is_asking else ():
            if watchlist and id_of(x) in watchlist.constants:
                watchlist.read(observer.backend, x, [s.state for s in listener.recording()])
        if tracer is not None and tracer.wants_ops:
            ins, outs = [*map(observer.value_of, inputs)], [*map(observer.value_of, outputs)]
            if rule is not None:
                observer.keep_rule(op, rule, [*ins, *outs])
            tracer.op_ran(place, op, ins, outs, attrs)


def note_read(listener: Listener, variable: Any, tensor: Any) -> Any:
    key, place, stamp = id_of(variable), listener.here(), operands.stamp_of(variable)
    _follow(listener, [key], [tensor])
    note_on(tensor).stamp = stamp_from(users_frame(place), [stamp], id_of(tensor))
    for observer in listener.observers:
        tracer, watchlist = observer.tracer, observer.watchlist
        if watchlist is not None and key not in watchlist.familiar and variable.trainable:
            tapes = [shadow.state for shadow in listener.recording()]
            watchlist.read(observer.backend, variable, tapes)
        if tracer is not None and tracer.wants_ops:
            if key not in tracer.variables:
                observer.value_of(variable)
            output = observer.value_of(tensor)
            tracer.op_ran(
                place, READ, [tracer.budget.value(key, output.numbers, stamp)], [output], {}
            )
    return tensor


def note_assignment(listener: Listener, variable: Any, value: Any, first: bool = False) -> None:
    if note_on(value).unused_since is not None:
        settle(listener, [value], listener.here())
    for observer in listener.observers:
        observer.assigned(variable, value, first)


def variable_used(listener: Listener, variable: Any) -> None:
    """It is about to be read, so the tapes that watch variables watch it."""
    if not listener.shadows and variable_behind(variable.handle) is not None:
        return
    if not operands.is_eager(variable):
        return
    variable = remember(variable)
    key = id_of(variable)
    for shadow in listener.recording() if variable.trainable else ():
        if key not in shadow.variables and shadow.state.watches_variables:
            shadow.variables.add(key)
            if variable.dtype.is_floating or variable.dtype.is_complex:
                shadow.followed.add(key)
            for observer in listener.observers:
                if shadow.tape() is not None or shadow.state.id == observer.cell_tape_id:
                    observer.watched(shadow.tape() or shadow.state, variable, True)


def remember(variable: Any) -> Any:
    """Kernels are given only its handle. What `assign` returns shares that, and is passed over."""
    known = variable_behind(variable.handle)
    if known is None:
        note_on(variable.handle).variable = weakref.ref(variable)
    return variable if known is None else known


def variable_behind(handle: Any) -> Any:
    reference = note_on(handle).variable if type(handle) is EagerTensor else None
    return None if reference is None else reference()


def settle(listener: Listener, tensors: Sequence[Any], place: Place) -> None:
    """A constant that its own line uses up is a literal. Any other gets a step, belatedly."""
    for tensor in tensors:
        note = note_on(tensor) if type(tensor) is EagerTensor else None
        if note is None or note.unused_since is None:
            continue
        (time, made_at), note.unused_since = note.unused_since, None
        if _is_made_here(tensor, place):
            note.stamp = None
            continue
        for observer in listener.observers:
            if observer.tracer is not None and time > observer.tracer.start:
                observer.tracer.constant_made(time, made_at, CONST, observer.value_of(tensor))


def _follow(listener: Listener, inputs: Sequence[int], outputs: Sequence[Any]) -> None:
    for shadow in listener.recording():
        if not shadow.followed.isdisjoint(inputs):
            floats = [y for y in outputs if y.dtype.is_floating or y.dtype.is_complex]
            shadow.followed.update(map(id_of, floats))


def _is_made_here(tensor: Any, place: Place) -> bool:
    """Whether it is a literal, or was made of nothing within the call that is now using it."""
    note = note_on(tensor)
    if note.stamp is None:
        return True
    is_fresh = note.generator is not None or id_of(tensor) in note.stamp.roots
    return is_fresh and note.stamp.place == users_frame(place)


def _generator_among(tensors: Sequence[Any]) -> OpInfo | None:
    return next(filter(None, (note_on(x).generator for x in tensors)), None)


def _variable_made(listener: Listener, variable: Any, initial: Any, copy: Any) -> None:
    remember(variable)
    line = users_frame(listener.here())
    note_on(variable.handle).stamp = Stamp(line, {id_of(variable): line})
    if initial is None:
        return
    settle(listener, [initial], listener.here())
    if note_on(initial).stamp is not None:  # a tensor with a history, which ends here
        copy = private.read(variable) if copy is None else copy
        note_step(listener, REWRAP, [initial], [copy], {})
        initial = copy
    note_assignment(listener, variable, initial, first=True)


def _stamp(result: Any, arguments: Sequence[Any], line: Place) -> None:
    given = [x for x in tf.nest.flatten(arguments) if isinstance(x, (EagerTensor, Variable))]
    for y in filter(lambda y: type(y) is EagerTensor, tf.nest.flatten(result)):
        note_on(y).stamp = stamp_from(line, [*map(operands.stamp_of, given)], id_of(y))


def _read(argument: Any) -> Any:
    if type(argument) in (list, tuple):
        has_variables = any(isinstance(item, Variable) for item in argument)
        return [*map(_read, argument)] if has_variables else argument
    return private.value_of(argument) if issubclass(type(argument), Variable) else argument


def _nearby_users_line() -> Place:
    """In a plain cell there is time to look only for a constant that the user made directly."""
    frame: Any = sys._getframe(_NEAREST - 1)
    for _ in range(2):
        frame = frame.f_back
        if frame is None or is_users(frame.f_code.co_filename):
            return ((frame.f_code, frame.f_lasti),) if frame else ()
    return ()
