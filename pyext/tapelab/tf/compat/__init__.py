"""tf.compat: the names of older releases."""

from tapelab.tf._namespaces import module_hooks as _module_hooks

__all__ = ["v1"]

__dir__, __getattr__ = _module_hooks(__name__, "v1")
