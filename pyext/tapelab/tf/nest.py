"""tf.nest: nested lists, tuples and dicts."""

from tapelab.engine.nest import flatten, map_structure, pack_sequence_as
from tapelab.tf._namespaces import module_hooks as _module_hooks

__all__ = ["flatten", "map_structure", "pack_sequence_as"]

__dir__, __getattr__ = _module_hooks(__name__)
