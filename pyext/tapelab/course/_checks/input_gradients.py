"""Lesson 17."""

from typing import Any

import numpy as np

from tapelab import tf
from tapelab.course import exercise
from tapelab.course._checks._shared import constant, expect, one_input


def _cases() -> list[tuple[Any, Any, int]]:
    """The weights of a small model, an input, and a class: a fixed one, or the least likely."""
    cases = []
    for inputs, classes, label in ((5, 3, 0), (8, 2, None), (60, 4, 3)):
        w, x = map(np.array, one_input((inputs, classes), (1, inputs), low=0.1, high=0.9))
        w = w * 2 / inputs**0.5  # so that the `tanh` is not flat, however many inputs it has
        cases.append((w, x, int(np.argmin(x @ w)) if label is None else label))
    return cases


def _model(w: Any) -> Any:
    return lambda x: tf.tanh(x @ constant(w))


def _slopes(w: Any, x: Any, label: int) -> Any:
    return (w[:, label] / np.cosh(x @ w)[..., label, None] ** 2).reshape(x.shape)


@exercise(hint="Watch `x`, and pick out the one score inside the block.", points=2)
def saliency(answer: Any) -> None:
    for w, x, label in _cases():
        got = answer(_model(w), constant(x), label)
        expect(got, abs(_slopes(w, x, label)), f"For class {label}, the map")


@exercise(
    hint="Move each element by the whole `budget`, in the direction that lowers the score.",
    points=2,
)
def adversarial(answer: Any) -> None:
    for (w, x, label), budget in zip(_cases(), (0.05, 0.3, 0.12), strict=True):
        wanted = x - budget * np.sign(_slopes(w, x, label))
        expect(answer(_model(w), constant(x), label, budget), wanted, "The new input")


@exercise(
    hint="Average the gradients at the points on the way, and then multiply by `x`.", points=2
)
def integrated(answer: Any) -> None:
    for (w, x, label), count in zip(_cases(), (4, 5, 7), strict=True):
        slopes = [_slopes(w, x * (i + 0.5) / count, label) for i in range(count)]
        got = answer(_model(w), constant(x), label, count)
        expect(got, x * np.mean(slopes, 0), f"With {count} points, the result")
