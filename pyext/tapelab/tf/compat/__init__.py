"""tf.compat: the names of older releases."""

from tapelab.tf._namespaces import fallback as _fallback

__all__ = ["v1"]

__dir__ = __all__.copy
__getattr__ = _fallback(__name__, "v1")
