"""tf.config.experimental."""

from tapelab.tf._namespaces import module_hooks as _module_hooks
from tapelab.tf.config._devices import (
    enable_op_determinism,
    list_logical_devices,
    list_physical_devices,
    set_memory_growth,
    set_visible_devices,
)

__all__ = [
    "enable_op_determinism", "list_logical_devices", "list_physical_devices", "set_memory_growth",
    "set_visible_devices",
]  # fmt: skip

__dir__, __getattr__ = _module_hooks(__name__)
