"""tf.math: elementwise functions and reductions."""

from typing import Any as _Any

from tapelab.engine.operators import arithmetic as _arithmetic
from tapelab.engine.operators import comparison as _comparison
from tapelab.ops.arrays.joining import add_n
from tapelab.ops.arrays.reordering import top_k
from tapelab.ops.math import elementary as _elementary
from tapelab.ops.math import trigonometry as _trigonometry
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
from tapelab.ops.nn import activations as _activations
from tapelab.ops.nn.activations import log_sigmoid, log_softmax, softmax, softplus, softsign
from tapelab.tf._namespaces import module_hooks as _module_hooks
from tapelab.tf._signatures import binary as _binary
from tapelab.tf._signatures import unary as _unary

add = _binary(_arithmetic.add, "add")
subtract = _binary(_arithmetic.subtract, "subtract")
multiply = _binary(_arithmetic.multiply, "multiply")
divide = _binary(_arithmetic.divide, "divide")
floordiv = _binary(_arithmetic.floor_divide, "floordiv")
floormod = _binary(_arithmetic.mod, "floormod")
mod, truediv = floormod, divide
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
floor = _unary(_elementary.floor, "floor")
ceil = _unary(_elementary.ceil, "ceil")
is_nan = _unary(_elementary.is_nan, "is_nan")
is_inf = _unary(_elementary.is_inf, "is_inf")
is_finite = _unary(_elementary.is_finite, "is_finite")
tanh = _unary(_activations.tanh, "tanh")
sigmoid = _unary(_activations.sigmoid, "sigmoid")
expm1 = _unary(_elementary.expm1, "expm1")
erf = _unary(_elementary.erf, "erf")

sin = _unary(_trigonometry.sin, "sin")
cos = _unary(_trigonometry.cos, "cos")
tan = _unary(_trigonometry.tan, "tan")
asin = _unary(_trigonometry.asin, "asin")
acos = _unary(_trigonometry.acos, "acos")
atan = _unary(_trigonometry.atan, "atan")
sinh = _unary(_trigonometry.sinh, "sinh")
cosh = _unary(_trigonometry.cosh, "cosh")
asinh = _unary(_trigonometry.asinh, "asinh")
acosh = _unary(_trigonometry.acosh, "acosh")
atanh = _unary(_trigonometry.atanh, "atanh")


def atan2(y: _Any, x: _Any, name: str | None = None) -> _Any:
    return _trigonometry.atan2(y, x)


equal = _binary(_comparison.equal, "equal")
not_equal = _binary(_comparison.not_equal, "not_equal")
less = _binary(_comparison.less, "less")
less_equal = _binary(_comparison.less_equal, "less_equal")
greater = _binary(_comparison.greater, "greater")
greater_equal = _binary(_comparison.greater_equal, "greater_equal")
logical_and = _binary(_comparison.logical_and, "logical_and")
logical_or = _binary(_comparison.logical_or, "logical_or")
logical_xor = _binary(_comparison.logical_xor, "logical_xor")
logical_not = _unary(_comparison.logical_not, "logical_not")

# ruff: noqa: F822  (some of these names are imported when they are first used)
__all__ = [
    "abs", "acos", "acosh", "add", "add_n", "argmax", "argmin", "asin", "asinh", "atan", "atan2",
    "atanh", "ceil", "cos", "cosh", "count_nonzero", "cumsum", "divide", "divide_no_nan", "equal",
    "erf", "exp", "expm1", "floor", "floordiv", "floormod", "greater", "greater_equal", "is_finite",
    "is_inf", "is_nan", "l2_normalize", "less", "less_equal", "log", "log1p", "log_sigmoid",
    "log_softmax", "logical_and", "logical_not", "logical_or", "logical_xor", "maximum", "minimum",
    "mod", "multiply", "negative", "not_equal", "pow", "reciprocal", "reduce_all", "reduce_any",
    "reduce_logsumexp", "reduce_max", "reduce_mean", "reduce_min", "reduce_prod", "reduce_std",
    "reduce_sum", "reduce_variance", "round", "rsqrt", "sigmoid", "sign", "sin", "sinh", "softmax",
    "softplus", "softsign", "sqrt", "square", "squared_difference", "subtract", "tan", "tanh",
    "top_k", "truediv",
]  # fmt: skip

__dir__, __getattr__ = _module_hooks(
    __name__,
    later={
        "tapelab.ops.math.norms": "l2_normalize",
        "tapelab.ops.math.products": "reduce_prod",
        "tapelab.ops.math.statistics": "count_nonzero reduce_std reduce_variance",
    },
)
