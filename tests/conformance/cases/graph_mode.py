"""TensorFlow 1 style: build a graph, ask for tf.gradients, run it in a Session."""

import functools


def _in_graph(case):
    """Run the case inside ``with tf.Graph().as_default():``."""

    @functools.wraps(case)
    def wrapper(tf):
        with tf.Graph().as_default():
            return case(tf)

    return wrapper


def _run(tf, fetches, feed=None):
    with tf.compat.v1.Session() as sess:
        tf.compat.v1.global_variables_initializer().run()
        return sess.run(fetches, feed_dict=feed)


def _two_sums(tf):
    xs = [
        tf.compat.v1.get_variable(name, shape=[2], initializer=tf.constant_initializer(1.5))
        for name in "abc"
    ]
    return [xs[0] + xs[1], xs[1] - 3 * xs[2]], xs


@_in_graph
def gradients_returns_a_list_even_for_one_source(tf):
    x = tf.constant(1.5)
    return _run(tf, tf.gradients(x**3, x)), tf.executing_eagerly()


@_in_graph
def several_ys_are_summed(tf):
    return _run(tf, tf.compat.v1.gradients(*_two_sums(tf)))


@_in_graph
def grad_ys_weight_each_y(tf):
    weights = [tf.convert_to_tensor([5.0, 6.0]), tf.convert_to_tensor([0.5, -1.0])]
    return _run(tf, tf.gradients(*_two_sums(tf), grad_ys=weights))


@_in_graph
def grad_ys_has_the_shape_of_y(tf):
    x = tf.Variable([[1.0, 2.0, 3.0]])
    y = tf.matmul(x, [[4.0], [5.0], [6.0]])
    return _run(tf, [tf.gradients(y, x), tf.gradients(y, x, grad_ys=tf.constant([[-3.0]]))])


@_in_graph
def refuses_grad_ys_with_the_shape_of_x(tf):
    x = tf.Variable([[1.0, 2.0, 3.0]])
    y = tf.matmul(x, [[4.0], [5.0], [6.0]])
    _run(tf, tf.gradients(y, x, grad_ys=tf.ones([1, 3])))


@_in_graph
def refuses_too_few_grad_ys(tf):
    tf.gradients(*_two_sums(tf), grad_ys=[tf.ones([2])])


@_in_graph
def placement_options_change_nothing(tf):
    options = {
        "colocate_gradients_with_ops": True,
        "gate_gradients": True,
        "aggregation_method": None,
    }
    return _run(tf, tf.compat.v1.gradients(*_two_sums(tf), name="slopes", **options))


@_in_graph
def stop_gradients_gives_partial_derivatives(tf):
    x = tf.constant(2.0)
    u = x**3
    y = u * x
    return _run(tf, [tf.gradients(y, [x, u]), tf.gradients(y, [x, u], stop_gradients=[u])])


@_in_graph
def unconnected_is_none_or_zero(tf):
    x, y = tf.ones([2]), tf.constant(1.0) * 2
    return tf.gradients(y, x), _run(tf, tf.gradients(y, x, unconnected_gradients="zero"))


@_in_graph
def refuses_fetching_a_missing_gradient(tf):
    _run(tf, tf.gradients(tf.constant(1.0), tf.constant(2.0)))


@_in_graph
def gradients_of_gradients_and_hessians(tf):
    x = tf.constant([1.0, 2.0])
    y = tf.reduce_sum(tf.compat.v1.log(x)) * x[0]
    return _run(tf, [tf.gradients(tf.gradients(y, x), x), tf.hessians(y, x)])


@_in_graph
def placeholder_is_fed_on_each_run(tf):
    x = tf.compat.v1.placeholder(tf.float32, shape=[None, 2])
    grad = tf.gradients(tf.reduce_mean(x * x), x)
    return x.shape.as_list(), [_run(tf, grad, {x: v}) for v in ([[1, 2]], [[1, 2], [3, 4]])]


@_in_graph
def refuses_running_without_a_feed(tf):
    _run(tf, tf.compat.v1.placeholder(tf.float32, []) * 2)


@_in_graph
def refuses_a_feed_of_the_wrong_shape(tf):
    x = tf.compat.v1.placeholder(tf.float32, [2])
    _run(tf, x * 2, {x: [1.0, 2.0, 3.0]})


@_in_graph
def run_mirrors_the_fetches_and_returns_numpy(tf):
    x = tf.constant(2.0)
    out = _run(
        tf,
        {
            "pair": (x, x * [1.0, 2.0]),
            "op": tf.compat.v1.global_variables_initializer(),
        },
    )
    return out, [type(v).__name__ for v in out["pair"]]


@_in_graph
def refuses_fetching_a_result_again(tf):
    _run(tf, _run(tf, [tf.constant([1.0, 2.0])]))


@_in_graph
def assign_acts_only_when_run(tf):
    v = tf.compat.v1.get_variable("v", initializer=2.0)
    (grad,) = tf.gradients(v**3, v)
    steps = [
        tf.compat.v1.assign(v, 4.0),
        tf.compat.v1.assign_add(v, 1.0),
        tf.compat.v1.assign_sub(v, 3.0),
    ]
    with tf.compat.v1.Session() as sess:
        sess.run(tf.compat.v1.global_variables_initializer())
        return v.name, grad.eval(), [(sess.run(step), sess.run(grad)) for step in steps]


@_in_graph
def get_variable_without_initializer_has_the_shape_asked_for(tf):
    v = tf.compat.v1.get_variable("v", shape=[4])
    return _run(tf, [tf.shape(v), tf.gradients(v + v, v)])


@_in_graph
def refuses_get_variable_with_a_used_name(tf):
    for _ in range(2):
        tf.compat.v1.get_variable("v", initializer=1.0)


@_in_graph
def refuses_an_uninitialized_variable(tf):
    v = tf.Variable(1.0)
    with tf.compat.v1.Session() as sess:
        sess.run(v * 2)


def session_runs_a_graph_built_earlier(tf):
    graph = tf.Graph()
    with graph.as_default():
        x = tf.constant(3.0)
        (grad,) = tf.gradients(ys=[x * x], xs=[x])
    with tf.compat.v1.Session(graph=graph) as sess:
        return sess.run(grad)


@_in_graph
def one_body_with_three_different_gradients(tf):
    defun, x = tf.compat.v1.Defun, tf.constant(8.0)

    def triple(t):
        return 3 * t

    @defun(tf.float32, tf.float32)
    def as_defun(t, upstream):
        return t - upstream

    def as_python(op, upstream):
        return upstream * op.inputs[0] / 16

    options = [{}, {"grad_func": as_defun}, {"python_grad_func": as_python}]
    ys = [defun(tf.float32, **o)(triple)(x) for o in options]
    return _run(tf, [ys, [tf.gradients(y, x) for y in ys]])


def _windowed_sign(tf, python_style):
    def window(t, upstream):
        return tf.where((t >= -2) & (t <= 2), upstream, tf.zeros_like(upstream))

    if python_style:
        options = {"python_grad_func": lambda op, upstream: window(op.inputs[0], upstream)}
    else:
        options = {"grad_func": tf.compat.v1.Defun(tf.float32, tf.float32)(window)}

    @tf.compat.v1.Defun(tf.float32, **options)
    def binarize(t):
        return tf.sign(t)

    x = tf.constant([-3.0, -0.5, 0.0, 0.25, 0.75])
    y = binarize(4 * x)
    return _run(tf, [y, tf.gradients(y, x)])


@_in_graph
def defun_sign_with_a_window_as_grad_func(tf):
    return _windowed_sign(tf, python_style=False)


@_in_graph
def defun_sign_with_a_window_as_python_grad_func(tf):
    return _windowed_sign(tf, python_style=True)


@_in_graph
def defun_grad_func_gets_inputs_then_one_upstream_per_output(tf):
    @tf.compat.v1.Defun(*[tf.float32] * 4)
    def backward(score, noise, d_bit, d_chance):
        chance = tf.sigmoid(score)
        return chance * (1 - chance) * (d_bit + 2 * d_chance), d_bit * noise

    @tf.compat.v1.Defun(tf.float32, tf.float32, grad_func=backward)
    def sample(score, noise):
        chance = tf.sigmoid(score)
        return tf.cast(chance > noise, tf.float32), chance

    xs = [tf.constant(0.8), tf.constant(0.3)]
    ys = sample(*xs)
    return _run(tf, [ys, tf.gradients(ys, xs), tf.gradients(ys[1], xs)])


@_in_graph
def defun_grad_func_may_return_python_floats(tf):
    @tf.compat.v1.Defun(*[tf.float32] * 4)
    def backward(a, b, da, db):
        return 17.0, -4.0

    def plain(a, b):
        return a * 5 - 1, b * b

    xs = [tf.constant(2.0), tf.constant(3.0)]
    changed = tf.compat.v1.Defun(tf.float32, tf.float32, grad_func=backward)(plain)
    return _run(tf, [(f(*xs), tf.gradients(f(*xs), xs)) for f in (changed, plain)])


@_in_graph
def defun_python_grad_func_sees_inputs_and_outputs(tf):
    def backward(op, first, second):
        return first * op.outputs[1], second * op.inputs[0]

    @tf.compat.v1.Defun(tf.float32, tf.float32, python_grad_func=backward)
    def f(a, b):
        return a + 20, b * 6

    xs = [tf.constant([0.5, 1.5]), tf.constant([2.0, -1.0])]
    ys = f(*xs)
    return _run(tf, [ys, tf.gradients(ys, xs)])


@_in_graph
def gradient_function_builds_ops_once_and_runs_reuse_them(tf):
    calls = []

    def backward(op, upstream):
        calls.append(str(op))
        return upstream * op.inputs[0]

    @tf.compat.v1.Defun(tf.float32, python_grad_func=backward)
    def f(t):
        return t + 1

    x = tf.compat.v1.placeholder(tf.float32, [])
    grads = tf.gradients(f(x), x)
    return len(calls), [_run(tf, grads, {x: v}) for v in (2.0, 7.0)], len(calls)


@_in_graph
def custom_gradient_works_in_a_graph(tf):
    @tf.custom_gradient
    def f(t):
        return tf.compat.v1.log(t), lambda upstream: upstream * t

    x = tf.constant([2.0, 5.0])
    return _run(tf, tf.gradients(f(x), x))


def _overridden(tf, **rules):
    return tf.compat.v1.get_default_graph().gradient_override_map(rules)


@_in_graph
def override_applies_to_ops_built_inside_the_block(tf):
    @tf.RegisterGradient("PublicScaledByInput")
    def backward(op, upstream):
        return upstream * op.inputs[0] + op.outputs[0]

    x = tf.constant([-2.0, 3.0])
    with _overridden(tf, Sign="PublicScaledByInput"):
        inside = tf.sign(x)
    return _run(tf, [tf.gradients(inside, x), tf.gradients(tf.sign(x), x)])


@_in_graph
def registered_gradient_reads_attributes(tf):
    @tf.RegisterGradient("PublicAlphaEverywhere")
    def backward(op, upstream):
        return upstream * op.get_attr("alpha")

    x = tf.constant([-2.0, 3.0])
    with _overridden(tf, LeakyRelu="PublicAlphaEverywhere"):
        y = tf.nn.leaky_relu(x, alpha=0.25)
    return _run(tf, tf.gradients(y, x))


@_in_graph
def registered_gradient_gives_none_for_an_integer_input(tf):
    @tf.RegisterGradient("PublicDoubledReshape")
    def backward(op, upstream):
        return [2 * tf.reshape(upstream, tf.shape(op.inputs[0])), None]

    x = tf.constant([1.0, 2.0])
    with _overridden(tf, Reshape="PublicDoubledReshape"):
        y = tf.reshape(x, [2, 1])
    return _run(tf, tf.gradients(y, x))


@_in_graph
def registered_gradient_gets_one_upstream_per_output(tf):
    @tf.RegisterGradient("PublicReversedUnpack")
    def backward(op, *upstreams):
        return tf.stack(upstreams[::-1])

    x = tf.constant([1.0, 2.0])
    with _overridden(tf, Unpack="PublicReversedUnpack"):
        a, b = tf.unstack(x)
    return _run(tf, tf.gradients(3 * a + 8 * b, x))


@_in_graph
def no_gradient_makes_an_op_opaque(tf):
    tf.no_gradient("PublicOpaque")
    tf.compat.v1.NoGradient("PublicAlsoOpaque")
    x = tf.constant(2.0)
    with _overridden(tf, Square="PublicOpaque", Exp="PublicAlsoOpaque"):
        y = tf.square(x) + tf.exp(x)
    return tf.gradients(y, x)


@_in_graph
def refuses_an_override_that_was_never_registered(tf):
    x = tf.constant(2.0)
    with _overridden(tf, Square="PublicUnheardOf"):
        y = tf.square(x)
    tf.gradients(y, x)


def refuses_registering_a_name_twice(tf):
    for _ in range(2):
        tf.RegisterGradient("PublicTwice")(lambda op, upstream: upstream)


def gradients_works_inside_tf_function(tf):
    @tf.function
    def slopes(a, b):
        return tf.gradients(a * a * b, [a, b])

    return [slopes(tf.constant(a), tf.constant(5.0)) for a in (2.0, 3.0)]


def refuses_gradients_in_eager_mode(tf):
    x = tf.constant(2.0)
    tf.gradients(x * x, x)


def refuses_placeholder_in_eager_mode(tf):
    tf.compat.v1.placeholder(tf.float32)


@_in_graph
def variable_has_its_own_initializer_and_assign_ops(tf):
    v = tf.Variable(5.0)
    halve = v.assign(v / 2)
    with tf.compat.v1.Session() as sess:
        try:
            sess.run(v)
        except tf.errors.FailedPreconditionError:
            sess.run(v.initializer)
        return sess.run(halve), sess.run(halve), sess.run(v)
