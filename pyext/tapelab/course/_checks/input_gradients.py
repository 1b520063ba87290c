"""Lesson 17."""

from typing import Any

import numpy as np

from tapelab import tf
from tapelab.course import exercise, generic_inputs
from tapelab.course._checks._shared import constant, expect


def _cases() -> list[tuple[Any, Any]]:
    """The weights of a small model with three classes, and an input for it."""
    return [
        (np.array(w), np.array(x)) for w, x in generic_inputs((5, 3), (1, 5), low=0.1, high=0.9)
    ]


def _model(w: Any) -> Any:
    return lambda x: tf.tanh(x @ constant(w))


def _slopes(w: Any, x: Any, label: int) -> Any:
    return (w[:, label] / np.cosh(x @ w)[..., label, None] ** 2).reshape(x.shape)


@exercise(hint="Watch `x`, and pick out the one score inside the block.", points=2)
def saliency(answer: Any) -> None:
    for label, (w, x) in enumerate(_cases()):
        got = answer(_model(w), constant(x), label)
        expect(got, abs(_slopes(w, x, label)), f"For class {label}, the map")


@exercise(
    hint="Move each element by the whole `budget`, in the direction that lowers the score.",
    points=2,
)
def adversarial(answer: Any) -> None:
    for label, (w, x) in enumerate(_cases()):
        budget = 0.05 * (1 + label)
        wanted = x - budget * np.sign(_slopes(w, x, label))
        expect(answer(_model(w), constant(x), label, budget), wanted, "The new input")


@exercise(
    hint="Average the gradients at the points on the way, and then multiply by `x`.", points=2
)
def integrated(answer: Any) -> None:
    for label, (w, x) in enumerate(_cases()):
        count = 4 + label
        slopes = [_slopes(w, x * (i + 0.5) / count, label) for i in range(count)]
        got = answer(_model(w), constant(x), label, count)
        expect(got, x * np.mean(slopes, 0), f"With {count} points, the result")
