"""TensorFlow's own exception classes."""


class OpError(Exception):
    """An operation could not run."""

    @property
    def message(self) -> str:
        return str(self)


class InvalidArgumentError(OpError):
    """An operation was given shapes, dtypes or values that it cannot take."""


class FailedPreconditionError(OpError):
    """An operation ran before something that it needs, such as an initializer."""


class ResourceExhaustedError(OpError):
    """A result would not fit in memory."""
