"""tf.compat.v1.train: optimizers that add nodes to a graph."""

from tapelab.tf._graph.training import GradientDescentOptimizer
from tapelab.tf._namespaces import module_hooks as _module_hooks

__all__ = ["GradientDescentOptimizer"]

__dir__, __getattr__ = _module_hooks(__name__)
