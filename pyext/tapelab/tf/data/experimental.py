"""tf.data.experimental: where older books find these."""

from tapelab.engine.tensor import Tensor as _Tensor
from tapelab.tf._namespaces import fallback as _fallback
from tapelab.tf.data._dataset import AUTOTUNE
from tapelab.tf.data._dataset import Dataset as _Dataset

__all__ = ["AUTOTUNE", "cardinality"]


def cardinality(dataset: _Dataset) -> _Tensor:
    return dataset.cardinality()


__dir__ = __all__.copy
__getattr__ = _fallback(__name__)
