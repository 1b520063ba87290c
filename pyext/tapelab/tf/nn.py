"""tf.nn: the ops of neural networks."""

from tapelab.ops.arrays.reordering import top_k
from tapelab.ops.math.norms import l2_normalize
from tapelab.ops.math.statistics import moments
from tapelab.ops.nn.activations import (
    elu,
    gelu,
    leaky_relu,
    log_softmax,
    relu,
    relu6,
    selu,
    silu,
    softmax,
    softplus,
    softsign,
)
from tapelab.ops.nn.convolution import conv1d, conv2d, conv2d_transpose
from tapelab.ops.nn.networks import (
    batch_normalization,
    bias_add,
    dropout,
    embedding_lookup,
    l2_loss,
    sigmoid_cross_entropy_with_logits,
    softmax_cross_entropy_with_logits,
    sparse_softmax_cross_entropy_with_logits,
)
from tapelab.ops.nn.pooling import avg_pool2d, max_pool2d
from tapelab.tf._namespaces import module_hooks as _module_hooks
from tapelab.tf.math import sigmoid, tanh

avg_pool, max_pool, swish = avg_pool2d, max_pool2d, silu

__all__ = [
    "avg_pool", "avg_pool2d", "batch_normalization", "bias_add", "conv1d", "conv2d",
    "conv2d_transpose", "dropout", "elu", "embedding_lookup", "gelu", "l2_loss", "l2_normalize",
    "leaky_relu", "log_softmax", "max_pool", "max_pool2d", "moments", "relu", "relu6", "selu",
    "sigmoid", "sigmoid_cross_entropy_with_logits", "silu", "softmax",
    "softmax_cross_entropy_with_logits", "softplus", "softsign",
    "sparse_softmax_cross_entropy_with_logits", "swish", "tanh", "top_k",
]  # fmt: skip

__dir__, __getattr__ = _module_hooks(__name__)
