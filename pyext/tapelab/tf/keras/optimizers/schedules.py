"""tf.keras.optimizers.schedules: learning rates that change."""

from tapelab.tf._namespaces import fallback as _fallback
from tapelab.tf.keras._training.schedules import (
    ExponentialDecay,
    LearningRateSchedule,
    PiecewiseConstantDecay,
)

__all__ = ["ExponentialDecay", "LearningRateSchedule", "PiecewiseConstantDecay"]

__dir__ = __all__.copy
__getattr__ = _fallback(__name__)
