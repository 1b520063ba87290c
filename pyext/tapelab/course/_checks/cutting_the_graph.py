"""Lesson 6."""

from typing import Any

import numpy as np

from tapelab import tf
from tapelab.course import exercise, expect, numeric_gradient


@exercise(hint="`=` moves a name. `assign` and `assign_sub` change the variable.")
def keep_the_variable(answer: Any) -> None:
    for start, steps in ((0.0, 3), (9.0, 5)):
        w, wanted = tf.Variable(start), np.array(start)
        answer(w, steps)
        for _ in range(steps):
            wanted = wanted - 0.1 * numeric_gradient(lambda w: (w - 4) ** 2, wanted)
        expect(w, wanted, f"After {steps} steps from {start}, the variable")


@exercise(hint="Wrap the whole target, and only the target, in `tf.stop_gradient`.")
def still_target(answer: Any) -> None:
    start, now, later, reward = 1.5, 2.0, 3.0, 1.0
    w, target = tf.Variable(start), reward + start * later
    with tf.GradientTape() as tape:
        loss = answer(w, tf.constant(now), tf.constant(later), tf.constant(reward))
    expect(loss, (start * now - target) ** 2, "The loss")
    wanted = numeric_gradient(lambda w: (w * now - target) ** 2, start)
    expect(tape.gradient(loss, w), wanted, "The gradient of your loss for `w`")


@exercise(hint="Give the direct uses of `x` a node of their own with `tf.identity`, or cut `u`.")
def partial_and_total(answer: Any) -> None:
    for x in (1.0, -2.5):
        partial, total = answer(tf.Variable(x))
        direct, through_u = numeric_gradient(lambda p: p[0] ** 2 * np.sin(p[1]), [x, x])
        expect(partial, direct, f"The partial derivative at {x}")
        expect(total, direct + through_u, f"The total derivative at {x}")
