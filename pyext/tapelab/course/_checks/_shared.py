"""What several lessons' checks share."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tapelab import course, tf

# Inputs are of about size 1, so where their terms cancel this much of float32's rounding stays.
expect = functools.partial(course.expect, absolute=1e-5)


def one_input(*shapes: Any, **limits: Any) -> Any:
    """For a check that changes the shapes each time, so that no answer can rely on a size."""
    return course.generic_inputs(*shapes, count=1, **limits)[0]


def logits_and_labels() -> list[tuple[Any, Any]]:
    """Batches of several sizes. The second has too few examples to show its last class."""
    batches = []
    for examples, classes, occurring in ((4, 3, 3), (2, 5, 4), (6, 6, 6)):
        logits, picks = one_input((examples, classes), (examples, occurring))
        batches.append((np.array(logits), np.argmax(picks, 1)))
    return batches


def cross_entropy(labels: Any, logits: Any) -> Any:
    return np.mean(np.logaddexp.reduce(logits, 1) - logits[np.arange(len(labels)), labels])


def with_momentum(loss: Callable[[Any], Any], start: Any, rate: float) -> tuple[Any, list[Any]]:
    """An optimizer, and the start followed by where its first two steps should lead.

    Momentum shows in the second step, so an answer has to use this very optimizer.
    """
    path, velocity = [np.array(start)], np.zeros(len(start))
    for _ in range(2):
        velocity = 0.5 * velocity - rate * course.numeric_gradient(loss, path[-1])
        path.append(path[-1] + velocity)
    return tf.keras.optimizers.SGD(rate, momentum=0.5), path


def expect_rule(answer: Any, cases: list[Any], *, value: Any, gradient: Any) -> None:
    """For a function with a rule of its own. Each case is an x and the gradient that arrives.

    `value` takes x, and `gradient` takes both.
    """
    for at, arriving in cases:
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
