"""The activations that can be named by a string."""

import weakref
from collections.abc import Callable
from typing import Any

from tapelab.engine.operators.convert import to_tensor
from tapelab.engine.tensor import Tensor
from tapelab.ops.nn import activations
from tapelab.tf.keras._lookup import look_up

# A cross-entropy loss goes back to the logits where it can, as they do not saturate.
_logits: dict[int, tuple[str, Tensor]] = {}


def logits_behind(probabilities: Tensor, activation: str) -> Tensor | None:
    made_by, logits = _logits.get(probabilities._id, (None, None))
    return logits if made_by == activation else None


def _remembering(activation: str, logits: Tensor, probabilities: Tensor) -> Tensor:
    _logits[probabilities._id] = activation, logits
    weakref.finalize(probabilities, _logits.pop, probabilities._id)
    return probabilities


def sigmoid(x: Any) -> Tensor:
    x = to_tensor(x)
    return _remembering("sigmoid", x, activations.sigmoid(x))


def softmax(x: Any, axis: int = -1) -> Tensor:
    x = to_tensor(x)
    return _remembering("softmax", x, activations.softmax(x, axis))


def linear(x: Any) -> Any:
    return x


def silu(x: Any) -> Tensor:
    logits = to_tensor(x)
    return logits * activations.sigmoid(logits)


_BY_NAME = {
    "elu": activations.elu,
    "leaky_relu": activations.leaky_relu,
    "linear": linear,
    "log_softmax": activations.log_softmax,
    "relu": activations.relu,
    "sigmoid": sigmoid,
    "silu": silu,
    "softmax": softmax,
    "softplus": activations.softplus,
    "swish": silu,
    "tanh": activations.tanh,
}


def activation_for(identifier: Any) -> Callable[..., Any]:
    return look_up("activation", "linear" if identifier is None else identifier, _BY_NAME)
