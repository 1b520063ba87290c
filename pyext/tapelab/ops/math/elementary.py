"""The elementary functions: powers, exponentials, rounding, extremes."""

import math

import numpy as np

from tapelab.common.traits import Trait
from tapelab.engine.operators.comparison import where
from tapelab.engine.operators.elementwise import NUMBERS, Elementwise

square = Elementwise(
    "Square",
    forward=np.square,
    backward=lambda grad, x: grad * (x * 2),
    formula="{grad} · 2 · {x}",
    written="{x}²",
    takes=NUMBERS,
    on_arrays=True,
    traits=[Trait.MEASURES_SIZE, Trait.NO_POLE],
)

sqrt = Elementwise(
    "Sqrt",
    forward=np.sqrt,
    backward=lambda grad, y: chain(grad, 0.5 / y),
    formula="{grad} / (2 · {y})",
    traits=[Trait.NEEDS_POSITIVE],
)

rsqrt = Elementwise(
    "Rsqrt",
    forward=lambda x: 1 / np.sqrt(x),
    backward=lambda grad, y: chain(grad, -0.5 * y * y * y),
    formula="−{grad} · {y}^3 / 2",
    traits=[Trait.NEEDS_POSITIVE],
)

reciprocal = Elementwise(
    "Reciprocal",
    forward=np.reciprocal,
    backward=lambda grad, y: chain(grad, -y * y),
    formula="−{grad} · {y}²",
    written="1 / {x}",
)

# a · slope, for the three rules above: where no gradient arrives none leaves, even if
# the slope there is inf or NaN.
chain: Elementwise = Elementwise(
    "MulNoNan",
    inputs="a slope",
    forward=lambda a, slope: np.where(a == 0, 0, a * slope)[()],
    backward=(lambda grad, slope: chain(grad, slope), lambda grad, a: grad * a),
    formula=("{grad} · {slope}", "{grad} · {a}"),
    written="{a} * {slope}",
)

exp = Elementwise(
    "Exp",
    forward=np.exp,
    backward=lambda grad, y: grad * y,
    formula="{grad} · {y}",
    on_arrays=True,
    traits=[Trait.GROWS, Trait.NO_POLE],
)

expm1 = Elementwise(
    "Expm1",
    forward=np.expm1,
    backward=lambda grad, x: grad * exp(x),
    formula="{grad} · exp({x})",
    traits=[Trait.GROWS, Trait.NO_POLE],
)

_erf_of_each = np.frompyfunc(math.erf, 1, 1)  # numpy has none of its own

erf = Elementwise(
    "Erf",
    forward=lambda x: np.array(_erf_of_each(x), x.dtype)[()],
    backward=lambda grad, x: grad * (2 / math.sqrt(math.pi)) * exp(-square(x)),
    formula="{grad} · 2 / sqrt(π) · exp(−{x}²)",
    traits=[Trait.SATURATES],
)

log1p = Elementwise(
    "Log1p",
    forward=np.log1p,
    backward=lambda grad, x: grad * (1 / (1 + x)),
    formula="{grad} / (1 + {x})",
)

floor = Elementwise("Floor", forward=np.floor)
ceil = Elementwise("Ceil", forward=np.ceil)
is_nan = Elementwise("IsNan", forward=np.isnan)
is_inf = Elementwise("IsInf", forward=np.isinf)
is_finite = Elementwise("IsFinite", forward=np.isfinite)

# In a tie, the first input takes the whole gradient.
maximum = Elementwise(
    "Maximum",
    inputs="a b",
    forward=np.maximum,
    backward=(lambda grad, a, b: where(a >= b, grad, 0), lambda grad, a, b: where(a >= b, 0, grad)),
    formula=("where({a} ≥ {b}, {grad}, 0)", "where({a} ≥ {b}, 0, {grad})"),
    takes=NUMBERS,
    traits=[Trait.BOUNDS],
)

minimum = Elementwise(
    "Minimum",
    inputs="a b",
    forward=np.minimum,
    backward=(lambda grad, a, b: where(a <= b, grad, 0), lambda grad, a, b: where(a <= b, 0, grad)),
    formula=("where({a} ≤ {b}, {grad}, 0)", "where({a} ≤ {b}, 0, {grad})"),
    takes=NUMBERS,
    traits=[Trait.BOUNDS],
)

squared_difference = Elementwise(
    "SquaredDifference",
    inputs="a b",
    forward=lambda a, b: np.square(a - b),
    backward=(lambda grad, a, b: 2 * grad * (a - b), lambda grad, a, b: 2 * grad * (b - a)),
    formula=("{grad} · 2 · ({a} − {b})", "{grad} · 2 · ({b} − {a})"),
    written="({a} - {b})²",
    takes=NUMBERS,
    traits=[Trait.MEASURES_ERROR],
)

divide_no_nan: Elementwise = Elementwise(
    "DivNoNan",
    inputs="a b",
    forward=lambda a, b: np.where(b == 0, 0, a / b)[()],
    backward=(
        lambda grad, b: divide_no_nan(grad, b),
        lambda grad, a, b: grad * divide_no_nan(divide_no_nan(-a, b), b),
    ),
    formula=("where({b} ≠ 0, {grad} / {b}, 0)", "where({b} ≠ 0, −{grad} · {a} / {b}², 0)"),
    traits=[Trait.DIVIDES],
)
