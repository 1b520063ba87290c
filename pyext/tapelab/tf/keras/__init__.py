"""tf.keras: the part of Keras that a first course uses."""

from tapelab.tf._namespaces import module_hooks as _module_hooks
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

__dir__, __getattr__ = _module_hooks(__name__)
