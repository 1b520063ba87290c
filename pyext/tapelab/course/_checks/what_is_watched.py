"""Lesson 2."""

from typing import Any

import numpy as np

from tapelab import tf
from tapelab.course import exercise, expect, numeric_gradient


@exercise(hint="Ask of each name: is it watched, or computed inside the block from one that is?")
def who_gets_one(names: Any) -> None:
    a, b, d = tf.Variable(1.0), tf.Variable(2.0, trainable=False), tf.constant(4.0)
    c = a + 1
    with tf.GradientTape() as tape:
        tape.watch(d)
        e = b * d
        y = a * c * e
    grads = tape.gradient(y, {"a": a, "b": b, "c": c, "d": d, "e": e})
    assert all(isinstance(name, str) for name in names), "Give the names as strings, in quotes."
    wanted = {name for name, gradient in grads.items() if gradient is not None}
    extra, missing = sorted(set(names) - wanted), wanted - set(names)
    assert not extra, f"`{extra[0]}` gets no gradient."
    assert not missing, f"Those do get one, but so do {len(missing)} more."


@exercise(hint="A tape watches trainable variables by itself. A constant needs `tape.watch`.")
def sensitivity(answer: Any) -> None:
    weight = tf.Variable(1.5)
    for x in (0.3, -1.0):
        wanted = numeric_gradient(lambda x: np.tanh(1.5 * x), x)
        got = answer(lambda x: tf.tanh(weight * x), tf.constant(x))
        expect(got, wanted, f"The gradient at {x}")


@exercise(hint="Turn automatic watching off when you make the tape, then watch one variable.")
def only_the_head(answer: Any) -> None:
    body, head = tf.Variable(0.5), tf.Variable(3.0)
    tape, score = answer(body, head)
    assert not any(v is body for v in tape.watched_variables()), "The tape still watches `body`."
    wanted = numeric_gradient(lambda head: head * np.tanh(0.5), 3.0)
    expect(tape.gradient(score, head), wanted, "The gradient for `head`")
