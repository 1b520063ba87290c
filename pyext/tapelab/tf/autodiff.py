"""tf.autodiff: both modes of differentiation."""

from tapelab.engine.autodiff.forward_mode import ForwardAccumulator
from tapelab.engine.autodiff.gradient_tape import GradientTape
from tapelab.tf._namespaces import module_hooks as _module_hooks

__all__ = ["ForwardAccumulator", "GradientTape"]

__dir__, __getattr__ = _module_hooks(__name__)
