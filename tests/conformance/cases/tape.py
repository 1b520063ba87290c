"""GradientTape: watching, recording, targets and sources."""

from collections import namedtuple

import numpy as np

_Pair = namedtuple("_Pair", "left right")


def _cubed(tf, value=(1.0, -2.0), **options):
    """A finished tape, a variable and its cube."""
    x = tf.Variable(value)
    with tf.GradientTape(**options) as tape:
        y = x**3
    return tape, x, y


def trainable_variable_is_watched_automatically(tf):
    tape, x, y = _cubed(tf, 1.5)
    return tape.gradient(y, x)


def constant_needs_watch(tf):
    seen, unseen = tf.constant(2.5), tf.constant(2.5)
    with tf.GradientTape() as tape:
        tape.watch(seen)
        y = seen * seen * unseen
    return tape.gradient(y, [seen, unseen])


def only_trainable_variables_are_watched(tf):
    xs = [
        tf.Variable(1.5, name="live"),
        tf.Variable(2.5, trainable=False),
        tf.Variable(3.5) * 2.0,
        tf.constant(4.5, name="fixed"),
    ]
    with tf.GradientTape() as tape:
        y = xs[0] * xs[1] * xs[2]
    return [str(g) for g in tape.gradient(y, xs)], [v.name for v in tape.watched_variables()]


def frozen_variable_can_be_watched(tf):
    v = tf.Variable(4.0, trainable=False)
    with tf.GradientTape() as tape:
        tape.watch(v)
        y = tf.sqrt(v)
    return tape.gradient(y, v), len(tape.watched_variables())


def watch_is_not_retroactive(tf):
    x = tf.constant(2.0)
    with tf.GradientTape() as tape:
        early = x * 10
        tape.watch(x)
        y = early + x * x
    return tape.gradient(y, x)


def watch_takes_a_structure(tf):
    tree = {"a": tf.constant(2.0), "b": [tf.constant(5.0)]}
    with tf.GradientTape() as tape:
        tape.watch(tree)
        y = tree["a"] / tree["b"][0]
    return tape.gradient(y, tree)


def automatic_watching_can_be_turned_off(tf):
    skipped, chosen = tf.Variable(0.3), tf.Variable(1.2)
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(chosen)
        y = tf.reduce_sum(tf.nn.softplus(chosen) * tf.math.sin(skipped))
    return tape.gradient(y, {"skipped": skipped, "chosen": chosen})


def watched_variables_is_a_tuple_in_creation_order(tf):
    a, b, _ = tf.Variable(1.0), tf.Variable(2.0), tf.Variable(3.0)
    with tf.GradientTape() as tape:
        y = tf.exp(b) * a * b
    before = tape.watched_variables()
    tape.gradient(y, a)
    return before, tape.watched_variables()


def persistent_tape_answers_repeatedly(tf):
    x = tf.constant([2, 0.5])
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        cube = x**3
        inverse = 1 / cube
    grads = [tape.gradient(y, x) for y in (inverse, cube, inverse)]
    del tape
    return grads


def refuses_second_gradient_call(tf):
    tape, x, y = _cubed(tf)
    tape.gradient(y, x)
    tape.gradient(y, x)


def refuses_gradient_from_a_tape_never_entered(tf):
    x = tf.Variable(1.0)
    tf.GradientTape().gradient(x * x, x)


def reset_forgets_earlier_operations(tf):
    x = tf.Variable(2.0)
    with tf.GradientTape() as tape:
        cost = x**3
        tape.reset()
        cost += 5 * x
    return cost, tape.gradient(cost, x)


def fresh_tape_ignores_what_an_earlier_one_saw(tf):
    _, x, cost = _cubed(tf, 2.0)
    with tf.GradientTape() as tape:
        cost += 5 * x
    return cost, tape.gradient(cost, x)


def reset_forgets_watches(tf):
    x = tf.constant(2.0)
    with tf.GradientTape() as tape:
        tape.watch([x, tf.Variable(1.0)])
        tape.reset()
        y = x * x
    return tape.watched_variables(), tape.gradient(y, x)


def refuses_reset_outside_the_block(tf):
    _cubed(tf)[0].reset()


def stop_recording_hides_operations(tf):
    x = tf.Variable(2.5)
    with tf.GradientTape(persistent=True) as tape:
        with tape.stop_recording():
            hidden = x**3
        y = 2 * x + hidden
    return y, tape.gradient(y, x), tape.gradient(hidden, x)


def gradient_taken_under_stop_recording_is_a_constant(tf):
    x = tf.Variable(2.5)
    with tf.GradientTape(persistent=True) as tape:
        y = x**3
        with tape.stop_recording():
            slope = tape.gradient(y, x)
    return slope, tape.gradient(slope, x)


def refuses_stop_recording_outside_the_block(tf):
    with _cubed(tf)[0].stop_recording():
        pass


def tape_can_be_entered_again(tf):
    tape, x, y = _cubed(tf)
    unrecorded = y * 100
    with tape:
        z = y * y + unrecorded
    return tape.gradient(z, x)


def used_tape_starts_afresh_when_entered_again(tf):
    tape, x, y = _cubed(tf)
    tape.gradient(y, x)
    with tape:
        z = y * x
    return tape.gradient(z, x)


def refuses_entering_an_active_tape(tf):
    with tf.GradientTape() as tape, tape:
        pass


def gradient_inside_the_block(tf):
    x = tf.Variable(1.5)
    with tf.GradientTape() as tape:
        return tape.gradient(x**4, x)


def operations_after_the_block_are_not_recorded(tf):
    tape, x, y = _cubed(tf)
    return tape.gradient(tf.reduce_sum(y), x)


def intermediate_as_source(tf):
    x = tf.Variable(1.5)
    with tf.GradientTape() as tape:
        middle = x * 4
        y = middle**2 + x
    return tape.gradient(y, [middle, x])


def identity_makes_a_new_node_and_an_alias_does_not(tf):
    v = tf.Variable(2.5)
    with tf.GradientTape() as tape:
        alias, copy = v, tf.identity(v)
        y = 3 * copy + v**2
    return tape.gradient(y, [copy, alias])


def target_is_the_source(tf):
    x, v = tf.constant([4.0, 5.0]), tf.Variable([6.0])
    with tf.GradientTape(persistent=True) as tape:
        tape.watch([x, v])
    return tape.gradient(x, x), tape.gradient(v, v)


def unwatched_target_as_its_own_source(tf):
    x, v = tf.constant(4.0), tf.Variable(6.0)
    with tf.GradientTape(persistent=True) as tape:
        pass
    return tape.gradient(x, x), tape.gradient(v, v)


def gradients_have_the_shape_of_their_sources(tf):
    w = tf.Variable([[0.5, -1.0, 2.0], [1.5, 0.0, -0.5]])
    b = tf.Variable(tf.ones(3))
    with tf.GradientTape() as tape:
        cost = tf.reduce_mean(([[2.0, -1.0]] @ w + b) ** 2)
    return tape.gradient(cost, [w, b])


def result_mirrors_the_source_structure(tf):
    a, b = tf.Variable(2.0), tf.Variable(7.0)
    with tf.GradientTape(persistent=True) as tape:
        y = a * b
    return [tape.gradient(y, s) for s in ([a], (a, b), {"z": a, "k": [b, (a,)]}, _Pair(b, a), [])]


def duplicate_sources_each_get_the_gradient(tf):
    tape, x, y = _cubed(tf)
    return tape.gradient(y, [x, x])


def several_targets_are_summed(tf):
    x = tf.Variable(4.0)
    with tf.GradientTape(persistent=True) as tape:
        p, q = x**3, 2 / x
    return [tape.gradient(t, x) for t in (p, q, [p, q], {"p": p, "q": q}, (q, q))]


def vector_target_is_summed(tf):
    x = tf.Variable(1.5)
    with tf.GradientTape() as tape:
        y = x * [2.0, -5.0, 9.0]
    return tape.gradient(y, x)


def elementwise_function_gives_elementwise_slopes(tf):
    grid = tf.linspace(-6.0, 6.0, 13)
    with tf.GradientTape() as tape:
        tape.watch(grid)
        curve = tf.nn.sigmoid(grid)
    return tape.gradient(curve, grid)


def _stacked(tf, take_apart):
    xs = [tf.constant(2.0), tf.constant(-1.5)]
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(xs)
        parts = [xs[0] * xs[1], xs[0] ** 2 / xs[1]]
        whole = tf.stack(parts, axis=0)
        pieces = take_apart(whole)
    return tape, xs, parts, whole, pieces


def stacked_target_equals_list_target(tf):
    tape, xs, parts, whole, _ = _stacked(tf, len)
    return [tape.gradient(y, xs) for y in (whole, parts, *parts)]


def iterating_a_target_after_the_block_disconnects_it(tf):
    tape, xs, _, whole, _ = _stacked(tf, len)
    zero = tf.UnconnectedGradients.ZERO
    return [tape.gradient(y, xs, unconnected_gradients=zero) for y in whole], tape.gradient(
        whole[0], xs
    )


def taking_a_target_apart_inside_the_block_connects_it(tf):
    runs = [_stacked(tf, way) for way in (tf.unstack, lambda t: tf.split(t, 2), list)]
    return [[tape.gradient(y, xs) for y in pieces] for tape, xs, _, _, pieces in runs]


def output_gradients_weight_the_target(tf):
    tape, x, y = _cubed(tf, persistent=True)
    return [
        tape.gradient(y, x, output_gradients=make([0.5, -0.25]))
        for make in (tf.constant, tf.Variable, np.float32)
    ]


def output_gradients_have_the_shape_of_the_target(tf):
    x = tf.Variable([[1.0, 2.0, 3.0]])
    with tf.GradientTape() as tape:
        y = x @ [[4.0], [5.0], [6.0]]
    return tape.gradient(y, x, tf.constant([[-2.0]]))


def output_gradients_come_one_per_target(tf):
    x = tf.Variable(3.0)
    with tf.GradientTape() as tape:
        ys = [x * x, x * 7]
    return tape.gradient(ys, x, output_gradients=[tf.constant(0.1), tf.constant(2.0)])


def scalar_output_gradient_broadcasts_through_an_elementwise_op(tf):
    x = tf.Variable([1.0, -2.0])
    with tf.GradientTape() as tape:
        y = x * x
    return tape.gradient(y, x, output_gradients=tf.constant(3.0))


def refuses_a_list_of_floats_as_output_gradients_of_one_target(tf):
    tape, x, y = _cubed(tf)
    tape.gradient(y, x, output_gradients=[0.5, 2.0])


def unconnected_gradients_as_string_and_enum(tf):
    tape, x, y = _cubed(tf, persistent=True)
    other, kinds = tf.Variable(np.ones((1, 2))), tf.UnconnectedGradients
    return [
        tape.gradient(y, [other, x], unconnected_gradients=u)
        for u in ("none", "zero", kinds.NONE, kinds.ZERO)
    ]


def unwatched_input_is_none_even_when_the_target_uses_it(tf):
    watched, used = tf.Variable([1.0, 2.0]), tf.constant(5.0)
    with tf.GradientTape() as tape:
        tape.watch(watched)
        y = tf.pow(used, 2)
    return tape.gradient(y, [watched, used], unconnected_gradients="none")


def refuses_unknown_unconnected_gradients(tf):
    tape, x, y = _cubed(tf)
    tape.gradient(y, x, unconnected_gradients="zeros")


def multiplying_by_zero_stays_connected(tf):
    x = tf.Variable(3.0)
    with tf.GradientTape() as tape:
        y = x * 0
    return tape.gradient(y, x)


def only_the_branch_taken_is_connected(tf):
    def run(switch):
        a, b = tf.Variable(1.5), tf.Variable(2.5)
        with tf.GradientTape() as tape:
            tape.watch(switch)
            y = a if switch > 0.0 else b**3
        return tape.gradient(y, [a, b, switch])

    return run(tf.constant(4.0)), run(tf.constant(-4.0))


def python_while_loop_is_unrolled(tf):
    x = tf.Variable(1.7)
    with tf.GradientTape() as tape:
        y = x
        while y < 10:
            y = y * x
    return y, tape.gradient(y, x)


def long_chain_needs_no_recursion(tf):
    x = tf.Variable(1.0, dtype=tf.float64)
    with tf.GradientTape() as tape:
        y = x
        for _ in range(3000):
            y = y * 1.001
    return tape.gradient(y, x)


def cond_while_loop_and_map_fn_are_recorded(tf):
    x = tf.Variable([1.5, 2.0])
    with tf.GradientTape(persistent=True) as tape:
        picked = tf.cond(x[0] > 1, lambda: x * x, lambda: -x)
        _, looped = tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, y * x), (0, tf.ones(2)))
        mapped = tf.map_fn(tf.sin, x * 2)
    return [tape.gradient(y, x) for y in (picked, looped, mapped)]


def integer_sources_give_none(tf):
    n, v = tf.constant(4), tf.Variable(5)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(n)
        y = n * v
        z = tf.cast(y, tf.float32)
    return tape.gradient(y, [n, v]), tape.gradient(z, [n, v])


def leaving_for_numpy_cuts_the_gradient(tf):
    x = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        y = tf.reduce_sum(np.sin(x * 2))
    return y, tape.gradient(y, x)


def list_of_tensors_is_packed_differentiably(tf):
    a, b = tf.Variable(2.0), tf.Variable(3.0)
    with tf.GradientTape() as tape:
        y = tf.reduce_sum([a * b, a, 1.0]) + tf.convert_to_tensor([[b, a]])
    return y, tape.gradient(y, [a, b])


def refuses_watching_a_numpy_array(tf):
    with tf.GradientTape() as tape:
        tape.watch(np.ones(2))


def refuses_watching_a_python_float(tf):
    with tf.GradientTape() as tape:
        tape.watch(2.0)


def refuses_none_as_target(tf):
    tape, x, _ = _cubed(tf)
    tape.gradient(None, x)


def refuses_none_as_source(tf):
    tape, _, y = _cubed(tf)
    tape.gradient(y, None)
