"""For the exercises whose answer is a function with a backward rule of its own."""

from typing import Any

from tapelab import tf
from tapelab.course import expect


def expect_rule(answer: Any, point: Any, upstream: Any, *, value: Any, gradient: Any) -> None:
    x = tf.Variable(point, dtype=tf.float32)
    with tf.GradientTape() as tape:
        y = answer(x)
        assert not isinstance(y, tuple), "It returns a pair. Is `@tf.custom_gradient` above it?"
        expect(y, value, f"The value at {point.tolist()}")
        target = tf.reduce_sum(y * upstream)
    expect(tape.gradient(target, x), gradient, f"When {upstream.tolist()} arrives, the gradient")
