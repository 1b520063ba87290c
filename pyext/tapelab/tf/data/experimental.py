"""tf.data.experimental: where older books find AUTOTUNE."""

from tapelab.tf._namespaces import fallback as _fallback
from tapelab.tf.data._dataset import AUTOTUNE

__all__ = ["AUTOTUNE"]

__dir__ = __all__.copy
__getattr__ = _fallback(__name__)
