"""tf.nn: the ops of neural networks."""

from tapelab.ops.activations import elu, leaky_relu, log_softmax, relu, softmax, softplus
from tapelab.tf._names import fallback as _fallback
from tapelab.tf.math import sigmoid, tanh

__all__ = ["elu", "leaky_relu", "log_softmax", "relu", "sigmoid", "softmax", "softplus", "tanh"]

__getattr__ = _fallback(__name__)
