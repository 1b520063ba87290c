"""tf.errors: what a failing op raises."""

from tapelab.engine.errors import (
    FailedPreconditionError,
    InvalidArgumentError,
    OpError,
    ResourceExhaustedError,
)
from tapelab.tf._names import fallback as _fallback

__all__ = ["FailedPreconditionError", "InvalidArgumentError", "OpError", "ResourceExhaustedError"]

__getattr__ = _fallback(__name__)
