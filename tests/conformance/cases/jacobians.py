"""GradientTape.jacobian and GradientTape.batch_jacobian."""

import numpy as np

_ROWS = [[1.0, 2.0], [0.5, -1.0], [3.0, 0.25]]


def _taped(tf, f, value=_ROWS, **options):
    """A finished tape, f(x) and x."""
    x = tf.constant(value)
    with tf.GradientTape(**options) as tape:
        tape.watch(x)
        y = f(x)
    return tape, y, x


def _jacobian(tf, f, value=_ROWS, **options):
    tape, y, x = _taped(tf, f, value)
    return tape.jacobian(y, x, **options)


def _batch_jacobian(tf, f, value=_ROWS, **options):
    tape, y, x = _taped(tf, f, value)
    return tape.batch_jacobian(y, x, **options)


def elementwise_jacobian_is_diagonal(tf):
    return _jacobian(tf, tf.exp, [0.0, 1.0, -1.0])


def scalar_target_gives_the_gradient(tf):
    return _jacobian(tf, lambda x: tf.reduce_sum(x * x))


def scalar_source_gives_one_slope_per_element(tf):
    return _jacobian(tf, lambda x: x ** [1.0, 2.0, 3.0], 2.0)


def shape_is_target_shape_then_source_shape(tf):
    w = tf.constant(np.arange(12.0).reshape(2, 2, 3) / 7)
    return _jacobian(tf, lambda x: x @ w, np.ones((2, 1, 2)))


def batch_shape_has_the_batch_axis_once(tf):
    w = tf.constant(np.arange(18.0).reshape(3, 2, 3) / 7)
    return _batch_jacobian(tf, lambda x: x @ w, np.ones((3, 2, 2)))


def jacobian_keeps_the_zero_blocks_between_examples(tf):
    return _jacobian(tf, tf.nn.softmax), _batch_jacobian(tf, tf.nn.softmax)


def batch_jacobian_sums_over_coupled_examples(tf):
    return _batch_jacobian(tf, lambda x: x * tf.reduce_sum(x, axis=0))


def sources_keep_their_structure(tf):
    a, b = tf.Variable(2.0), tf.Variable([1.0, 3.0])
    with tf.GradientTape() as tape:
        y = a * b * b
    return tape.jacobian(y, {"a": a, "rest": (b,)})


def one_gradient_per_element_of_a_stacked_target(tf):
    a, b = tf.Variable(2.0), tf.Variable(-1.5)
    with tf.GradientTape() as tape:
        y = tf.stack([a * b, a / b, b])
    return tape.jacobian(y, [a, b])


def options_do_not_change_the_answer(tf):
    tape, y, x = _taped(tf, tf.square, [[1.0, 2.0], [3.0, 4.0]], persistent=True)
    options = [{"experimental_use_pfor": False}, {"parallel_iterations": 2}]
    return [f(y, x, **o) for f in (tape.jacobian, tape.batch_jacobian) for o in options]


def unconnected_jacobian_is_none_or_zero(tf):
    tape, y, _ = _taped(tf, tf.square, [1.0, 2.0], persistent=True)
    other = tf.ones([3])
    return tape.jacobian(y, other), tape.jacobian(y, other, unconnected_gradients="zero")


def unconnected_batch_jacobian_is_always_zero(tf):
    tape, y, _ = _taped(tf, tf.square, persistent=True)
    other = tf.ones([3, 1])
    return [tape.batch_jacobian(y, other, unconnected_gradients=u) for u in ("none", "zero")]


def jacobian_is_differentiable(tf):
    x = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as outer:
        with tf.GradientTape() as inner:
            y = x**2 * x[::-1]
        first = inner.jacobian(y, x)
    return outer.jacobian(first, x)


def refuses_loop_mode_on_a_non_persistent_tape(tf):
    _jacobian(tf, tf.square, experimental_use_pfor=False)


def refuses_gradient_after_jacobian(tf):
    tape, y, x = _taped(tf, tf.square)
    tape.jacobian(y, x)
    tape.gradient(y, x)


def refuses_batch_jacobian_of_vectors(tf):
    _batch_jacobian(tf, tf.square, [1.0, 2.0])


def refuses_batch_jacobian_with_different_batch_sizes(tf):
    _batch_jacobian(tf, tf.transpose)


def refuses_a_list_as_jacobian_target(tf):
    _jacobian(tf, lambda x: [x * 2, x * 3])
