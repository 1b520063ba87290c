"""tf.keras.models: layers that are made of other layers."""

from tapelab.tf._namespaces import module_hooks as _module_hooks
from tapelab.tf.keras._models import Model, Sequential, clone_model

__all__ = ["Model", "Sequential", "clone_model"]

__dir__, __getattr__ = _module_hooks(__name__)
