"""Lesson 14."""

from functools import partial
from typing import Any

import numpy as np

from tapelab import tf
from tapelab.course import exercise, generic_inputs, numeric_gradient
from tapelab.course._checks._shared import constant, cross_entropy, expect, logits_and_labels


@exercise(hint="Each gradient has the shape of what it belongs to.")
def layer_shapes(d_kernel: Any, d_bias: Any, d_inputs: Any) -> None:
    expect(d_kernel, [784, 10], "The shape of `d_kernel`")
    expect(d_bias, [10], "The shape of `d_bias`")
    expect(d_inputs, [32, 784], "The shape of `d_inputs`")


@exercise(
    hint="Go through the `tanh` first. After that, only one product has each shape.",
    tape=False,
    points=2,
)
def dense_backward(answer: Any) -> None:
    # Square as well, where a missing transpose raises nothing.
    for n, k, m in ((4, 3, 2), (3, 3, 3)):
        for case in generic_inputs((n, k), (k, m), m, (n, m), count=2, low=0.1, high=0.9):
            x, kernel, bias, upstream = map(np.array, case)
            inner = upstream / np.cosh(x @ kernel + bias) ** 2
            wanted = {"d_x": inner @ kernel.T, "d_kernel": x.T @ inner, "d_bias": inner.sum(0)}
            got = answer(*map(constant, case))
            assert isinstance(got, list | tuple) and len(got) == 3, "Return all three gradients."
            for one, (name, right) in zip(got, wanted.items(), strict=True):
                expect(one, right, f"`{name}`")


@exercise(
    hint="For one example it is the probabilities minus the one-hot label. "
    "Take both sizes from `logits.shape`.",
    tape=False,
    points=2,
)
def softmax_backward(answer: Any) -> None:
    for logits, labels in logits_and_labels():
        wanted = numeric_gradient(partial(cross_entropy, labels), logits)
        what = f"For logits of shape {logits.shape}, the gradient"
        expect(answer(constant(logits), tf.constant(labels)), wanted, what)
