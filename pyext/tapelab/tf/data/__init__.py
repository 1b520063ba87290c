"""tf.data: datasets that fit in memory."""

from tapelab.tf._namespaces import fallback as _fallback
from tapelab.tf.data import experimental
from tapelab.tf.data._dataset import AUTOTUNE, INFINITE_CARDINALITY, UNKNOWN_CARDINALITY, Dataset

__all__ = ["AUTOTUNE", "INFINITE_CARDINALITY", "UNKNOWN_CARDINALITY", "Dataset", "experimental"]

__dir__ = __all__.copy
__getattr__ = _fallback(__name__)
