"""Lesson 1."""

from typing import Any

import numpy as np

from tapelab import tf
from tapelab.course import exercise, generic_inputs, numeric_gradient
from tapelab.course._checks._shared import expect


@exercise(hint="Start from `q` with 1. `a` is used twice, so add what comes back along each use.")
def by_hand(dq_dp: Any, dq_da: Any) -> None:
    a = 2.0
    expect(dq_dp, numeric_gradient(lambda p: p * a, a + 3), "`dq_dp`")
    expect(
        dq_da,
        numeric_gradient(lambda a: (a + 3) * a, a),
        "`dq_da`",
        terms={"what comes back through `p`": a, "the direct use of `a`": a + 3},
    )


@exercise(
    hint="Compute inside `with tf.GradientTape() as tape:`, and ask the tape after it.", points=2
)
def slope(answer: Any) -> None:
    for t in (0.5, -2.0, 3.0, *generic_inputs()):
        wanted = numeric_gradient(lambda t: t * np.sin(t), t)
        expect(answer(tf.Variable(t)), wanted, f"The slope at {t}")


@exercise(hint="The gradient points uphill. Subtract it, scaled by `rate`.", points=2)
def downhill(answer: Any) -> None:
    for w, rate in (
        (0.0, 0.1),
        (5.0, 0.05),
        *[(w, abs(r) / 10) for w, r in generic_inputs((), ())],
    ):
        wanted = w - rate * numeric_gradient(lambda w: (2 * w - 6) ** 2, w)
        expect(answer(tf.Variable(w), rate), wanted, f"The step from {w} at rate {rate:g}")
