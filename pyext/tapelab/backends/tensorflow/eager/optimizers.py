"""Observing what a Keras optimizer is given and assigns, but not its arithmetic."""

import weakref
from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import Any

import tensorflow as tf

from tapelab.backends.tensorflow import operands, private
from tapelab.backends.tensorflow.eager.records import note_assignment
from tapelab.backends.tensorflow.hooks import Hooks
from tapelab.backends.tensorflow.layers import users_line
from tapelab.backends.tensorflow.private import Name
from tapelab.backends.tensorflow.thread_state import thread
from tapelab.backends.tensorflow.tracing import graph_recorder
from tapelab.common.events import OptimizerInfo
from tapelab.common.frames import CallStack

_known: weakref.WeakKeyDictionary[Any, OptimizerInfo] = weakref.WeakKeyDictionary()


def add_hooks(hooks: Hooks) -> None:
    hooks.around(Name(private.BaseOptimizer, "__init__"), _made)
    hooks.around(Name(private.BaseOptimizer, "apply"), _apply)


def _made(original: Callable[..., None], made: Any, *args: Any, **kwargs: Any) -> None:
    __tracebackhide__ = True
    original(made, *args, **kwargs)
    with thread.guarded():
        _known[made] = _describe(made, users_line(beyond=made), kwargs.get("learning_rate"))


def _describe(optimizer: Any, made_at: CallStack, rate: object) -> OptimizerInfo:
    return OptimizerInfo(
        made_at,
        rate if isinstance(rate, float) else None,
        bool(optimizer.weight_decay),
        bool(optimizer.clipnorm or optimizer.clipvalue or optimizer.global_clipnorm),
    )


def _apply(
    original: Callable[..., Any], optimizer: Any, grads: Any, trainable_variables: Any = None
) -> Any:
    __tracebackhide__ = True
    if optimizer not in _known:  # it was made before our hooks were in place
        with thread.guarded():
            _known[optimizer] = _describe(optimizer, (), private.constant_rate(optimizer))
    info, given = _known.get(optimizer, OptimizerInfo()), trainable_variables
    # Without a list, it takes the variables that it was built for.
    variables = _listed(private.variables_of(optimizer) if given is None else given)
    if not tf.executing_eagerly():
        with graph_recorder.updating(variables, _listed(grads), info):
            return original(optimizer, grads, given)
    with thread.observing(False):
        result = original(optimizer, grads, given)
    if thread.is_on:
        with thread.guarded():
            note_update(variables, _listed(grads), info)
    return result


def _listed(things: Any) -> list[Any]:
    """An iterator is left alone, as looking would use it up."""
    return list(things) if isinstance(things, (list, tuple)) else []


def note_update(variables: Sequence[Any], gradients: Sequence[Any], info: OptimizerInfo) -> None:
    for variable, gradient in zip_longest(map(operands.unwrapped, variables), gradients):
        if isinstance(variable, private.Variable):
            known = gradient if operands.has_an_id(gradient) else None
            for observer in thread.observers if gradient is not None else ():
                observer.updating(variable, known, info)
            note_assignment(variable, private.read(variable))
