"""Tensors among numpy arrays and the rest of Python."""

import pickle
import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tapelab import tf
from tapelab.ops.arrays.random import preserved


@pytest.mark.parametrize("nested", [False, True])
def test_inf_and_nan_come_in_silence_and_numpy_still_warns(nested):
    x = tf.Variable([0.0, 200.0])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with tf.GradientTape(), tf.GradientTape() as tape:
            y = 1 / x + tf.exp(x) * 1e300 + tf.math.log(-x)
            if nested:
                gradient = tape.gradient(y, x)
        if not nested:
            gradient = tape.gradient(y, x)
    assert not np.isfinite(gradient).any()
    with pytest.warns(RuntimeWarning):
        np.ones(1) / 0


def test_changing_an_array_afterwards_changes_no_gradient():
    start, factor, indices = np.ones(3, "float32"), np.arange(3, dtype="float32"), np.array([2, 2])
    x = tf.Variable(start)
    with tf.GradientTape() as tape:
        y = tf.gather(x * x * factor, indices)
    for array in (start, factor, indices, x.numpy(), np.asarray(x)):
        array[:] = 0
    assert_array_equal(tape.gradient(y, x), [0, 0, 8])


def test_numpy_takes_tensors_and_lists_of_them():
    losses = [tf.constant(1.5), tf.Variable(2.5)]
    assert_array_equal(np.array(losses), np.float32([1.5, 2.5]), strict=True)
    assert np.mean(tf.eye(2)) == 0.5
    assert np.concatenate([tf.ones(2), tf.zeros(1)]).tolist() == [1, 1, 0]


def test_what_is_unpickled_is_new_to_a_tape():
    originals = [tf.constant(2.0), tf.Variable(3.0)]
    copies = pickle.loads(pickle.dumps(originals))
    with tf.GradientTape() as tape:
        tape.watch(originals)
        y = originals[0] * originals[1] * copies[0] * copies[1]
    assert [float(g) for g in tape.gradient(y, originals)] == [18, 12]


def test_a_seed_repeats_the_draws_and_preserved_hides_some():
    tf.random.set_seed(1)
    first, second = tf.random.normal([3]), tf.random.normal([3])
    tf.random.set_seed(1)
    with preserved():
        tf.random.uniform([5])
    assert_array_equal(tf.random.normal([3]), first)
    assert not np.array_equal(first, second)


def test_draws_have_the_spread_that_was_asked_for():
    tf.random.set_seed(0)
    normal, uniform = tf.random.normal([20_000], 3, 2), tf.random.uniform([20_000], -1, 5)
    assert (np.mean(normal), np.std(normal)) == pytest.approx((3, 2), abs=0.05)
    assert (np.min(uniform), np.max(uniform)) == pytest.approx((-1, 5), abs=0.01)
    assert np.abs(tf.random.truncated_normal([20_000])).max() == pytest.approx(1.99, abs=0.01)
