"""tf.nn: the ops of neural networks."""

from tapelab.ops.nn.activations import elu, leaky_relu, log_softmax, relu, softmax, softplus
from tapelab.ops.nn.convolution import conv2d, max_pool2d
from tapelab.ops.nn.networks import (
    bias_add,
    embedding_lookup,
    l2_loss,
    sigmoid_cross_entropy_with_logits,
    softmax_cross_entropy_with_logits,
    sparse_softmax_cross_entropy_with_logits,
)
from tapelab.tf._namespaces import fallback as _fallback
from tapelab.tf.math import sigmoid, tanh

__all__ = [
    "bias_add", "conv2d", "elu", "embedding_lookup", "l2_loss", "leaky_relu", "log_softmax",
    "max_pool2d", "relu", "sigmoid", "sigmoid_cross_entropy_with_logits", "softmax",
    "softmax_cross_entropy_with_logits", "softplus", "sparse_softmax_cross_entropy_with_logits",
    "tanh",
]  # fmt: skip

__dir__ = __all__.copy
__getattr__ = _fallback(__name__)
