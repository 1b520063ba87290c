"""tf.keras.callbacks: objects whose methods `fit` calls as it goes."""

from tapelab.tf._namespaces import fallback as _fallback
from tapelab.tf.keras._training.callbacks import (
    Callback,
    EarlyStopping,
    History,
    LambdaCallback,
    LearningRateScheduler,
)

__all__ = ["Callback", "EarlyStopping", "History", "LambdaCallback", "LearningRateScheduler"]

__dir__ = __all__.copy
__getattr__ = _fallback(__name__)
