"""Differentiating through a call that ran in the other process.

That process runs the call on a tape of its own. This one puts the results on its tapes as one
operation, whose rule asks that tape. Asking is again such a call, so higher orders work too.
"""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tapelab.course._marking.link import engines
from tapelab.course._marking.link.engines import Engine
from tapelab.course._marking.link.tensors import numbers_of

PullBack = Callable[[tuple[Any, ...]], Sequence[Any]]

_one_at_a_time = threading.Lock()


@dataclass(frozen=True)
class RecordedCall:
    tape: Any
    inputs: Sequence[Any]
    outputs: Sequence[Any]

    def pull_back(self, upstream: Sequence[Any]) -> tuple[Any, ...]:
        """The gradients at the inputs, from those at the outputs."""
        pairs = [(y, g) for y, g in zip(self.outputs, upstream, strict=True) if g is not None]
        targets, seeds = map(list, zip(*pairs, strict=True))
        engines.allow_unused_sources(self.tape)
        return tuple(self.tape.gradient(targets, list(self.inputs), seeds))


def is_differentiable(tf: Engine, x: Any) -> bool:
    return engines.owner_of(x) is tf and bool(x.dtype.is_floating)


def as_one_operation(
    tf: Engine, inputs: Sequence[Any], outputs: Sequence[Any], pull_back: PullBack
) -> Any:
    """Copies of the outputs, which the open tapes take to be computed from the inputs."""

    def rule(*upstream: Any) -> list[Any]:
        if engines.is_tracing(tf):
            return _in_a_graph(tf, inputs, upstream, pull_back)
        return list(pull_back(_needed(tf, upstream)))

    def forwarded_call(*inputs: Any) -> Any:
        return list(outputs), rule

    return tf.custom_gradient(forwarded_call)(*inputs)


def _needed(tf: Engine, upstream: Sequence[Any]) -> tuple[Any, ...]:
    """An output that was not used gets zeros, which would turn a gradient of None into 0."""
    upstream = [tf.identity(tf.convert_to_tensor(g)) for g in upstream]
    is_used = [bool(numbers_of(g).any()) for g in upstream]
    if engines.recording() or not any(is_used):  # a 0 can still have a gradient of its own
        return tuple(upstream)
    return tuple(g if used else None for g, used in zip(upstream, is_used, strict=True))


def _in_a_graph(
    tf: Engine, inputs: Sequence[Any], upstream: Sequence[Any], pull_back: PullBack
) -> list[Any]:
    """TensorFlow compiles the backward pass of a Jacobian."""

    def on_arrays(*arrays: Any) -> list[Any]:
        with _one_at_a_time:
            gradients = pull_back(tuple(map(tf.constant, arrays)))
        return [
            np.zeros(x.shape, x.dtype.as_numpy_dtype) if g is None else g.numpy()
            for x, g in zip(inputs, gradients, strict=True)
        ]

    results = tf.nest.flatten(tf.numpy_function(on_arrays, upstream, [x.dtype for x in inputs]))
    return [tf.reshape(g, x.shape) for x, g in zip(inputs, results, strict=True)]
