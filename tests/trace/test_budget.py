"""Looking must not kill the cell: one budget counts all that a recording keeps."""

import numpy as np
import pytest

from support.capped import DECAY, ROWS, under_a_cap
from support.shell import NUMPY_ENGINE
from tapelab.trace import event_log
from tapelab.trace.budget import Budget, Worth
from tapelab.trace.numbers import span

MIB = 2**20


@pytest.mark.parametrize(
    ("body", "name", "total"),
    [(ROWS, "E", 100_000), (DECAY, "v", 1e6 * 0.999**1200)],
    ids=["rows", "decay"],
)
def test_a_greedy_cell_gets_its_gradient_within_the_budget(body, name, total):
    text, sums = under_a_cap(NUMPY_ENGINE, body, 800)
    assert sums == {name: pytest.approx(total, rel=1e-3)}
    assert "passed the recording's budget of 512 MiB" in text and "Problem" not in text


@pytest.fixture
def small_budget(monkeypatch):
    monkeypatch.setattr(event_log, "MOST_BYTES", 4 * MIB)


@pytest.mark.parametrize(
    "step", ["tf.tanh(y)", "tf.custom_gradient(lambda x: (x * x, lambda g: g * x))(y)"]
)
def test_a_gradient_that_needs_what_was_not_kept_is_not_made_up(shell, small_budget, step):
    rec = shell.tape(f"y = tf.Variable(tf.ones([256, 256]))\nfor _ in range(50):\n    y = {step}")
    assert rec.gradients == {} and "The gradient is not shown" in str(rec)
    assert rec.results.report.trace.nbytes <= 5 * MIB


def test_every_view_works_on_summaries(shell, small_budget):
    body = """
        w = tf.Variable(tf.fill([256, 256], 0.5))
        with tf.GradientTape() as tape:
            y = w
            for _ in range(50):
                y = tf.sin(y)
        g = tape.gradient(y, w)"""
    rec = shell.tape(body, "--check --view persistence")
    np.testing.assert_array_equal(rec.gradients["w"], shell.names["g"])
    values = shell.scene["content"]["values"].values()
    first = next(value["tensor"] for value in values if value["symbol"] == "y₁")
    assert first["lines"] == ["(256, 256)", "all 0.479"] and "grid" not in first
    assert "cannot check" in str(rec) and "The comparison is left out" in str(rec)


def test_a_loop_that_lets_its_rounds_go_needs_no_summaries(shell, small_budget):
    rec = shell.tape("""
        w = tf.Variable(tf.ones([128, 128]))
        for _ in range(200):
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(w * w)
            w.assign_sub(0.001 * tape.gradient(loss, w))""")
    assert "budget" not in str(rec)


def test_the_least_worth_goes_first_and_its_summary_is_true():
    budget = Budget(int(2.5 * MIB))
    arrays = [np.linspace(-i, 2, MIB // 8) for i in range(4)]
    arrays[1][:3] = np.nan
    values = [budget.value(0, arrays[0])]
    budget.rate(values, Worth.NEEDED)
    values += [budget.value(i, arrays[i]) for i in (1, 2, 3)]
    assert [value.is_kept for value in values] == [True, False, True, True]
    assert span(values[1].numbers) == span(arrays[1]) == "-1 … 2, 3 NaN"


def test_views_of_one_array_are_counted_once_and_a_row_does_not_hold_its_table():
    budget, table = Budget(100 * MIB), np.ones((1024, 1024))
    values = [budget.value(i, view) for i, view in enumerate((table, table.T, table[0]))]
    assert budget.large == table.nbytes and values[2].array.base is None
    del values[:2]
    assert budget.large == 0
