"""tf.math: elementwise functions and reductions."""

from tapelab.engine.operators import arithmetic as _arithmetic
from tapelab.engine.operators import comparison as _comparison
from tapelab.ops.arrays.joining import add_n
from tapelab.ops.math import elementary as _elementary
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
    reduce_prod,
    reduce_sum,
)
from tapelab.ops.math.statistics import reduce_std, reduce_variance
from tapelab.ops.nn import activations as _activations
from tapelab.ops.nn.activations import log_softmax, softmax, softplus
from tapelab.tf._namespaces import fallback as _fallback
from tapelab.tf._signatures import binary as _binary
from tapelab.tf._signatures import unary as _unary

add = _binary(_arithmetic.add, "add")
subtract = _binary(_arithmetic.subtract, "subtract")
multiply = _binary(_arithmetic.multiply, "multiply")
divide = _binary(_arithmetic.divide, "divide")
floordiv = _binary(_arithmetic.floor_divide, "floordiv")
floormod = _binary(_arithmetic.mod, "floormod")
pow = _binary(_arithmetic.power, "pow")
negative = _unary(_arithmetic.negative, "negative")
abs = _unary(_arithmetic.absolute, "abs")
round = _unary(_arithmetic.round_, "round")
sign = _unary(_arithmetic.sign, "sign")
log = _unary(_arithmetic.log, "log")

maximum = _binary(_elementary.maximum, "maximum")
minimum = _binary(_elementary.minimum, "minimum")
squared_difference = _binary(_elementary.squared_difference, "squared_difference")
divide_no_nan = _binary(_elementary.divide_no_nan, "divide_no_nan")
square = _unary(_elementary.square, "square")
sqrt = _unary(_elementary.sqrt, "sqrt")
rsqrt = _unary(_elementary.rsqrt, "rsqrt")
reciprocal = _unary(_elementary.reciprocal, "reciprocal")
exp = _unary(_elementary.exp, "exp")
log1p = _unary(_elementary.log1p, "log1p")
sin = _unary(_elementary.sin, "sin")
cos = _unary(_elementary.cos, "cos")
tan = _unary(_elementary.tan, "tan")
atan = _unary(_elementary.atan, "atan")
floor = _unary(_elementary.floor, "floor")
ceil = _unary(_elementary.ceil, "ceil")
is_nan = _unary(_elementary.is_nan, "is_nan")
is_inf = _unary(_elementary.is_inf, "is_inf")
is_finite = _unary(_elementary.is_finite, "is_finite")
tanh = _unary(_activations.tanh, "tanh")
sigmoid = _unary(_activations.sigmoid, "sigmoid")

equal = _binary(_comparison.equal, "equal")
not_equal = _binary(_comparison.not_equal, "not_equal")
less = _binary(_comparison.less, "less")
less_equal = _binary(_comparison.less_equal, "less_equal")
greater = _binary(_comparison.greater, "greater")
greater_equal = _binary(_comparison.greater_equal, "greater_equal")
logical_and = _binary(_comparison.logical_and, "logical_and")
logical_or = _binary(_comparison.logical_or, "logical_or")
logical_not = _unary(_comparison.logical_not, "logical_not")

__all__ = [
    "abs", "add", "add_n", "argmax", "argmin", "atan", "ceil", "cos", "cumsum", "divide",
    "divide_no_nan", "equal", "exp", "floor", "floordiv", "floormod", "greater", "greater_equal",
    "is_finite", "is_inf", "is_nan", "less", "less_equal", "log", "log1p", "log_softmax",
    "logical_and", "logical_not", "logical_or", "maximum", "minimum", "multiply", "negative",
    "not_equal", "pow", "reciprocal", "reduce_all", "reduce_any", "reduce_logsumexp", "reduce_max",
    "reduce_mean", "reduce_min", "reduce_prod", "reduce_std", "reduce_sum", "reduce_variance",
    "round", "rsqrt", "sigmoid", "sign", "sin", "softmax", "softplus", "sqrt", "square",
    "squared_difference", "subtract", "tan", "tanh",
]  # fmt: skip

__dir__ = __all__.copy
__getattr__ = _fallback(__name__)
