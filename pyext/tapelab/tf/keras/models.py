"""tf.keras.models: layers that are made of other layers."""

from tapelab.tf._namespaces import fallback as _fallback
from tapelab.tf.keras._models import Model, Sequential

__all__ = ["Model", "Sequential"]

__dir__ = __all__.copy
__getattr__ = _fallback(__name__)
