"""tf.keras: the part of Keras that a first course uses."""

from tapelab.tf._namespaces import fallback as _fallback
from tapelab.tf.keras import (
    activations,
    backend,
    callbacks,
    initializers,
    layers,
    losses,
    metrics,
    models,
    optimizers,
    regularizers,
    utils,
)
from tapelab.tf.keras._core.functional import Input
from tapelab.tf.keras._core.layer import Layer
from tapelab.tf.keras._models import Model, Sequential
from tapelab.tf.keras.losses import Loss
from tapelab.tf.keras.metrics import Metric
from tapelab.tf.keras.optimizers import Optimizer

__all__ = [
    "Input", "Layer", "Loss", "Metric", "Model", "Optimizer", "Sequential", "activations",
    "backend", "callbacks", "initializers", "layers", "losses", "metrics", "models", "optimizers",
    "regularizers", "utils",
]  # fmt: skip

__dir__ = __all__.copy
__getattr__ = _fallback(__name__)
