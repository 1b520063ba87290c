"""Lesson 16."""

import itertools
from typing import Any

import numpy as np

from tapelab import tf
from tapelab.course import exercise
from tapelab.course._checks._shared import constant, expect, one_input


def _shares(w: float, xs: list[float]) -> list[float]:
    """What each iteration adds to the gradient of the last state for `w`."""
    states = list(itertools.accumulate(xs, lambda h, x: np.tanh(w * h + x), initial=0.0))
    shares, arriving = [], 1.0
    for before, after in reversed(list(itertools.pairwise(states))):
        arriving *= 1 - after**2
        shares.append(arriving * before)
        arriving *= w
    return shares[::-1]


def _sequences() -> list[tuple[float, list[float]]]:
    """Quiet inputs and a weight near 1, so that even the first inputs count."""
    cases = [one_input((), length, low=0.01, high=0.17) for length in (30, 12, 35)]
    return [(round(0.95 + w / 4, 3), xs) for w, xs in cases]


@exercise(
    hint="Keep every state going forward. Going back, each iteration adds a share.",
    tape=False,
    points=2,
)
def bptt(answer: Any) -> None:
    for w, xs in _sequences():
        what = f"For w = {w} and {len(xs)} inputs, the gradient"
        expect(answer(w, list(xs)), sum(_shares(w, xs)), what)


@exercise(hint="Cut the state once, just before the first of the last `keep` iterations.", points=2)
def truncated(answer: Any) -> None:
    for (w, xs), keep in zip(_sequences(), (4, 9, 35), strict=True):
        wanted = sum(_shares(w, xs)[-keep:])
        got = answer(tf.Variable(w), constant(xs), keep)
        expect(
            got,
            wanted,
            f"With the last {keep} of {len(xs)} iterations, the gradient",
            tolerance=1e-4,
        )


@exercise(hint="Going back, each iteration multiplies the gradient by the gate.")
def half_life(iterations: Any) -> None:
    wanted = next(n for n in itertools.count() if 0.99**n < 0.5)
    expect(iterations, wanted)
