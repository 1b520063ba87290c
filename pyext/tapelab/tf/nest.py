"""tf.nest: nested lists, tuples and dicts."""

from tapelab.engine.nest import flatten, map_structure, pack_sequence_as
from tapelab.tf._namespaces import fallback as _fallback

__all__ = ["flatten", "map_structure", "pack_sequence_as"]

__dir__ = __all__.copy
__getattr__ = _fallback(__name__)
