"""tf.random: random tensors."""

from tapelab.ops.arrays.random import (
    categorical,
    normal,
    set_seed,
    shuffle,
    truncated_normal,
    uniform,
)
from tapelab.tf._namespaces import fallback as _fallback

__all__ = ["categorical", "normal", "set_seed", "shuffle", "truncated_normal", "uniform"]

__dir__ = __all__.copy
__getattr__ = _fallback(__name__)
