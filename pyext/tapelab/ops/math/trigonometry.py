"""Sines and their relatives: circular and hyperbolic, and their inverses."""

import numpy as np

from tapelab.common.traits import Trait
from tapelab.engine.operators.elementwise import Elementwise
from tapelab.ops.math.elementary import sqrt, square

sin: Elementwise = Elementwise(
    "Sin",
    forward=np.sin,
    backward=lambda grad, x: grad * cos(x),
    formula="{grad} · cos({x})",
)

cos: Elementwise = Elementwise(
    "Cos",
    forward=np.cos,
    backward=lambda grad, x: -grad * sin(x),
    formula="−{grad} · sin({x})",
)

tan = Elementwise(
    "Tan",
    forward=np.tan,
    backward=lambda grad, x: grad / square(cos(x)),
    formula="{grad} / cos({x})²",
)

atan = Elementwise(
    "Atan",
    forward=np.arctan,
    backward=lambda grad, x: grad / (1 + square(x)),
    formula="{grad} / (1 + {x}²)",
)

asin = Elementwise(
    "Asin",
    forward=np.arcsin,
    backward=lambda grad, x: grad * (1 / sqrt(1 - square(x))),
    formula="{grad} / sqrt(1 − {x}²)",
)

acos = Elementwise(
    "Acos",
    forward=np.arccos,
    backward=lambda grad, x: -grad * (1 / sqrt(1 - square(x))),
    formula="−{grad} / sqrt(1 − {x}²)",
)

atan2 = Elementwise(
    "Atan2",
    inputs="a b",
    forward=np.arctan2,
    backward=(
        lambda grad, a, b: b * (grad / (square(a) + square(b))),
        lambda grad, a, b: -a * (grad / (square(a) + square(b))),
    ),
    formula=("{grad} · {b} / ({a}² + {b}²)", "−{grad} · {a} / ({a}² + {b}²)"),
    traits=[Trait.NEVER_FLAT],
)

sinh: Elementwise = Elementwise(
    "Sinh",
    forward=np.sinh,
    backward=lambda grad, x: grad * cosh(x),
    formula="{grad} · cosh({x})",
    traits=[Trait.GROWS, Trait.NO_POLE],
)

cosh: Elementwise = Elementwise(
    "Cosh",
    forward=np.cosh,
    backward=lambda grad, x: grad * sinh(x),
    formula="{grad} · sinh({x})",
    traits=[Trait.GROWS, Trait.NO_POLE],
)

asinh = Elementwise(
    "Asinh",
    forward=np.arcsinh,
    backward=lambda grad, y: grad / cosh(y),
    formula="{grad} / cosh({y})",
)

acosh = Elementwise(
    "Acosh",
    forward=np.arccosh,
    backward=lambda grad, y: grad / sinh(y),
    formula="{grad} / sinh({y})",
)

atanh = Elementwise(
    "Atanh",
    forward=np.arctanh,
    backward=lambda grad, x: grad * (1 / (1 - square(x))),
    formula="{grad} / (1 − {x}²)",
)
