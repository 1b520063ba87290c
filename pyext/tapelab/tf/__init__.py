"""TensorFlow's names, on tapelab's engine: `from tapelab import tf`."""

from tapelab.engine.autodiff.arguments import UnconnectedGradients
from tapelab.engine.autodiff.gradient_tape import GradientTape
from tapelab.engine.dtypes import (
    DType,
    as_dtype,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    uint8,
)
from tapelab.engine.dtypes import bool_ as bool
from tapelab.engine.operators.convert import cast
from tapelab.engine.shapes import TensorShape
from tapelab.engine.tensor import Tensor, is_tensor
from tapelab.engine.variable import Variable
from tapelab.ops.arrays.creation import (
    constant,
    convert_to_tensor,
    eye,
    fill,
    linspace,
    one_hot,
    ones,
    ones_like,
    sequence_mask,
    zeros,
    zeros_like,
)
from tapelab.ops.arrays.creation import range_ as range
from tapelab.ops.arrays.identities import identity, stop_gradient
from tapelab.ops.arrays.joining import add_n, concat, split, stack, unstack
from tapelab.ops.arrays.reordering import argsort, repeat, reverse, roll, sort
from tapelab.ops.arrays.reordering import slice_ as slice
from tapelab.ops.arrays.shaping import (
    broadcast_to,
    expand_dims,
    meshgrid,
    rank,
    reshape,
    shape,
    size,
    squeeze,
    tile,
    transpose,
)
from tapelab.ops.math.linalg import matmul
from tapelab.ops.math.reductions import (
    argmax,
    argmin,
    cumsum,
    reduce_all,
    reduce_any,
    reduce_logsumexp,
    reduce_max,
    reduce_mean,
    reduce_min,
    reduce_sum,
)
from tapelab.tf import errors, math, nest
from tapelab.tf._namespaces import module_hooks as _module_hooks
from tapelab.tf.math import (
    abs,
    acos,
    acosh,
    add,
    asin,
    asinh,
    atan,
    atan2,
    atanh,
    cos,
    cosh,
    divide,
    equal,
    exp,
    floor,
    greater,
    greater_equal,
    less,
    less_equal,
    logical_and,
    logical_not,
    logical_or,
    maximum,
    minimum,
    multiply,
    negative,
    not_equal,
    pow,
    round,
    sigmoid,
    sign,
    sin,
    sinh,
    sqrt,
    square,
    subtract,
    tan,
    tanh,
    truediv,
)

# The release of TensorFlow whose answers these names give.
__version__ = "2.22.0"

newaxis = None

__all__ = [
    "DType", "GradientTape", "Graph", "IndexedSlices", "Module", "RegisterGradient", "Tensor",
    "TensorArray", "TensorShape", "TensorSpec", "UnconnectedGradients", "Variable", "abs", "acos",
    "acosh", "add", "add_n", "argmax", "argmin", "argsort", "as_dtype", "asin", "asinh", "atan",
    "atan2", "atanh", "autodiff", "bool", "boolean_mask", "broadcast_to", "cast",
    "clip_by_global_norm", "clip_by_norm", "clip_by_value", "compat", "concat", "cond", "config",
    "constant", "constant_initializer", "control_dependencies", "convert_to_tensor", "cos", "cosh",
    "cumsum", "custom_gradient", "data", "device", "divide", "einsum", "equal", "errors",
    "executing_eagerly", "exp", "expand_dims", "eye", "fill", "float16", "float32", "float64",
    "floor", "function", "gather", "gather_nd", "get_logger", "grad_pass_through", "gradients",
    "greater", "greater_equal", "group", "hessians", "identity", "initializers", "int8", "int16",
    "int32", "int64", "is_tensor", "keras", "less", "less_equal", "linalg", "linspace",
    "logical_and", "logical_not", "logical_or", "losses", "map_fn", "math", "matmul", "maximum",
    "meshgrid", "metrics", "minimum", "multiply", "name_scope", "negative", "nest", "newaxis", "nn",
    "no_gradient", "norm", "not_equal", "numpy_function", "one_hot", "ones", "ones_initializer",
    "ones_like", "optimizers", "pad", "pow", "print", "py_function", "random",
    "random_normal_initializer", "random_uniform_initializer", "range", "rank", "recompute_grad",
    "reduce_all", "reduce_any", "reduce_logsumexp", "reduce_max", "reduce_mean", "reduce_min",
    "reduce_prod", "reduce_sum", "repeat", "reshape", "reverse", "roll", "round", "sequence_mask",
    "shape", "sigmoid", "sign", "sin", "sinh", "size", "slice", "sort", "split", "sqrt", "square",
    "squeeze", "stack", "stop_gradient", "subtract", "tan", "tanh", "tensordot", "test", "tile",
    "transpose", "truediv", "uint8", "unstack", "vectorized_map", "where", "while_loop", "zeros",
    "zeros_initializer", "zeros_like",
]  # fmt: skip

# The rest is imported when it is first used, so that a first lesson does not wait for it.
__dir__, __getattr__ = _module_hooks(
    __name__,
    *("autodiff", "compat", "config", "data", "keras", "linalg", "nn", "random", "test"),
    *("keras.initializers", "keras.losses", "keras.metrics", "keras.optimizers"),
    later={
        "tapelab.ops.arrays.gathering": "boolean_mask gather gather_nd where",
        "tapelab.ops.arrays.padding": "pad",
        "tapelab.ops.math.contraction": "einsum tensordot",
        "tapelab.ops.math.norms": "clip_by_global_norm clip_by_norm clip_by_value norm",
        "tapelab.ops.math.products": "reduce_prod",
        "._control_flow": "cond map_fn vectorized_map while_loop",
        "._decorators.custom_gradients": "custom_gradient grad_pass_through recompute_grad",
        "._decorators.function": "executing_eagerly function",
        "._graph.gradients": "gradients hessians",
        "._graph.graph": "Graph control_dependencies group",
        "._graph.overrides": "RegisterGradient no_gradient",
        "._graph.variable_scopes": "name_scope",
        "._initializers": "constant_initializer ones_initializer zeros_initializer "
        "random_normal_initializer random_uniform_initializer",
        "._module": "Module",
        "._printing": "print",
        "._python_functions": "numpy_function py_function",
        "._stand_ins": "IndexedSlices device get_logger",
        "._tensor_array": "TensorArray",
        "._tensor_spec": "TensorSpec",
    },
)
