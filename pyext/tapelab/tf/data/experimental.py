"""tf.data.experimental: where older books find these."""

from tapelab.engine.tensor import Tensor as _Tensor
from tapelab.tf._namespaces import module_hooks as _module_hooks
from tapelab.tf.data._dataset import AUTOTUNE
from tapelab.tf.data._dataset import Dataset as _Dataset

__all__ = ["AUTOTUNE", "cardinality"]


def cardinality(dataset: _Dataset) -> _Tensor:
    return dataset.cardinality()


__dir__, __getattr__ = _module_hooks(__name__)
