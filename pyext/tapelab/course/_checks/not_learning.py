"""Lesson 20."""

from typing import Any

import numpy as np

from tapelab import tf
from tapelab.course import exercise, numeric_gradient
from tapelab.course._checks._shared import constant, expect, one_input, variable


@exercise(hint="Each example costs minus the logarithm of its own class's share.", points=2)
def constant_loss(answer: Any) -> None:
    drawn = [np.abs(8 * np.array(one_input(n))).astype(int) for n in (2, 3, 6)]
    for counts in ([3, 1], [2, 0, 5], *drawn):
        classes = np.repeat(np.arange(len(counts)), counts)
        labels = np.random.default_rng(0).permutation(classes)
        wanted = -np.mean(np.log(np.take(counts, labels) / len(labels)))
        what = f"For classes of {', '.join(map(str, counts))} examples, the loss"
        expect(answer(labels), wanted, what)


@exercise(
    hint="Ask for the gradient once. Begin each step from a copy of the first values, "
    "and assign those again at the end.",
    points=2,
)
def losses_along(answer: Any) -> None:
    for layers, rates in ((1, [0.01, 0.1, 1.0]), (3, [0.3, 0.003, 0.03, 0.1])):
        x, y, *start = one_input((5, 2), (5, 2), *[(2, 2)] * layers, high=0.9)
        _expect_losses(answer, np.array(x), np.array(y), np.array(start), rates)


def _expect_losses(answer: Any, x: Any, y: Any, start: Any, rates: list[float]) -> None:
    def loss(kernels: Any) -> Any:
        h = x
        for kernel in kernels:
            h = np.tanh(h @ kernel)
        return np.mean((h - y) ** 2)

    def loss_of() -> Any:
        h = constant(x)
        for kernel in variables:
            h = tf.tanh(h @ kernel)
        return tf.reduce_mean((h - constant(y)) ** 2)

    variables = [*map(variable, start)]
    gradient = numeric_gradient(loss, start)
    wanted = [loss(start - rate * gradient) for rate in rates]
    expect(answer(loss_of, list(variables), list(rates)), wanted, "The list of losses")
    expect([v.numpy() for v in variables], list(start), "Afterwards, the list of variables")


@exercise(hint="Take both figures from `training`, along `axis=0`.", points=2)
def standardise_like(answer: Any) -> None:
    for rows, new_rows, columns in ((6, 4, 2), (4, 4, 4), (9, 1, 3)):
        drawn = one_input((rows, columns), (new_rows, columns))
        units = 10.0 * np.arange(1, columns + 1) ** 2
        training, new = (units * (np.array(part) + 1) for part in drawn)
        wanted = (new - training.mean(axis=0)) / training.std(axis=0)
        expect(answer(training, new), wanted, "The result")
