"""tf.keras.losses: how far predictions are from the truth."""

from tapelab.tf._namespaces import fallback as _fallback
from tapelab.tf.keras._losses import (
    BinaryCrossentropy,
    Loss,
    MeanAbsoluteError,
    MeanSquaredError,
    Reduction,
    SparseCategoricalCrossentropy,
    binary_crossentropy,
    sparse_categorical_crossentropy,
)
from tapelab.tf.keras._losses import mean_absolute_error as MAE
from tapelab.tf.keras._losses import mean_squared_error as MSE

mse = MSE
mae = MAE

__all__ = [
    "MAE", "MSE", "BinaryCrossentropy", "Loss", "MeanAbsoluteError", "MeanSquaredError",
    "Reduction", "SparseCategoricalCrossentropy", "binary_crossentropy", "mae", "mse",
    "sparse_categorical_crossentropy",
]  # fmt: skip

__dir__ = __all__.copy
__getattr__ = _fallback(__name__)
