"""Observing eager ops, and the making of constants and variables."""

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from tapelab.backends.provenance import provenance_from
from tapelab.backends.tensorflow import operands, private
from tapelab.backends.tensorflow.eager.records import (
    REWRAP,
    UPDATES,
    note_assignment,
    note_constants,
    note_kernel_call,
    note_op,
    remember,
    variable_behind,
    variable_used,
)
from tapelab.backends.tensorflow.hooks import Hooks
from tapelab.backends.tensorflow.kernels import kernel_named
from tapelab.backends.tensorflow.operands import id_of, note_on
from tapelab.backends.tensorflow.patching.hooked_call import without_hooks
from tapelab.backends.tensorflow.private import EagerTensor, Variable
from tapelab.backends.tensorflow.thread_state import thread
from tapelab.backends.tensorflow.training.failures import note_failed_kernel
from tapelab.common.frames import CallStack
from tapelab.source.call_stacks import is_users, users_frame
from tapelab.trace.values import Provenance

_OF_ITERATORS = {"IteratorGetNextAsOptional", "OptionalHasValue"}  # `fit` runs them at every step
_CONSTANTS_FRAMES = 4  # those of tf.constant, between our hook and its caller


def add_hooks(always: Hooks, recording: Hooks) -> None:
    always.replace(private.MAKE_CONSTANT, _noting_constants)
    always.around(private.MAKE_VARIABLE, _make_variable)
    recording.around(private.VARIABLE_ACCESSED, _variable_accessed)
    recording.around(private.FAST_PATH, _fast_path)
    recording.around(private.NUMPY_FUNCTION, _numpy_function)


def op_ran(
    name: Any,
    inputs: Any,
    attrs: Any,
    outputs: Any,
    op_name: Any = None,
    graph: Any = None,
    *unknown: Any,
    **unknown_keywords: Any,
) -> None:
    """TensorFlow's op callback."""
    if graph is not None or thread.is_muted:
        return
    if name in _OF_ITERATORS:
        note_on(outputs[0]).is_of_an_iterator = True
    elif thread.observers:
        given = thread.call_stack
        try:  # the stack is read once, for all the records that one kernel makes
            thread.is_muted, thread.call_stack = True, thread.here()
            name = name if type(name) is str else name.decode()
            note_kernel_call(name, inputs, attrs or (), outputs or ())
        except Exception as error:
            thread.failed(error)
        finally:
            thread.is_muted, thread.call_stack = False, given


def _fast_path(
    original: Callable[..., Any], context: Any, name: str, label: Any, *args: Any
) -> Any:
    """It reads variables without telling the callback, so they are read before it."""
    __tracebackhide__ = True
    if thread.is_muted:
        return original(context, name, label, *args)
    if not thread.observers:  # another thread is recording, and may be handed the result
        result = original(context, name, label, *args)
        with thread.guarded():
            _set_provenance(result, args, users_frame(thread.here()))
        return result
    if name in UPDATES and (variable := variable_behind(args[0])) is not None:
        with thread.muted():
            thread.pending["before"] = private.read(variable)
    if any(map(_may_hold_a_variable, map(type, args))):
        args = tuple(map(_read, args))
    try:
        return original(context, name, label, *args)
    except private.KernelError:
        note_failed_kernel(name, args)
        raise


def _noting_constants(original: Callable[..., Any]) -> Callable[..., Any]:
    """Every literal of every op comes this way, in plain cells too. So it is in one piece."""

    @functools.wraps(original)
    def make_constant(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        try:
            tensor = original(*args, **kwargs)
        except BaseException as error:
            error.__traceback__ = without_hooks(error.__traceback__)
            raise
        if thread.is_muted or (args and tensor is args[0]):
            return tensor
        try:
            if thread.observers:
                _constant_made(tensor, thread.here())
                return tensor
            # In a plain cell there is time only for one that the user made directly.
            caller = sys._getframe(_CONSTANTS_FRAMES).f_back
            if caller and is_users(caller.f_code.co_filename):
                _constant_made(tensor, ((caller.f_code, caller.f_lasti),))
        except Exception as error:
            thread.failed(error)
        return tensor

    return make_constant


def _make_variable(original: Callable[..., None], variable: Any, *args: Any, **kwargs: Any) -> None:
    __tracebackhide__ = True
    # The recording orders values by their ids, so this one is made before the variable.
    given, copy = kwargs.get("initial_value"), None
    if thread.is_on and type(given) is EagerTensor:
        with thread.guarded(), private.stop_recording():
            copy = tf.identity(given) if tf.executing_eagerly() else None
    original(variable, *args, **kwargs)
    initial = thread.pending.pop("initial", None)
    if not thread.is_muted and operands.is_eager(variable):
        with thread.guarded():
            _variable_made(variable, initial, copy)


def _variable_accessed(original: Callable[..., None], variable: Any) -> None:
    original(variable)
    if thread.is_on and private.is_eager():
        try:
            thread.is_muted = True
            variable_used(variable)
        except Exception as error:
            thread.failed(error)
        finally:
            thread.is_muted = False


def _numpy_function(
    original: Callable[..., Any], func: Any, inp: Any, *args: Any, **kwargs: Any
) -> Any:
    """Eagerly it is no op at all, yet it cuts a path as the op in a graph does."""
    __tracebackhide__ = True
    result = original(func, inp, *args, **kwargs)
    if thread.is_on and tf.executing_eagerly():
        with thread.guarded():
            inputs, outputs = (
                [x for x in tf.nest.flatten(xs) if type(x) is EagerTensor] for xs in (inp, result)
            )
            for output in outputs:
                note_on(output).unused_since = None
            note_op(kernel_named("PyFunc").info, inputs, outputs, {})
    return result


def _constant_made(tensor: Any, call_stack: CallStack) -> None:
    if line := users_frame(call_stack):
        note = note_on(tensor)
        note.provenance = Provenance(line, {id_of(tensor): line})
        note.unused_since = (operands.clock(), call_stack) if thread.observers else None


def _variable_made(variable: Any, initial: Any, copy: Any) -> None:
    remember(variable)
    line = users_frame(thread.here())
    note_on(variable.handle).provenance = Provenance(line, {id_of(variable): line})
    if initial is None:
        return
    note_constants([initial], thread.here())
    if note_on(initial).provenance is not None:  # a tensor with a history, which ends here
        copy = private.read(variable) if copy is None else copy
        note_op(REWRAP, [initial], [copy], {})
        initial = copy
    note_assignment(variable, initial, first=True)


def _set_provenance(result: Any, arguments: Sequence[Any], line: CallStack) -> None:
    given = [x for x in tf.nest.flatten(arguments) if isinstance(x, (EagerTensor, Variable))]
    for y in filter(lambda y: type(y) is EagerTensor, tf.nest.flatten(result)):
        note_on(y).provenance = provenance_from(
            line, [*map(operands.provenance_of, given)], id_of(y)
        )


@functools.cache
def _may_hold_a_variable(kind: type) -> bool:
    return kind in (list, tuple) or issubclass(kind, Variable)


def _read(argument: Any) -> Any:
    if type(argument) in (list, tuple):
        has_variables = any(isinstance(item, Variable) for item in argument)
        return [*map(_read, argument)] if has_variables else argument
    return private.value_of(argument) if issubclass(type(argument), Variable) else argument
