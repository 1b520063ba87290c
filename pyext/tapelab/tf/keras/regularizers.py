"""tf.keras.regularizers: penalties on weights."""

from tapelab.tf._namespaces import module_hooks as _module_hooks
from tapelab.tf.keras._core.regularizers import L1, L1L2, L2, Regularizer, get

l1 = L1
l2 = L2
l1_l2 = L1L2

__all__ = ["L1", "L1L2", "L2", "Regularizer", "get", "l1", "l1_l2", "l2"]

__dir__, __getattr__ = _module_hooks(__name__)
