"""tf.config.experimental."""

from tapelab.tf._namespaces import fallback as _fallback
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

__dir__ = __all__.copy
__getattr__ = _fallback(__name__)
