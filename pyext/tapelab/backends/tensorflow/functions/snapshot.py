"""All that one call of a function needs to be played later, as things stood before it."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import tensorflow as tf

from tapelab.backends.tensorflow import operands, private
from tapelab.backends.tensorflow.eager.steps import remember, variable_behind
from tapelab.common.frames import CallStack

UNREPEATABLE = (
    "its gradient depends on an op that cannot be run twice, such as taking a batch from an "
    "iterator"
)


class CannotPlay(Exception):
    """The message says what in the function stands in the way."""


@dataclass
class Snapshot:
    graph: Any
    arguments: Sequence[Any]  # for the graph's inputs
    call_stack: CallStack
    earlier_calls: int = 0
    step: int = 0  # its number among the calls from its line
    # By the `id` of a variable's handle, the variable and its value. A read makes no copy:
    # TensorFlow does that when it next writes.
    variables: dict[int, tuple[Any, Any]] = field(default_factory=dict)
    # What each of the function's calls into Python returned, so that none is made again.
    python_results: defaultdict[str, deque[Any]] = field(default_factory=lambda: defaultdict(deque))
    batches: dict[Any, Sequence[Any]] = field(default_factory=dict)  # by the op that takes each
    outputs: Sequence[Any] | None = None  # of the compiled call

    @property
    def caller(self) -> CallStack:
        """Its place, without the function's own label."""
        return self.call_stack[1:] if isinstance(self.call_stack[0], str) else self.call_stack

    def read_variables(self, asked_about: Sequence[Any]) -> None:
        if any(x.dtype is tf.resource and variable_behind(x) is None for x in self.arguments):
            for variable in filter(operands.is_eager, self.graph.variables):
                remember(variable)
        for handle in {id(x): x for x in (*self.arguments, *asked_about)}.values():
            if handle.dtype is tf.resource and (variable := variable_behind(handle)) is not None:
                self.variables[id(handle)] = variable, private.read(variable)

    def has_finite_weights(self) -> bool:
        return are_finite(
            [value for variable, value in self.variables.values() if variable.trainable]
        )


@np.errstate(all="ignore")
def are_finite(tensors: Sequence[Any]) -> bool:
    floats = [x for x in tensors if type(x) is private.EagerTensor and x.dtype.is_floating]
    return all(np.isfinite(private.array_of(x)).all() for x in floats)


def copy_of(variable: Any, value: Any) -> Any:
    """A variable that the recording takes for the user's own."""
    copy = tf.Variable(value, trainable=variable.trainable)
    operands.note_on(copy.handle).original = variable
    return remember(copy)
