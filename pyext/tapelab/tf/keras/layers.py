"""tf.keras.layers: functions with weights."""

from tapelab.tf._names import fallback as _fallback
from tapelab.tf.keras._layer import Layer
from tapelab.tf.keras._layers import (
    Activation,
    BatchNormalization,
    Dense,
    Dropout,
    Flatten,
    InputLayer,
)
from tapelab.tf.keras._plans import Input

__all__ = [
    "Activation", "BatchNormalization", "Dense", "Dropout", "Flatten", "Input", "InputLayer",
    "Layer",
]  # fmt: skip

__dir__ = __all__.copy
__getattr__ = _fallback(__name__)
