"""A fix that offers code is run as printed. Real TensorFlow runs these too."""

import ast
import re

import numpy as np
import pytest

from support.shell import problems
from tapelab.source.edits import applied

SETUP = """
import math
w, b = tf.Variable([0.5, 2.0]), tf.Variable([1.5, -1.0])
m, z = tf.Variable([[1.0, 2.0], [3.0, 5.0]]), tf.Variable([0.0, 4.0])
x, data = tf.constant([2.0, 3.0]), np.array([2.0, 3.0])
rows, truth = tf.constant([[1.0, 0.0], [0.5, 2.0], [0.0, 1.0]]), tf.constant([1.0, 0.0, 1.0])
the_weights_of_the_first_hidden_layer_of_the_model = w
"""
LONG = "the_weights_of_the_first_hidden_layer_of_the_model"
KEEP_THE_VALUE = [
    "np.dot(w, x)",
    "np.dot(w, data)",
    "np.dot(m, w)",
    "np.dot(data, m * 2)",
    "np.matmul(m, x)",
    "np.concatenate([w, b])",
    "np.concatenate([m, m * 2], axis=1)",
    "np.sum(m, axis=1) * x",
    "np.mean(m, 0, keepdims=True)",
    "np.exp(np.sin(w) * 2)",
    "np.linalg.norm(m, axis=0)",
    "np.clip(w, 0.0, 3.0)",
    "np.cumsum(w)",
    "np.log(w.numpy())",
    "(w * 2).numpy().mean()",
    "(m * 2).numpy().sum(axis=1)",
    "(m * 2).numpy().T[0]",
    "(m * 2).numpy().reshape(1, 4)",
    "(m * 2).numpy().flatten()",
    "math.exp(w[0])",
    "float(np.max(w))",
    "tf.constant(np.square(w))",
    "tf.constant(np.square(w), dtype=tf.float32)",
    f"np.maximum({LONG} * 2, {LONG} + 1)",
    "tf.floor(w * 3)",
    "tf.math.ceil(b)",
    "tf.round(w)",
    "tf.sqrt(z)",
    "tf.sqrt(tf.reduce_sum(z[:1] * z[:1])) + w",
    "tf.where(z > 0, tf.math.log(z), 1.0)",
    "tf.where(z <= 0, 1.0, tf.sin(z) / z)",
]
CHANGE_THE_VALUE = [
    "tf.math.log(z)",
    "w / z",
    "tf.sqrt(b)",
    "tf.square(rows @ m[:, :1] - truth)",
    "tf.nn.softmax_cross_entropy_with_logits(rows @ m, tf.one_hot([0, 1, 1], 2))",
    "tf.nn.sigmoid_cross_entropy_with_logits(labels=m[0], logits=truth[:2])",
]
NO_EXACT_REWRITE = [
    "np.median(w)",
    "np.std(w, ddof=1)",
    "np.cumsum(m)",
    "np.clip(w, 0.0, None)",
    "(w * 2).numpy().cumprod()",
    "np.exp(np.sort(w))",
]


def program(expression):
    return f"h = {expression}\nloss = tf.reduce_sum(tf.square(h + 1))"


def offered(finding):
    found = re.search(r"(?:[Ww]rite|^Use) `([^`]+)`(?:\.| there)", finding.fix)
    return found and found[1]


def mended(body, finding):
    """The body after the finding's edits, which must be what its text shows."""
    edited = applied(f"%%tape\n{body}", finding.edits).removeprefix("%%tape\n")
    assert offered(finding) and offered(finding) in ast.unparse(ast.parse(edited)), finding
    return edited


def after_the_fix(shell, body):
    """The loss before and after."""
    shell.run(SETUP).raise_error()
    (first, *_) = problems(shell.tape(body))
    before = float(shell.names["loss"])
    shell.run(SETUP)
    rec = shell.tape(mended(body, first))
    shell.result.raise_error()
    assert problems(rec) == [], first
    assert any(g is not None and np.any(g) for g in rec.gradients.values())
    return before, float(shell.names["loss"])


@pytest.mark.parametrize("expression", KEEP_THE_VALUE)
def test_the_finding_goes_and_the_value_stays(shell, expression):
    before, after = after_the_fix(shell, program(expression))
    assert after == pytest.approx(before, rel=2e-3)


@pytest.mark.parametrize("expression", CHANGE_THE_VALUE)
def test_the_finding_goes_where_the_value_was_wrong(shell, expression):
    before, after = after_the_fix(shell, f"loss = tf.reduce_mean({expression})")
    assert np.isfinite(after) and after != before


def test_a_straight_through_estimator_is_mended(shell):
    before, after = after_the_fix(shell, "s = w * 3\n" + program("s + (tf.round(s) - s)"))
    assert after == before


STEP = """for step in range(3):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(w - x))
        total = loss + 0.1 * tf.nn.l2_loss(w)
    {}"""


@pytest.mark.parametrize(
    "update",
    [
        "w.assign_add(0.1 * tape.gradient(total, w))",
        "w.assign(w + 0.1 * tape.gradient(total, w))",
        "w.assign_sub(0.1 * tape.gradient(loss, w))",
    ],
)
def test_an_update_is_mended(shell, update):
    before, after = after_the_fix(shell, STEP.format(update))
    assert after != before


@pytest.mark.parametrize("expression", NO_EXACT_REWRITE)
def test_otherwise_the_advice_is_in_words(shell, expression):
    shell.run(SETUP)
    (first, *_) = problems(shell.tape(program(expression)))
    assert not offered(first) and not first.edits
    assert ".numpy()" not in first.fix


def test_no_code_is_offered_that_a_later_line_would_trip_over(shell):
    shell.run(SETUP)
    (first,) = problems(shell.tape("a = np.exp(w)\nloss = tf.square(a.sum())"))
    assert not offered(first) and not first.edits


def test_the_code_uses_the_notebooks_name_for_tensorflow(shell):
    shell.run(f"{SETUP}\nflow = tf\ndel tf")
    (first,) = problems(shell.tape("loss = flow.square(np.dot(w, x))"))
    assert offered(first) == "loss = flow.square(flow.tensordot(w, x, 1))"
