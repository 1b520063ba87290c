"""tf.keras.optimizers.schedules: learning rates that change."""

from tapelab.tf._namespaces import module_hooks as _module_hooks
from tapelab.tf.keras._training.schedules import (
    ExponentialDecay,
    LearningRateSchedule,
    PiecewiseConstantDecay,
)

__all__ = ["ExponentialDecay", "LearningRateSchedule", "PiecewiseConstantDecay"]

__dir__, __getattr__ = _module_hooks(__name__)
