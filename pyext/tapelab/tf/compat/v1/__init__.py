"""TensorFlow 1's names, and through them all of `tf`: `import tapelab.tf.compat.v1 as tf`."""

from tapelab import tf as _tf
from tapelab.tf._graph.gradients import gradients_v1 as gradients
from tapelab.tf._graph.graph import (
    disable_eager_execution,
    enable_eager_execution,
    get_default_graph,
    placeholder,
    reset_default_graph,
)
from tapelab.tf._graph.overrides import Defun
from tapelab.tf._graph.overrides import no_gradient as NoGradient
from tapelab.tf._graph.session import InteractiveSession, Session
from tapelab.tf._graph.variable_scopes import (
    AUTO_REUSE,
    assign,
    assign_add,
    assign_sub,
    get_variable,
    global_variables,
    global_variables_initializer,
    trainable_variables,
    variable_scope,
    variables_initializer,
)
from tapelab.tf._namespaces import fallback as _fallback
from tapelab.tf.compat.v1 import train
from tapelab.tf.compat.v1._old_forms import div, where
from tapelab.tf.compat.v1._old_forms import with_dtype as _with_dtype
from tapelab.tf.compat.v1._old_forms import with_old_keywords as _old
from tapelab.tf.math import log, rsqrt, squared_difference
from tapelab.tf.random import normal as random_normal
from tapelab.tf.random import set_seed as set_random_seed
from tapelab.tf.random import truncated_normal
from tapelab.tf.random import uniform as random_uniform

disable_v2_behavior = disable_eager_execution

constant_initializer = _with_dtype(_tf.constant_initializer)
random_normal_initializer = _with_dtype(_tf.random_normal_initializer)

argmax = _old(_tf.argmax)
argmin = _old(_tf.argmin)
reduce_max = _old(_tf.reduce_max)
reduce_mean = _old(_tf.reduce_mean)
reduce_min = _old(_tf.reduce_min)
reduce_prod = _old(_tf.reduce_prod)
reduce_sum = _old(_tf.reduce_sum)

__all__ = [
    "AUTO_REUSE", "Defun", "InteractiveSession", "NoGradient", "Session", "argmax", "argmin",
    "assign", "assign_add", "assign_sub", "constant_initializer", "disable_eager_execution",
    "disable_v2_behavior", "div", "enable_eager_execution", "get_default_graph", "get_variable",
    "global_variables", "global_variables_initializer", "gradients", "log", "placeholder",
    "random_normal", "random_normal_initializer", "random_uniform", "reduce_max", "reduce_mean",
    "reduce_min", "reduce_prod", "reduce_sum", "reset_default_graph", "rsqrt", "set_random_seed",
    "squared_difference", "train", "trainable_variables", "truncated_normal", "variable_scope",
    "variables_initializer", "where",
]  # fmt: skip

__all__ += [_name for _name in _tf.__all__ if _name not in __all__]
__dir__ = __all__.copy
__getattr__ = _fallback(__name__, behind=_tf)
