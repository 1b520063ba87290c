"""What a student's code may do with an object that a check has handed it.

The object lives beside the right answers. So a function can be called but not looked into, and
a model can be used but not saved, loaded or configured.
"""

import sys
from types import SimpleNamespace
from typing import Any

import numpy as np

from tapelab.source.call_stacks import is_users

_SETTINGS = frozenset({"trainable", "learning_rate"})
_OF_LIBRARIES = _SETTINGS | {
    # tapes
    "gradient", "jacobian", "batch_jacobian", "watch", "watched_variables", "reset",
    "stop_recording", "jvp",
    # layers and models
    "variables", "trainable_variables", "non_trainable_variables", "weights", "trainable_weights",
    "non_trainable_weights", "get_weights", "set_weights", "count_params", "losses", "layers",
    "get_layer", "kernel", "bias", "gamma", "beta", "moving_mean", "moving_variance", "embeddings",
    "recurrent_kernel", "cell", "units", "activation", "use_bias", "kernel_regularizer",
    "bias_regularizer", "l1", "l2", "rate", "built", "build", "call", "predict", "name", "dtype",
    "input_shape", "output_shape", "optimizer",
    # optimizers and metrics
    "apply_gradients", "apply", "minimize", "iterations", "momentum", "update_state", "result",
    "reset_state",
    # data sets
    "batch", "take", "skip", "repeat", "shuffle", "as_numpy_iterator", "cardinality",
}  # fmt: skip


def require_readable(thing: object, name: str) -> None:
    is_open = isinstance(thing, SimpleNamespace | np.random.Generator) or _is_teachers(thing, name)
    if name.startswith("_") or not (is_open or name in _OF_LIBRARIES):
        raise _refusal(thing, name)


def require_writable(thing: object, name: str) -> None:
    require_readable(thing, name)
    is_data = name in getattr(thing, "__dict__", ()) and not callable(getattr(thing, name))
    if not (name in _SETTINGS or (is_data and name not in _OF_LIBRARIES)):
        raise _refusal(thing, name)


def _is_teachers(thing: object, name: str) -> bool:
    """Whether the teacher wrote its class, and no library's class above that has the name."""
    kinds = type(thing).__mro__
    of_libraries = [kind for kind in kinds if not _is_written_by_them(kind)]
    return kinds[0] not in of_libraries and not any(name in vars(kind) for kind in of_libraries)


def _is_written_by_them(kind: type) -> bool:
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return file is not None and is_users(file)


def _refusal(thing: Any, name: str) -> AttributeError:
    return AttributeError(f"`{name}` of the given {type(thing).__name__} cannot be used here.")
