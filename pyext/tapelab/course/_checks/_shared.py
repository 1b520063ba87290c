"""What several lessons' checks share."""

import functools
from typing import Any

import numpy as np

from tapelab import course, tf

# Inputs are of about size 1, so where their terms cancel this much of float32's rounding stays.
expect = functools.partial(course.expect, absolute=1e-5)


def expect_rule(answer: Any, point: Any, upstream: Any, *, value: Any, gradient: Any) -> None:
    """For a function with a rule of its own. `value` takes x, and `gradient` the upstream too."""
    for at, arriving in [(point, upstream), *course.generic_inputs(6, 6)]:
        x, numbers, weights = tf.Variable(at, dtype=tf.float32), np.array(at), np.array(arriving)
        with tf.GradientTape() as tape:
            y = answer(x)
            assert not isinstance(y, tuple), "It returns a pair. Is `@tf.custom_gradient` above it?"
            expect(y, value(numbers), f"The value at {numbers.tolist()}")
            target = tf.reduce_sum(y * weights)
        what = f"When {weights.tolist()} arrives, the gradient"
        expect(tape.gradient(target, x), gradient(numbers, weights), what)


def constant(x: Any) -> Any:
    return tf.constant(x, tf.float32)


def variable(x: Any) -> Any:
    return tf.Variable(x, dtype=tf.float32)
