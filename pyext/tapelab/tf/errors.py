"""tf.errors: what a failing op raises."""

from tapelab.engine.errors import (
    FailedPreconditionError,
    InvalidArgumentError,
    OpError,
    OutOfRangeError,
    ResourceExhaustedError,
)
from tapelab.tf._namespaces import fallback as _fallback

__all__ = [
    "FailedPreconditionError", "InvalidArgumentError", "OpError", "OutOfRangeError",
    "ResourceExhaustedError",
]  # fmt: skip

__dir__ = __all__.copy
__getattr__ = _fallback(__name__)
