"""Hearing what a Keras optimizer is given and assigns. Its arithmetic is no part of the model."""

import weakref
from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import Any

import tensorflow as tf

from tapelab.backends.tensorflow import operands, private
from tapelab.backends.tensorflow.eager.listener import Listener, Listeners
from tapelab.backends.tensorflow.eager.steps import note_assignment
from tapelab.backends.tensorflow.functions.script import Scribe
from tapelab.backends.tensorflow.hooks import Hooks
from tapelab.backends.tensorflow.layers import users_line
from tapelab.backends.tensorflow.private import Name
from tapelab.common.events import OptimizerInfo


class OptimizerHooks:
    def __init__(self, threads: Listeners, scribe: Scribe) -> None:
        self._threads, self._scribe = threads, scribe
        self._known: weakref.WeakKeyDictionary[Any, OptimizerInfo] = weakref.WeakKeyDictionary()

    def add_hooks(self, hooks: Hooks) -> None:
        hooks.around(Name(private.BaseOptimizer, "__init__"), self._made)
        hooks.around(Name(private.BaseOptimizer, "apply"), self._apply)

    def _made(self, original: Callable[..., None], made: Any, *args: Any, **kwargs: Any) -> None:
        __tracebackhide__ = True
        original(made, *args, **kwargs)
        with self._threads.listener.guarded():
            rate = kwargs.get("learning_rate")
            self._known[made] = OptimizerInfo(
                users_line(beyond=made),
                rate if isinstance(rate, float) else None,
                bool(made.weight_decay),
                bool(made.clipnorm or made.clipvalue or made.global_clipnorm),
            )

    def _apply(
        self,
        original: Callable[..., Any],
        optimizer: Any,
        grads: Any,
        trainable_variables: Any = None,
    ) -> Any:
        __tracebackhide__ = True
        listener, info = self._threads.listener, self._known.get(optimizer, OptimizerInfo())
        given = trainable_variables
        # Without a list, it takes the variables that it was built for.
        variables = _listed(private.variables_of(optimizer) if given is None else given)
        if not tf.executing_eagerly():
            with self._scribe.updating(variables, _listed(grads), info):
                return original(optimizer, grads, given)
        with listener.hearing(False):
            result = original(optimizer, grads, given)
        if listener.is_on:
            with listener.guarded(), listener.muted():
                note_update(listener, variables, _listed(grads), info)
        return result


def _listed(things: Any) -> list[Any]:
    """An iterator is left alone, as looking would use it up."""
    return list(things) if isinstance(things, (list, tuple)) else []


def note_update(
    listener: Listener, variables: Sequence[Any], gradients: Sequence[Any], info: OptimizerInfo
) -> None:
    for variable, gradient in zip_longest(map(operands.unwrapped, variables), gradients):
        if isinstance(variable, private.Variable):
            known = gradient if operands.has_an_id(gradient) else None
            for observer in listener.observers if gradient is not None else ():
                observer.updating(variable, known, info)
            note_assignment(listener, variable, private.read(variable))
