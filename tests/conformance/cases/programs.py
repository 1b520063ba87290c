"""Whole eager programs in the style of tutorials, with their usual arguments."""

import copy

import numpy as np

_X = np.sin(np.arange(24.0)).reshape(8, 3).astype(np.float32)
_LABELS = np.arange(8) % 3


def _wave(*shape):
    return np.cos(1.7 * np.arange(np.prod(shape))).reshape(shape).astype(np.float32)


def _slope(tf, f, *values):
    xs = [tf.constant(v) for v in values]
    with tf.GradientTape() as tape:
        tape.watch(xs)
        y = f(*xs)
        loss = tf.reduce_sum(tf.sin(y))
    return y, tape.gradient(loss, xs)


def linear_regression_by_hand(tf):
    w, b = tf.Variable(0.0, name="w"), tf.Variable(0.0, name="b")
    x = tf.cast(tf.linspace(-2, 2, 9), tf.float32)
    log = []
    for _ in range(5):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(3 * x + 2 - (w * x + b)))
        dw, db = tape.gradient(loss, [w, b])
        w.assign_sub(0.1 * dw)
        b.assign(b - 0.1 * db)
        log.append(f"{loss:.3f} {w.numpy():.2f} {float(b):.2f}")
    return log


def softmax_classifier_with_accuracy(tf):
    w, b = tf.Variable(_wave(3, 3)), tf.Variable(tf.zeros([3]))
    for _ in range(3):
        with tf.GradientTape() as tape:
            p = tf.nn.softmax(tf.matmul(_X, w) + b)
            picked = tf.one_hot(_LABELS, depth=3) * tf.math.log(tf.clip_by_value(p, 1e-9, 1.0))
            loss = -tf.reduce_mean(tf.reduce_sum(picked, axis=1)) + 0.01 * tf.nn.l2_loss(w)
        grads, size = tf.clip_by_global_norm([*tape.gradient(loss, [w, b]), None], 0.5)
        for v, g in zip([w, b], grads, strict=False):
            v.assign_sub(g)
    return loss, size, grads, tf.reduce_mean(tf.cast(tf.argmax(p, 1) == _LABELS, tf.float32))


def newton_step_with_a_hessian(tf):
    x = tf.Variable([[-1.0], [1.5]], dtype=tf.float64)
    with tf.GradientTape() as outer:
        with tf.GradientTape() as inner:
            y = 100 * (x[1, 0] - x[0, 0] ** 2) ** 2 + (1 - x[0, 0]) ** 2
        g = inner.gradient(y, x)
    h = tf.reshape(outer.jacobian(g, x), [tf.reduce_prod(x.shape), tf.size(x)])
    return h, x.assign_sub(tf.linalg.solve(h + 1e-3 * tf.eye(2, dtype=h.dtype), g))


def recurrent_network_over_time(tf):
    def run(u, w, table):
        h = tf.zeros((2, 3))
        for x in tf.unstack(tf.nn.embedding_lookup(table, [[0, 3, 1], [2, 2, 0]]), axis=1):
            gate, new = tf.split(tf.concat([x, h], axis=1) @ w, num_or_size_splits=2, axis=-1)
            h = tf.sigmoid(gate) * h + (1 - tf.sigmoid(gate)) * tf.tanh(new)
        return tf.linalg.matvec(h, u)

    return _slope(tf, run, _wave(3), _wave(5, 6), _wave(4, 2))


def attention_with_a_mask(tf):
    def attend(q, k):
        scores = tf.einsum("...qd,...kd->...qk", q, k) / tf.sqrt(tf.cast(tf.shape(k)[-1], q.dtype))
        visible = tf.range(3)[:, None] >= tf.range(3)[tf.newaxis]
        return tf.matmul(tf.nn.softmax(tf.where(visible, scores, -1e9), axis=-1), k)

    return _slope(tf, attend, _wave(2, 3, 4), _wave(2, 3, 4) ** 2)


def small_convolutional_network(tf):
    def net(image, filters):
        maps = tf.nn.conv2d(image, filters, strides=[1, 1], padding="SAME", dilations=2)
        maps = tf.nn.relu(tf.nn.bias_add(maps, [0.1, -0.1]))
        pooled = tf.nn.max_pool2d(maps, ksize=[1, 3, 2, 1], strides=(2, 1), padding="SAME")
        border = [[0, 0], [1, 0], [0, 2], [0, 0]]
        return tf.nn.conv2d(pooled, filters[:, :1, :, :1] * tf.ones([1, 1, 2, 1]), 2, border)

    return _slope(tf, net, _wave(2, 5, 4, 1), _wave(2, 3, 1, 2))


def physics_informed_residual(tf):
    w = tf.Variable(_wave(2, 4))
    x, t = tf.meshgrid(tf.linspace(0.0, 1.0, 3), tf.linspace(0.0, 2.0, 2), indexing="ij")
    with tf.GradientTape() as training:
        with tf.GradientTape(persistent=True) as tape:
            tape.watch([x, t])
            u = tf.reduce_sum(tf.tanh(tf.stack([x, t], -1) @ w), -1)
            u_x = tape.gradient(u, x)
        loss = tf.reduce_mean((tape.gradient(u, t) + u * u_x - tape.gradient(u_x, x)) ** 2)
    return loss, training.gradient(loss, w)


def learning_to_learn_through_an_update(tf):
    w, rate = tf.Variable(_wave(3, 1)), tf.Variable(0.3)
    with tf.GradientTape() as outer:
        with tf.GradientTape() as inner:
            loss = tf.reduce_mean(tf.nn.softplus(_X @ w))
        after = tf.norm(_X @ (w - rate * inner.gradient(loss, w)), ord=3)
    return outer.gradient(after, {"w": w, "rate": rate})


def jacobians_through_every_family(tf):
    x = tf.constant(_wave(2, 3))
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        ys = [
            tf.reduce_max(x, 1, keepdims=True) * tf.reduce_mean(x, 0),
            tf.cumsum(tf.transpose(x), 1)[::-1],
            tf.concat([x, tf.tile(x[:1], [2, 1])], 0),
            tf.gather(tf.pad(x, [[1, 1], [0, 2]], "REFLECT"), [4, 0], axis=1),
            tf.linalg.inv(x @ tf.transpose(x)),
            tf.boolean_mask(x, [True, False, True], axis=1),
        ]
    return [tape.jacobian(y, x, parallel_iterations=4) for y in ys]


def jacobian_of_a_custom_gradient(tf):
    @tf.custom_gradient
    def clipped(x):
        return x * x, lambda upstream: tf.clip_by_norm(upstream * x, 0.5)

    x = tf.Variable([1.0, -0.2, 3.0])
    with tf.GradientTape() as tape:
        y = tf.cumsum(clipped(x))
    return tape.jacobian(y, x)


def forward_mode_through_a_network(tf):
    w, x = tf.Variable(_wave(3, 3)), tf.constant(_X)
    with tf.autodiff.ForwardAccumulator([w, x], [tf.ones([3, 3]), x * x]) as acc:
        h = tf.nn.relu(x @ w)
        loss = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=_LABELS, logits=h)
        rest = tf.sign(x[0]), tf.floor(x[0]), tf.split(x[0], 3)[1], tf.sqrt(x[1] ** 2)
    return acc.jvp(loss), acc.jvp(rest)


def custom_gradient_on_a_method_and_with_lists(tf):
    class Reverser(tf.Module):
        strength = 0.5

        @tf.custom_gradient
        def __call__(self, pair):
            def grad(upstream):
                return [-self.strength * upstream, upstream]

            return pair[0] + pair[1], grad

    return _slope(tf, lambda a, b: Reverser()([a, b]), 1.0, 2.0)


def recompute_grad_with_one_tensor_twice(tf):
    return _slope(tf, lambda x: tf.recompute_grad(lambda a, b: a * tf.exp(b))(x, x), [0.5, 1.0])


def tf_function_on_a_method_with_a_tensor_loop(tf):
    class Power(tf.Module):
        def __init__(self):
            super().__init__(name="power")
            self.weights = {"base": tf.Variable(1.5), "more": [tf.Variable(2.0)]}

        @tf.function
        def __call__(self, n, offset=1.0):
            y = tf.constant(offset)
            for _ in tf.range(n):
                y = y * self.weights["base"]
            return {"y": y, "eager": tf.executing_eagerly(), "none": None}

    power = Power()
    with tf.GradientTape() as tape:
        result = power(np.int32(3), offset=2.0)
    return result, tape.gradient(result["y"], power.trainable_variables)


def hessians_inside_tf_function(tf):
    @tf.function
    def curvature(x):
        y = tf.reduce_sum(x**3) * x[0]
        return tf.hessians(y, x), tf.gradients(y, x, grad_ys=2.0)

    return curvature(tf.constant([1.0, 2.0]))


def constant_of_a_tensor_is_that_tensor(tf):
    v = tf.Variable(2.0)
    with tf.GradientTape(persistent=True) as tape:
        ys = [tf.constant(v * v), tf.constant(v), tf.constant(v * v, shape=[2])]
    return [tape.gradient(y, v) for y in ys]


def copies_of_a_variable_are_independent(tf):
    v = tf.Variable([1.0], name="v")
    twin = copy.deepcopy(v)
    twin.assign_add([1.0])
    with tf.GradientTape() as tape:
        y = v * twin * twin
    return twin.name, tape.gradient(y, [v, twin])


def map_fn_and_while_loop_with_structures(tf):
    x = tf.constant(_wave(3, 2))
    return (
        tf.map_fn(lambda pair: pair[0] * pair[1], (x, x + 1), fn_output_signature=tf.float32),
        tf.map_fn(lambda row: (row[0], row * 2), x, fn_output_signature=(x.dtype, x.dtype)),
        tf.while_loop(
            lambda i, y: i < 9, lambda i, y: (i + 1, y * 2), (0, x), maximum_iterations=2
        ),
    )


def keyword_arguments_of_the_ops(tf):
    m, v = _wave(2, 3), _wave(3)
    calls = [
        (lambda x: tf.gather(x, [[2, 0], [1, 1]], axis=1, batch_dims=1), m),
        (lambda x: tf.gather_nd(params=x, indices=[[1], [2]], batch_dims=1), m),
        (lambda x: tf.pad(x, [[1, 2], [0, 3]], mode="SYMMETRIC"), m),
        (lambda x: tf.norm(x, ord=np.inf, axis=-1, keepdims=True), m),
        (lambda x: tf.norm(x, ord="fro", axis=[0, 1]) + tf.norm(x, ord=1, axis=(0, 1)), m),
        (lambda x: tf.clip_by_norm(x, 0.7, axes=[1]), m),
        (lambda x: tf.tensordot(x, x, axes=[[0], [0]]), m),
        (lambda x: tf.einsum("ii->i", x[:, :2]) + tf.einsum("ii", x[:, 1:]), m),
        (lambda x: tf.einsum("ij,kj,k", x, x, x[:, 0]), m),
        (lambda x: tf.linalg.diag(x, k=1) + tf.linalg.diag_part(x[None] * x[:, None], k=-1)[0], v),
        (lambda x: tf.linalg.solve(x[:, :2], x, adjoint=True), m),
        (lambda x: tf.linalg.matvec(x, x[:, 0], transpose_a=True), m),
        (lambda x: tf.linspace(x[0], x[1], 4, axis=-1), m),
        (lambda x: tf.split(x, [1, -1], axis=1)[1], m),
        (lambda x: tf.nn.softmax_cross_entropy_with_logits(tf.nn.softmax(x, 0), x * x, axis=0), m),
        (lambda x: tf.nn.leaky_relu(features=x, alpha=0.01), v),
        (lambda x: tf.nn.embedding_lookup(x, [1, 1, 0], max_norm=1.0), m),
        (lambda x: tf.stack(tf.meshgrid(x, x[:2], x[:1])), v),
        (lambda x: tf.math.reduce_std(input_tensor=x, axis=(0,), keepdims=True), m),
        (lambda x: tf.divide(x=tf.add(x=x, y=1, name="a"), y=2), v),
    ]
    return [_slope(tf, f, value) for f, value in calls]


def keyword_arguments_of_the_constructors(tf):
    return [
        tf.one_hot([[0, 2], [-1, 1]], 3, on_value=5, off_value=-1, axis=1),
        tf.eye(2, num_columns=3, batch_shape=[2], dtype=tf.int32),
        tf.range(10, 0, delta=-3, dtype=tf.float32),
        tf.range(tf.constant(3, tf.int64)),
        tf.range(1, 2, 0.3),
        tf.zeros_like([1.5], dtype=tf.bool),
        tf.ones(tf.shape(_X)[1:]),
        tf.fill(dims=(2,), value=7),
        tf.where([[True, False], [False, True]]),
        tf.argmin(_X, axis=-1, output_type=tf.int32),
        tf.shape(_X, out_type=tf.int64),
        tf.squeeze(tf.ones([1, 2, 1]), axis=[-1]),
        tf.convert_to_tensor(np.arange(3), dtype=tf.float32),
        tf.cumsum([1, 2, 3], exclusive=True),
    ]


def members_of_tensors_shapes_and_dtypes(tf):
    x, unknown = tf.constant([[1.5, 2.5]]), tf.TensorShape([None, 2])
    return [
        x == tf.ones(3),
        x != tf.ones(3),
        round(x[0, 0]),
        (x > 2) ^ (x > 1),
        x.device,
        x.dtype.max,
        tf.int32.min,
        x.dtype.base_dtype.name,
        x.dtype.is_compatible_with(tf.float64),
        x.shape.concatenate([3]).as_list(),
        unknown.is_compatible_with(x.shape),
        unknown.merge_with([5, None]).as_list(),
        [size.value for size in x.shape.dims],
        str(tf.TensorSpec(unknown, name="batch")),
    ]


def second_derivatives_at_zeros(tf):
    def curvature(f):
        x = tf.Variable([-1.0, 0.0, 0.5])
        with tf.GradientTape() as outer:
            with tf.GradientTape() as inner:
                y = f(x)
            slope = inner.gradient(y, x)
        return outer.gradient(slope, x)

    return [curvature(f) for f in (tf.reduce_prod, tf.nn.elu, tf.nn.leaky_relu, tf.abs)]


def no_upstream_means_no_nan_for_three_ops_only(tf):
    functions = (tf.sqrt, tf.math.rsqrt, tf.math.reciprocal, lambda x: 1 / x, tf.math.log)
    return [_slope(tf, lambda x, f=f: tf.where(x > 0, f(x), x), [0.0, 2.0]) for f in functions]


def forward_mode_asks_a_custom_rule_only_for_outputs_without_a_tangent(tf):
    @tf.custom_gradient
    def f(x):
        return (tf.constant(x.numpy()), x * 2), lambda first, second: first * 5 + second * 7

    x = tf.constant([1.0, 2.0])
    with tf.autodiff.ForwardAccumulator(x, x) as acc:
        ys = f(x)
    return acc.jvp(ys)


def determinant_of_a_singular_matrix_has_a_gradient(tf):
    return _slope(tf, tf.linalg.det, [[1.0, 2.0], [2.0, 4.0]])


def custom_gradient_is_overlooked_unless_a_positional_argument_is_watched(tf):
    def through_a_closure(x):
        return tf.custom_gradient(lambda k: (k * x, lambda upstream: upstream * 5))(3.0)

    doubled = tf.custom_gradient(lambda x: (x * 2, lambda upstream: upstream * 5))
    return _slope(tf, lambda x: doubled(x=x), 1.0), _slope(tf, through_a_closure, 1.0)


def py_function_in_numpy_gives_zero(tf):
    return _slope(tf, lambda x: tf.py_function(lambda t: t.numpy() * 2, [x], tf.float32), 1.0)


def repr_of_a_scalar_shows_every_digit(tf):
    return [show(make(0.1)) for show in (repr, str) for make in (tf.constant, tf.Variable)]


def refuses_a_vector_of_output_gradients_for_a_sum(tf):
    x = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        y = tf.reduce_sum(x * x)
    tape.gradient(y, x, tf.ones([2]))


def refuses_a_numpy_target(tf):
    x = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        y = np.square(x)
    tape.gradient(y, x)


def refuses_dividing_integers_by_zero(tf):
    tf.constant([1, 2]) // 0


def refuses_reshape_to_a_bare_number(tf):
    tf.reshape(tf.ones([2, 2]), -1)


def refuses_a_bare_number_as_a_random_shape(tf):
    tf.random.normal(3)


def refuses_matmul_of_float64_numpy_and_a_float32_tensor(tf):
    tf.matmul(np.ones((1, 1)), tf.ones((1, 1)))


def refuses_a_singular_inverse(tf):
    tf.linalg.inv(tf.ones([2, 2]))


def refuses_a_negative_gather_index(tf):
    tf.gather([1.0, 2.0], [-1])


def refuses_an_argument_outside_the_input_signature(tf):
    tf.function(lambda x: x, input_signature=[tf.TensorSpec([2])])(tf.ones([3]))


def refuses_output_gradients_of_the_wrong_shape(tf):
    x = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        y = x * x
    tape.gradient(y, x, tf.ones([3]))
