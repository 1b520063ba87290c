"""tf.keras: enough of Keras for a training loop that is written by hand."""

from tapelab.tf._namespaces import fallback as _fallback
from tapelab.tf.keras import initializers, layers, losses, models, optimizers, utils
from tapelab.tf.keras._functional import Input
from tapelab.tf.keras._models import Model, Sequential

__all__ = [
    "Input", "Model", "Sequential", "initializers", "layers", "losses", "models", "optimizers",
    "utils",
]  # fmt: skip

__dir__ = __all__.copy
__getattr__ = _fallback(__name__)
