"""tf.errors: what a failing op raises."""

from tapelab.engine.errors import (
    FailedPreconditionError,
    InvalidArgumentError,
    OpError,
    OutOfRangeError,
    ResourceExhaustedError,
)
from tapelab.tf._namespaces import module_hooks as _module_hooks

__all__ = [
    "FailedPreconditionError", "InvalidArgumentError", "OpError", "OutOfRangeError",
    "ResourceExhaustedError",
]  # fmt: skip

__dir__, __getattr__ = _module_hooks(__name__)
