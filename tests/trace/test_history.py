"""A History on its own: what survives thinning, and what counts as a spike."""

import math

import numpy as np
import pytest

from tapelab.trace.facts import GradientCall
from tapelab.trace.training.history import History, StepFigures
from tapelab.trace.training.sampling import BatchSample


def history_of(losses):
    history = History()
    for step, loss in enumerate(losses):
        history.add(StepFigures(step, loss=float(loss)))
    return history


def test_a_long_run_keeps_its_ends_its_extremes_and_an_even_sample():
    losses = np.random.default_rng(0).uniform(1, 2, 50_000)
    losses[[31_337, 41_001]] = 2.5, 0.25
    steps = [point.step for point in history_of(losses).points]
    assert len(steps) <= 400 and steps == sorted(steps)
    assert {*range(16), *range(49_990, 50_000), 31_337, 41_001} <= {*steps}
    assert max(np.diff(steps)) < 500


def test_the_curve_of_a_long_run_has_every_spike_and_where_it_was_not_finite():
    losses = np.random.default_rng(0).uniform(1, 2, 100_000)
    spikes = [*range(1_234, 100_000, 4_321)]
    losses[spikes] = np.linspace(90, 3, len(spikes))  # each is lower than the one before
    losses[[50_000, 77_777]] = math.nan, math.inf
    steps = [point.step for point in history_of(losses).curve]
    assert len(steps) <= 2 * 256 and steps == sorted({*steps})
    assert {0, *spikes, 50_000, 77_777, 99_999} <= {*steps}


@pytest.mark.parametrize(
    ("losses", "spikes"),
    [
        ([0.9, 41, 1e4, 1e9], [1]),  # one event, however long it goes on
        ([*np.linspace(2, 0.5, 60), 4, 0.6], [60]),
        ([*[0.01] * 40, 0.2, *[0.01] * 40, 0.2, *[0.01] * 40, 50], [40, 122]),
        ([-5, -6, -7, 500], [3]),
        (np.random.default_rng(0).exponential(size=2000) + 0.2, []),
        (np.random.default_rng(0).normal(size=2000), []),
        (np.linspace(1, 100, 200), []),
    ],
)
def test_a_spike_stands_far_above_the_steps_before_it(losses, spikes):
    assert history_of(losses).spikes == spikes


def test_only_the_first_step_that_is_not_finite_is_named():
    assert history_of([1, 2, math.inf, math.nan]).first_not_finite == 2


def test_epochs_are_thinned_and_keep_their_numbers():
    history = History()
    for epoch in range(5_000):
        history.add_epoch({"loss": float(epoch)}, epoch)
    assert len(history.epochs) <= 502 and history.epochs[-1]["epoch"] == 4_999
    assert all(logs["loss"] == logs["epoch"] for logs in history.epochs)


@pytest.mark.parametrize(("limit", "count"), [(10**6, 32), (5 * 64, 5)])
def test_the_sample_of_batches_is_bounded_spread_and_has_no_short_one(limit, count):
    sample = BatchSample(limit)
    for step in filter(sample.wants, range(1_600)):
        sample.add(step, [np.full(3 if step % 16 == 15 else 8, float(step))])
    steps = [int(batch[0][0]) for batch in sample.batches]
    assert len(steps) == count and {len(batch[0]) for batch in sample.batches} == {8}
    assert steps[-1] > 800
    assert len({step % 16 for step in steps}) > 1  # as every 16th or 32nd step would not be


def test_the_names_of_dropped_steps_go_with_them(shell):
    cell = """
    x = np.ones((300, 1), "float32")
    model = tf.keras.Sequential([tf.keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    model.fit(x, x, batch_size=1, verbose=0)"""
    trace = shell.tape(cell, "--experiments 0 --examine 150").results.report.trace
    (asked,) = (call for call in trace.all(GradientCall) if call.round == 149)
    assert [trace.hints[x.id] for x in asked.batch] == ["x", "y"]
    assert len(trace.hints) < 60
