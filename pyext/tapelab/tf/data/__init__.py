"""tf.data: datasets that fit in memory."""

from tapelab.tf._namespaces import module_hooks as _module_hooks
from tapelab.tf.data import experimental
from tapelab.tf.data._dataset import AUTOTUNE, INFINITE_CARDINALITY, UNKNOWN_CARDINALITY, Dataset

__all__ = ["AUTOTUNE", "INFINITE_CARDINALITY", "UNKNOWN_CARDINALITY", "Dataset", "experimental"]

__dir__, __getattr__ = _module_hooks(__name__)
