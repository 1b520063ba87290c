"""tf.keras.optimizers: rules for changing variables."""

from tapelab.tf._namespaces import fallback as _fallback
from tapelab.tf.keras._training.optimizer import Optimizer
from tapelab.tf.keras._training.update_rules import (
    SGD,
    Adadelta,
    Adagrad,
    Adam,
    AdamW,
    Nadam,
    RMSprop,
    get,
)
from tapelab.tf.keras.optimizers import schedules

__all__ = [
    "SGD", "Adadelta", "Adagrad", "Adam", "AdamW", "Nadam", "Optimizer", "RMSprop", "get",
    "schedules",
]  # fmt: skip

__dir__ = __all__.copy
__getattr__ = _fallback(__name__)
