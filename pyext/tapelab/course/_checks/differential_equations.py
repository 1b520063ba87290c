"""Lesson 18."""

from functools import partial
from typing import Any

import numpy as np

from tapelab import tf
from tapelab.course import exercise, generic_inputs
from tapelab.course._checks._shared import constant, expect, one_input


@exercise(
    hint="Two tapes, both watching `t`, with the inner call inside the outer block.", points=2
)
def spring(answer: Any) -> None:
    for t, (a, k) in [one_input((n, 1), 2) for n in (4, 1, 6)]:
        wanted = (k - a * a) * np.sin(a * np.array(t))
        got = answer(partial(_wave, a), constant(t), k)
        expect(got, wanted, f"For u = sin({a}t) and k = {k}, the residual")


def _wave(a: float, t: Any) -> Any:
    return tf.sin(a * t)


@exercise(
    hint="One persistent tape can give `u_x` inside its own block, and the rest after it.", points=2
)
def heat(answer: Any) -> None:
    def u(x: Any, t: Any) -> Any:
        return tf.sin(2 * x) * tf.exp(-t / 2) + x * t

    for case in [one_input((n, 1), (n, 1)) for n in (4, 1, 6)]:
        x, t = map(np.array, case)
        wave = np.sin(2 * x) * np.exp(-t / 2)
        terms = {"the derivative in time": x - wave / 2, "the second derivative in space": 4 * wave}
        expect(answer(u, *map(constant, case)), sum(terms.values()), "The residual", terms=terms)


@exercise(hint="Multiply the network by something that is 0 at t = 0, and add the start.", points=2)
def built_in_start(answer: Any) -> None:
    for start, later, gain in (*generic_inputs((), (), ()), (0.0, 1.0, 0.7)):
        t, w = constant([[0.0], [1e-6], [abs(later)]]), tf.Variable(gain)
        with tf.GradientTape() as tape:
            u = answer(lambda t, w=w: w * tf.exp(t), t, start)
        assert np.shape(u) == (3, 1), f"The result has shape {np.shape(u)}, not that of `t`."
        expect(u[0, 0], start, f"At t = 0, for a start of {start:g}, the result")
        assert abs(u[1, 0] - start) < 0.01, "The result jumps just after t = 0."
        slope = tape.gradient(u, w, constant([[0.0], [0.0], [1.0]]))
        when = f"At t = {abs(later):g}, for a start of {start:g}"
        assert slope is not None and abs(slope) > 0, f"{when}, the network must affect the result."
