"""tf.random: random tensors."""

from tapelab.ops.arrays.random import (
    categorical,
    normal,
    set_seed,
    shuffle,
    truncated_normal,
    uniform,
)
from tapelab.tf._namespaces import module_hooks as _module_hooks

__all__ = ["categorical", "normal", "set_seed", "shuffle", "truncated_normal", "uniform"]

__dir__, __getattr__ = _module_hooks(__name__)
