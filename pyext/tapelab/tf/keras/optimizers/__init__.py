"""tf.keras.optimizers: rules for changing variables."""

from tapelab.tf._namespaces import module_hooks as _module_hooks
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

__dir__, __getattr__ = _module_hooks(__name__)
