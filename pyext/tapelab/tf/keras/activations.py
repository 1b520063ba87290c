"""tf.keras.activations."""

from tapelab.tf._namespaces import fallback as _fallback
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

__dir__ = __all__.copy
__getattr__ = _fallback(__name__)
