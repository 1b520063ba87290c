"""tf.autodiff: both modes of differentiation."""

from tapelab.engine.autodiff.forward_mode import ForwardAccumulator
from tapelab.engine.autodiff.gradient_tape import GradientTape
from tapelab.tf._namespaces import fallback as _fallback

__all__ = ["ForwardAccumulator", "GradientTape"]

__dir__ = __all__.copy
__getattr__ = _fallback(__name__)
