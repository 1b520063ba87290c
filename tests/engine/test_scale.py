"""Long tapes, large Jacobians and several threads."""

import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tapelab import tf


def peak_bytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def chain_gradient(length):
    x, factor = tf.constant(1.0, tf.float64), tf.constant(1 + 1 / length, tf.float64)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x
        for _ in range(length):
            y = y * factor
    return float(tape.gradient(y, x))


@pytest.mark.slow
def test_a_tape_of_a_million_ops_differentiates():
    assert chain_gradient(1_000_000) == pytest.approx(np.e, rel=1e-5)


def test_memory_grows_in_step_with_the_tape():
    short, long = (peak_bytes(lambda n=n: chain_gradient(n)) for n in (10_000, 100_000))
    assert long < 12 * short


def test_a_tape_drops_the_values_that_no_rule_needs():
    x = tf.Variable(tf.ones([2**18]))  # 1 MiB

    def negate_often():
        with tf.GradientTape():
            y = x
            for _ in range(30):
                y = -y
                y[:2] + 1  # a small view must not keep its whole array alive

    assert peak_bytes(negate_often) < 3 * 2**20


def test_a_jacobian_too_large_for_memory_is_refused_with_its_size():
    x = tf.Variable(tf.ones([1000, 1000]))
    with tf.GradientTape() as tape:
        y = x * 2
    with pytest.raises(tf.errors.ResourceExhaustedError, match=r"3,725\.3 GiB.*batch_jacobian"):
        tape.jacobian(y, x)
    assert_allclose(tape.gradient(y, x), 2)  # the refusal did not use the tape up


def test_parallel_iterations_bounds_the_memory():
    x = tf.Variable(0.5)
    with tf.GradientTape(persistent=True) as tape:
        y = tf.reduce_sum(tf.sin(x * tf.ones([100, 200])), axis=1)
    few, every = (peak_bytes(lambda n=n: tape.jacobian(y, x, "none", n)) for n in (2, 100))
    assert few < every / 10


def test_both_jacobians_of_a_batched_product():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(100, 10, 3)), rng.normal(size=(100, 3, 5))
    x = tf.Variable(a, dtype=tf.float32)
    with tf.GradientTape(persistent=True) as tape:
        y = x @ b
    blocks = np.einsum("ik,blj->bijkl", np.eye(10), b)
    assert_allclose(tape.batch_jacobian(y, x), blocks, atol=1e-6)
    whole = tape.jacobian(y, x).numpy()
    assert_allclose(np.einsum("bijbkl->bijkl", whole), blocks, atol=1e-6)
    assert np.count_nonzero(whole) == np.count_nonzero(blocks)


def test_tapes_in_two_threads_do_not_see_each_other():
    x, products, in_step = tf.Variable(2.0), {}, threading.Barrier(2, timeout=30)

    def work(factor, other):
        with tf.GradientTape(persistent=True) as tape:
            in_step.wait()
            products[factor] = x * factor
            in_step.wait()
        return float(tape.gradient(products[factor], x)), tape.gradient(products[other], x)

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(work, [3, 5], [5, 3])) == [(3, None), (5, None)]
