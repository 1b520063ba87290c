"""Hearing a Keras optimizer as its assignments alone. Its arithmetic is no part of the model."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from tapelab.backends.tensorflow import operands, private
from tapelab.backends.tensorflow.eager.listener import Listener, Listeners
from tapelab.backends.tensorflow.eager.ops import note_assignment
from tapelab.backends.tensorflow.functions.script import Scribe
from tapelab.backends.tensorflow.hooks import Hooks
from tapelab.backends.tensorflow.private import Name


class OptimizerHooks:
    def __init__(self, threads: Listeners, scribe: Scribe) -> None:
        self._threads, self._scribe = threads, scribe

    def add_hooks(self, hooks: Hooks) -> None:
        hooks.around(Name(private.BaseOptimizer, "apply"), self._apply)

    def _apply(
        self,
        original: Callable[..., Any],
        optimizer: Any,
        grads: Any,
        trainable_variables: Any = None,
    ) -> Any:
        __tracebackhide__ = True
        listener = self._threads.listener
        given = trainable_variables
        variables = list(given) if isinstance(given, (list, tuple)) else []
        if not tf.executing_eagerly():
            with self._scribe.updating(variables):
                return original(optimizer, grads, given)
        with listener.muted():
            result = original(optimizer, grads, given)
        if listener.is_on:
            with listener.guarded(), listener.muted():
                note_update(listener, variables)
        return result


def note_update(listener: Listener, variables: Sequence[Any]) -> None:
    for variable in map(operands.unwrapped, variables):
        if isinstance(variable, private.Variable):
            note_assignment(listener, variable, private.read(variable))
