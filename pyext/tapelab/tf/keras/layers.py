"""tf.keras.layers: functions with weights."""

from tapelab.tf._namespaces import fallback as _fallback
from tapelab.tf.keras._functional import Input
from tapelab.tf.keras._layer import Layer
from tapelab.tf.keras._layers import (
    Activation,
    BatchNormalization,
    Dense,
    Dropout,
    Flatten,
    InputLayer,
)

__all__ = [
    "Activation", "BatchNormalization", "Dense", "Dropout", "Flatten", "Input", "InputLayer",
    "Layer",
]  # fmt: skip

__dir__ = __all__.copy
__getattr__ = _fallback(__name__)
