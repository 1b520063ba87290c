"""Lesson 6."""

from typing import Any

import numpy as np

from tapelab import tf
from tapelab.course import exercise, generic_inputs, numeric_gradient
from tapelab.course._checks._shared import expect


@exercise(hint="`=` moves a name. `assign` and `assign_sub` change the variable.", points=2)
def keep_the_variable(answer: Any) -> None:
    for start, steps in ((0.0, 3), (9.0, 5), *zip(generic_inputs(), (1, 4, 7), strict=True)):
        w, wanted = tf.Variable(start), np.array(start)
        answer(w, steps)
        for _ in range(steps):
            wanted = wanted - 0.1 * numeric_gradient(lambda w: (w - 4) ** 2, wanted)
        expect(w, wanted, f"After {steps} steps from {start}, the variable")


@exercise(hint="Wrap the whole target, and only the target, in `tf.stop_gradient`.", points=2)
def still_target(answer: Any) -> None:
    for start, now, later, reward in ((1.5, 2.0, 3.0, 1.0), *generic_inputs(4)):
        w, error = tf.Variable(start), start * now - (reward + start * later)
        with tf.GradientTape() as tape:
            loss = answer(w, tf.constant(now), tf.constant(later), tf.constant(reward))
        expect(loss, error**2, "The loss")
        expect(tape.gradient(loss, w), 2 * error * now, "The gradient of your loss for `w`")


@exercise(
    hint="Give the direct uses of `x` a node of their own with `tf.identity`, or cut `u`.", points=2
)
def partial_and_total(answer: Any) -> None:
    for x in (1.0, -2.5, *generic_inputs()):
        partial, total = answer(tf.Variable(x))
        direct, through_u = numeric_gradient(lambda p: p[0] ** 2 * np.sin(p[1]), [x, x])
        expect(partial, direct, f"The partial derivative at {x}")
        expect(
            total,
            direct + through_u,
            f"The total derivative at {x}",
            terms={"the path through `u`": through_u, "the direct path": direct},
        )
