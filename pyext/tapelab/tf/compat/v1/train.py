"""tf.compat.v1.train: optimizers that add nodes to a graph."""

from tapelab.tf._graph.training import GradientDescentOptimizer
from tapelab.tf._namespaces import fallback as _fallback

__all__ = ["GradientDescentOptimizer"]

__dir__ = __all__.copy
__getattr__ = _fallback(__name__)
