"""Whole TensorFlow 1 scripts. In them, `tf` is tf.compat.v1."""

import functools

import numpy as np

_X = np.sin(np.arange(18.0)).reshape(6, 3)
_Y = np.eye(2)[np.arange(6) % 2]


def _script(case):
    @functools.wraps(case)
    def wrapper(tf):
        with tf.Graph().as_default(), tf.compat.v1.Session() as sess:
            return case(tf.compat.v1, sess)

    return wrapper


@_script
def softmax_regression_with_an_optimizer(tf, sess):
    x, y = tf.placeholder(tf.float32, [None, 3], name="x"), tf.placeholder("float", [None, 2])
    w, b = tf.Variable(tf.zeros([3, 2]), name="w"), tf.Variable(tf.zeros([2]))
    p = tf.nn.softmax(tf.matmul(x, w) + b)
    loss = tf.reduce_mean(-tf.reduce_sum(y * tf.log(p), reduction_indices=[1]))
    steps = tf.Variable(0, trainable=False)
    train = tf.train.GradientDescentOptimizer(0.5).minimize(loss, global_step=steps)
    right = tf.reduce_mean(tf.cast(tf.equal(tf.argmax(p, 1), tf.argmax(y, 1)), tf.float32))
    sess.run(tf.global_variables_initializer())
    losses = [sess.run([train, loss], {x: _X[:n], y: _Y[:n]})[1] for n in (1, 4, 6)]
    names = [v.name for v in tf.global_variables()]
    return losses, sess.run([w, b, steps]), right.eval({"x:0": _X, y: _Y}), names


@_script
def shapes_are_inferred(tf, sess):
    x = tf.placeholder(tf.float32, [None, 4, 4, 1], name="image")
    maps = tf.nn.conv2d(x, tf.ones([3, 3, 1, 2]), strides=[1, 2, 2, 1], padding="SAME")
    flat = tf.reshape(maps, [-1, 8])
    tensors = [
        maps,
        flat,
        tf.reduce_sum(flat, 0),
        tf.transpose(flat),
        tf.concat([flat, flat], 1)[:, 2:5],
        tf.reshape(x, [tf.shape(x)[0], 16]),
        tf.boolean_mask(tf.ones([3]), tf.placeholder(tf.float32, [3]) > 9),
        tf.placeholder(tf.float32) * 2,
        tf.gradients(flat, x)[0],
    ]
    return [str(t.shape) for t in tensors], str(x), repr(tf.constant(1, name="one"))


@_script
def placeholders_of_unknown_shape_broadcast_on_each_run(tf, sess):
    a, b = tf.placeholder(tf.float32), tf.placeholder(tf.float32)
    grads = tf.gradients(tf.reduce_mean(tf.square(a * b + b)), [a, b])
    again = tf.gradients(grads[0], [a, b])
    feeds = [(2.0, 3.0), (_X, 2.0), (_X[:, :1], _X[0])]
    return [sess.run([grads, again], {a: p, b: q}) for p, q in feeds]


@_script
def matmul_of_unknown_shapes(tf, sess):
    x, w = tf.placeholder(tf.float64), tf.Variable(_X.T)
    y = tf.reduce_max(tf.nn.relu(tf.matmul(x, w)), axis=1)
    sess.run(w.initializer)
    return sess.run([y, tf.argmax(y), tf.gradients(y, [x, w])], {x: _X[:2]})


@_script
def sizes_may_be_fed(tf, sess):
    x, n = tf.placeholder(tf.float32, [None]), tf.placeholder(tf.int32, [])
    y = tf.tile(x, [n])[:n] * tf.cast(tf.range(n), tf.float32) + tf.ones([n]) * x[n - 2]
    return [sess.run([y, tf.gradients(y, x)], {x: [1, 2, 3], n: k}) for k in (2, 4)]


@_script
def an_intermediate_may_be_fed(tf, sess):
    x = tf.placeholder(tf.float32, [])
    h = x * 3
    y = h * h
    return sess.run([y, tf.gradients(y, h)], {h: 5.0})


@_script
def constant_slope_needs_no_feed(tf, sess):
    x = tf.placeholder(tf.float32, [2])
    return sess.run(tf.gradients(3 * x + 1, x))


@_script
def variables_are_shared_by_scope(tf, sess):
    def layer(x):
        with tf.variable_scope("layer", reuse=tf.AUTO_REUSE):
            return x * tf.get_variable("w", [], initializer=tf.constant_initializer(3.0))

    y = layer(layer(2.0))
    follower = tf.Variable(tf.trainable_variables()[0].initial_value * 2, name="f")
    tf.global_variables_initializer().run()
    variables = tf.trainable_variables()
    return [v.name for v in variables], sess.run([tf.gradients(y, variables[0]), follower])


@_script
def updates_are_grouped_and_ordered(tf, sess):
    a, b = tf.Variable(1.0), tf.Variable(10.0)
    with tf.control_dependencies([tf.assign_add(a, 1.0)]):
        after = a.read_value() * 2
    both = tf.group(a.assign_sub(0.5), tf.assign(b, b * 2))
    sess.run(tf.global_variables_initializer())
    return sess.run(after), sess.run(both), a.eval(), b.eval(session=sess)


@_script
def each_run_draws_anew_and_once(tf, sess):
    noise = tf.random_normal([3])
    first, twice = sess.run([noise, noise * 2])
    return bool((first * 2 == twice).all()), bool((first == sess.run(noise)).any())


@_script
def straight_through_by_a_built_in_gradient(tf, sess):
    x = tf.constant([0.3, 1.6])
    with tf.get_default_graph().gradient_override_map({"Round": "Identity", "Mul": "Add"}):
        y = tf.round(x) * (x + 5)
    return sess.run([y, tf.gradients(y, x)])


@_script
def guided_backpropagation(tf, sess):
    @tf.RegisterGradient("ScriptGuidedRelu")
    def guided(op, grad):
        return tf.where(op.outputs[0] > 0.0, tf.maximum(grad, 0.0), tf.zeros(tf.shape(grad)))

    x = tf.placeholder(tf.float32, [None, 3])
    with sess.graph.gradient_override_map({"Relu": "ScriptGuidedRelu"}):
        y = tf.nn.relu(x) * [1.0, -2.0, 3.0]
    return sess.run(tf.gradients(y, x), {x: _X})


@_script
def defun_gives_zeros_to_an_unused_input(tf, sess):
    @tf.Defun(tf.float32, tf.float32)
    def first_cubed(a, b):
        return a * a * a

    a, b = tf.constant(2.0), tf.constant([1.0, 1.0])
    return sess.run(tf.gradients(first_cubed(a, b), [a, b]))


@_script
def control_flow_on_constants(tf, sess):
    x, n = tf.placeholder(tf.float32, []), tf.constant(3)
    picked = tf.cond(n > 2, lambda: x * x, lambda: -x)
    _, y = tf.while_loop(lambda i, y: i < n, lambda i, y: (i + 1, y * x), [0, picked])
    return sess.run([y, tf.gradients(y, x)], {x: 2.0})


@_script
def tape_inside_a_graph(tf, sess):
    x = tf.placeholder(tf.float32, [2])
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        y = tf.sin(x) * x[0]
    return sess.run([tape.gradient(y, x), tape.jacobian(y, x)], {x: [1.0, 2.0]})


@_script
def gradient_of_a_variable_for_itself_and_of_integers(tf, sess):
    v, n = tf.Variable([1.0, 2.0]), tf.constant(3)
    sess.run(v.initializer)
    return sess.run(tf.gradients(v, v)), tf.gradients(tf.cast(n * n, tf.float32), n)


@_script
def old_forms_of_ops(tf, sess):
    rows = tf.where([True, False], tf.ones([2, 2]), tf.zeros([2, 2]))
    return sess.run([rows, tf.div(7, 2), tf.reduce_sum(rows, 1, keep_dims=True)])


@_script
def refuses_branching_on_a_symbol(tf, sess):
    try:
        return 1 if tf.constant(1.0) > 0 else 2
    except TypeError as error:  # TensorFlow raises a private subclass
        raise TypeError from error


@_script
def refuses_mixed_dtypes(tf, sess):
    tf.placeholder(tf.float32) + tf.placeholder(tf.int32)


@_script
def refuses_shapes_that_cannot_broadcast(tf, sess):
    tf.placeholder(tf.float32, [2]) + tf.ones([3])


@_script
def refuses_a_product_that_fits_no_batch(tf, sess):
    tf.matmul(tf.placeholder(tf.float32, [None, 3]), tf.ones([2, 2]))


@_script
def refuses_grad_ys_of_another_shape(tf, sess):
    x = tf.ones([2])
    tf.gradients(x + 1, x, grad_ys=tf.ones([3]))


@_script
def refuses_a_closed_session(tf, sess):
    x = tf.constant(1.0)
    sess.close()
    sess.run(x)
