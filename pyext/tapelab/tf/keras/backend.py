"""tf.keras.backend: the few names that notebooks open with."""

from tapelab.tf._namespaces import fallback as _fallback
from tapelab.tf.keras._core.weight import clear_session


def epsilon() -> float:
    return 1e-7


def floatx() -> str:
    return "float32"


__all__ = ["clear_session", "epsilon", "floatx"]

__dir__ = __all__.copy
__getattr__ = _fallback(__name__)
