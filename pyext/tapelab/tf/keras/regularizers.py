"""tf.keras.regularizers: penalties on weights."""

from tapelab.tf._namespaces import fallback as _fallback
from tapelab.tf.keras._core.regularizers import L1, L1L2, L2, Regularizer, get

l1 = L1
l2 = L2
l1_l2 = L1L2

__all__ = ["L1", "L1L2", "L2", "Regularizer", "get", "l1", "l1_l2", "l2"]

__dir__ = __all__.copy
__getattr__ = _fallback(__name__)
