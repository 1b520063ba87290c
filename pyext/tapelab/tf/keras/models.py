"""tf.keras.models: layers that are made of other layers."""

from tapelab.tf._namespaces import fallback as _fallback
from tapelab.tf.keras._models import Model, Sequential, clone_model

__all__ = ["Model", "Sequential", "clone_model"]

__dir__ = __all__.copy
__getattr__ = _fallback(__name__)
