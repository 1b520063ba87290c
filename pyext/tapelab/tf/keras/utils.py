"""tf.keras.utils."""

import random as _random

import numpy as _np

from tapelab.ops.arrays.random import set_seed as _set_seed
from tapelab.tf._namespaces import fallback as _fallback

__all__ = ["set_random_seed"]


def set_random_seed(seed: int) -> None:
    """Seed Python, numpy and tensors at once. In TensorFlow, only this seeds Keras's layers."""
    _random.seed(seed)
    _np.random.seed(seed)
    _set_seed(seed)


__dir__ = __all__.copy
__getattr__ = _fallback(__name__)
