"""Lesson 2."""

from typing import Any

import numpy as np

from tapelab import tf
from tapelab.course import exercise, generic_inputs
from tapelab.course._checks._shared import expect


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
    assert set(names) <= set(grads), "Give a list of names from the last line, each in its quotes."
    assert set(names) == wanted, "Those are not the names that get a gradient."


@exercise(
    hint="A tape watches trainable variables by itself. A constant needs `tape.watch`.", points=2
)
def sensitivity(answer: Any) -> None:
    for x, w in ((0.3, 1.5), (-1.0, -0.8), *generic_inputs((), ())):
        weight = tf.Variable(w)
        wanted = w / np.cosh(w * x) ** 2
        got = answer(lambda x, weight=weight: tf.tanh(weight * x), tf.constant(x))
        expect(got, wanted, f"The gradient at {x}")


@exercise(
    hint="Turn automatic watching off when you make the tape, then watch one variable.", points=2
)
def only_the_head(answer: Any) -> None:
    for start in ((0.5, 3.0), *generic_inputs((), ())):
        body, head = map(tf.Variable, start)
        tape, score = answer(body, head)
        is_watched = any(v is body for v in tape.watched_variables())
        assert not is_watched, "The tape still watches `body`."
        expect(tape.gradient(score, head), np.tanh(start[0]), "The gradient for `head`")
