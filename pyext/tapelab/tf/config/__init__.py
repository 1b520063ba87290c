"""tf.config: the questions that notebooks open with."""

from tapelab.tf._decorators.function import functions_run_eagerly, run_functions_eagerly
from tapelab.tf._namespaces import module_hooks as _module_hooks
from tapelab.tf.config import experimental
from tapelab.tf.config._devices import (
    list_logical_devices,
    list_physical_devices,
    set_visible_devices,
)

get_visible_devices = list_physical_devices

__all__ = [
    "experimental", "functions_run_eagerly", "get_visible_devices", "list_logical_devices",
    "list_physical_devices", "run_functions_eagerly", "set_visible_devices",
]  # fmt: skip

__dir__, __getattr__ = _module_hooks(__name__)
