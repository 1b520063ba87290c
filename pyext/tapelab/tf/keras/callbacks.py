"""tf.keras.callbacks: objects whose methods `fit` calls as it goes."""

from tapelab.tf._namespaces import module_hooks as _module_hooks
from tapelab.tf.keras._training.callbacks import (
    Callback,
    EarlyStopping,
    History,
    LambdaCallback,
    LearningRateScheduler,
)

__all__ = ["Callback", "EarlyStopping", "History", "LambdaCallback", "LearningRateScheduler"]

__dir__, __getattr__ = _module_hooks(__name__)
