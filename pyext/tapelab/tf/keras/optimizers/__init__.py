"""tf.keras.optimizers: rules for changing variables."""

from tapelab.tf._namespaces import fallback as _fallback
from tapelab.tf.keras._training.update_rules import SGD, Adagrad, Adam, AdamW, Nadam, RMSprop, get
from tapelab.tf.keras.optimizers import schedules

__all__ = ["SGD", "Adagrad", "Adam", "AdamW", "Nadam", "RMSprop", "get", "schedules"]

__dir__ = __all__.copy
__getattr__ = _fallback(__name__)
