"""tf.keras.initializers: the first values of weights."""

from tapelab.tf._initializers import (
    Constant,
    GlorotNormal,
    GlorotUniform,
    HeNormal,
    HeUniform,
    Ones,
    RandomNormal,
    RandomUniform,
    Zeros,
)
from tapelab.tf._namespaces import fallback as _fallback

__all__ = [
    "Constant", "GlorotNormal", "GlorotUniform", "HeNormal", "HeUniform", "Ones", "RandomNormal",
    "RandomUniform", "Zeros",
]  # fmt: skip

__dir__ = __all__.copy
__getattr__ = _fallback(__name__)
