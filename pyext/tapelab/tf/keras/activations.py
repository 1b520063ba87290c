"""tf.keras.activations."""

from tapelab.tf._namespaces import module_hooks as _module_hooks
from tapelab.tf.keras._activations import (
    elu,
    exponential,
    gelu,
    get,
    leaky_relu,
    linear,
    log_softmax,
    relu,
    relu6,
    selu,
    sigmoid,
    silu,
    softmax,
    softplus,
    softsign,
    tanh,
)

swish = silu

__all__ = [
    "elu", "exponential", "gelu", "get", "leaky_relu", "linear", "log_softmax", "relu", "relu6",
    "selu", "sigmoid", "silu", "softmax", "softplus", "softsign", "swish", "tanh",
]  # fmt: skip

__dir__, __getattr__ = _module_hooks(__name__)
