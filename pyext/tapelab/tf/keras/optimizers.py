"""tf.keras.optimizers: rules for changing variables."""

from tapelab.tf._namespaces import fallback as _fallback
from tapelab.tf.keras._optimizers import SGD, Adam

__all__ = ["SGD", "Adam"]

__dir__ = __all__.copy
__getattr__ = _fallback(__name__)
