"""Modules, Keras layers, losses, optimizers and tf.function."""

import numpy as np

_X = [[0.5, -1.0, 2.0], [1.5, 0.25, -0.5]]


def _fill(model):
    """Replace random initial weights with fixed ones."""
    model.set_weights(
        [
            np.sin(np.arange(w.size) + i + 1).reshape(w.shape)
            for i, w in enumerate(model.get_weights())
        ]
    )


def _fit_signal(tf, model):
    x = tf.constant(_X)
    model(x)
    _fill(model)
    with tf.GradientTape() as tape:
        y = model(x, training=True)
        loss = tf.reduce_mean(tf.square(y - 1))
    return (
        y,
        [v.name for v in model.trainable_variables],
        tape.gradient(loss, model.trainable_variables),
    )


def _loss_and_gradient(tf, loss, labels, predictions):
    p = tf.Variable(predictions)
    with tf.GradientTape() as tape:
        value = loss(tf.constant(labels), p)
    return value, tape.gradient(value, p)


def _descend(tf, optimizer):
    v, path = tf.Variable([2.0, -0.5]), []
    for _ in range(4):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(v**2 * [1.0, 3.0])
        optimizer.apply_gradients(zip(tape.gradient(loss, [v]), [v], strict=True))
        path.append(v.numpy())
    return path, int(optimizer.iterations.numpy())


def module_lists_variables_by_attribute_name_then_children(tf):
    parent, child = tf.Module(), tf.Module()
    child.a = tf.Variable(1.0)
    parent.w, parent.child, parent.b = tf.Variable(2.0), child, tf.Variable(3.0)
    parent.count = tf.Variable(4.0, trainable=False)
    parent.extra = [tf.Variable(5.0), parent.w]
    return parent.trainable_variables, parent.variables, len(parent.submodules)


def module_subclass_is_differentiable(tf):
    class StraightLine(tf.Module):
        def __init__(self):
            super().__init__()
            self.slope, self.offset = tf.Variable(2.0), tf.Variable(0.5)

        def __call__(self, x):
            return self.slope * x + self.offset

    line = StraightLine()
    with tf.GradientTape() as tape:
        y = line(tf.constant([1.0, 4.0]))
    return line.name, tape.gradient(y, line.trainable_variables)


def dense_has_kernel_then_bias(tf):
    return _fit_signal(tf, tf.keras.layers.Dense(2, activation="relu"))


def dense_builds_on_first_call_inside_the_tape(tf):
    layer = tf.keras.layers.Dense(4)
    before = len(layer.trainable_variables)
    with tf.GradientTape() as tape:
        y = layer(tf.constant(_X))
    return (
        before,
        layer.bias,
        list(layer.kernel.shape),
        tape.gradient(y, layer.trainable_variables),
    )


def dense_with_constant_initializer_casts_numpy_input(tf):
    layer = tf.keras.layers.Dense(
        1, use_bias=False, kernel_initializer=tf.keras.initializers.Constant(0.5)
    )
    return layer(np.array(_X)), layer.get_weights()


def sequential_lists_variables_layer_by_layer(tf):
    layers = tf.keras.layers
    return _fit_signal(
        tf,
        tf.keras.Sequential(
            [
                tf.keras.Input((3,)),
                layers.Flatten(),
                layers.Dense(2, "tanh"),
                layers.Dense(1, tf.nn.sigmoid),
            ]
        ),
    )


def frozen_layer_is_left_out(tf):
    model = tf.keras.Sequential([tf.keras.layers.Dense(2), tf.keras.layers.Dense(1)])
    model.layers[0].trainable = False
    return _fit_signal(tf, model), len(model.variables)


def model_subclass_lists_layers_in_assignment_order(tf):
    class Net(tf.keras.Model):
        def __init__(self):
            super().__init__()
            self.second, self.first = tf.keras.layers.Dense(1), tf.keras.layers.Dense(2)

        def call(self, x):
            return self.second(tf.tanh(self.first(x)))

    return _fit_signal(tf, Net())


def layer_subclass_adds_weights_in_build(tf):
    class Gain(tf.keras.layers.Layer):
        def build(self, input_shape):
            self.gain = self.add_weight(shape=(input_shape[-1],), initializer="ones", name="gain")

        def call(self, x):
            return x * self.gain

    return _fit_signal(tf, Gain())


def mean_squared_error_as_class_and_function(tf):
    losses = (tf.keras.losses.MeanSquaredError(), tf.keras.losses.MSE)
    return [_loss_and_gradient(tf, f, [[1.0, 0.0, 1.0], [0.0, 0.0, 2.0]], _X) for f in losses]


def binary_crossentropy_from_probabilities_and_logits(tf):
    loss = tf.keras.losses.BinaryCrossentropy
    return [
        _loss_and_gradient(tf, loss(from_logits=flag), [[1.0], [0.0]], [[0.8], [0.3]])
        for flag in (False, True)
    ]


def binary_crossentropy_clips_probabilities(tf):
    return _loss_and_gradient(
        tf, tf.keras.losses.BinaryCrossentropy(), [[1.0], [1.0]], [[0.0], [0.5]]
    )


def sparse_crossentropy_from_probabilities_and_logits(tf):
    loss = tf.keras.losses.SparseCategoricalCrossentropy
    return [
        _loss_and_gradient(tf, loss(from_logits=flag), [2, 0], [[0.2, 0.3, 0.5], [0.6, 0.3, 0.1]])
        for flag in (False, True)
    ]


def sgd_steps(tf):
    return _descend(tf, tf.keras.optimizers.SGD(learning_rate=0.1))


def momentum_steps(tf):
    return _descend(tf, tf.keras.optimizers.SGD(0.1, momentum=0.8))


def adam_steps(tf):
    return _descend(tf, tf.keras.optimizers.Adam(0.1)), _descend(tf, tf.keras.optimizers.Adam())


def optimizer_skips_a_missing_gradient(tf):
    a, b = tf.Variable(1.0), tf.Variable(1.0)
    tf.keras.optimizers.SGD().apply_gradients([(None, a), (tf.constant(2.0), b)])
    return a, b


def refuses_a_step_with_no_gradients(tf):
    tf.keras.optimizers.SGD().apply_gradients([(None, tf.Variable(1.0))])


def tape_sees_through_tf_function(tf):
    w, x = tf.Variable(3.0), tf.constant([1.0, 2.0])

    @tf.function(input_signature=[tf.TensorSpec([None], tf.float32)])
    def f(t):
        return w * t * t

    with tf.GradientTape() as tape:
        tape.watch(x)
        y = f(x)
    return tape.gradient(y, [w, x])


def tf_function_leaves_an_unused_argument_unconnected(tf):
    a, b = tf.Variable(2.0), tf.Variable(3.0)

    @tf.function
    def f(used, unused):
        return used * used

    with tf.GradientTape() as tape:
        y = f(a * 1, b * 1)
    return tape.gradient(y, [a, b])


def training_step_inside_tf_function(tf):
    w, optimizer = tf.Variable(0.0), tf.keras.optimizers.SGD(0.1)

    @tf.function
    def step(goal):
        with tf.GradientTape() as tape:
            loss = (w - goal) ** 2
        optimizer.apply_gradients([(tape.gradient(loss, w), w)])
        return loss

    return [step(tf.constant(goal)) for goal in (1.0, 2.0, 3.0)], w


def tf_function_branches_on_a_tensor(tf):
    @tf.function
    def f(x):
        if x > 0:
            return x * x
        return -3 * x

    xs = [tf.Variable(2.0), tf.Variable(-2.0)]
    with tf.GradientTape() as tape:
        ys = [f(x) for x in xs]
    return ys, tape.gradient(ys, xs)


def tf_function_gives_zero_through_an_unused_output(tf):
    @tf.function
    def f(p, q):
        return p * p, q * q

    a, b = tf.Variable(2.0), tf.Variable(3.0)
    with tf.GradientTape() as tape:
        y, _ = f(a * 1, b * 1)
    return tape.gradient(y, [a, b])


def layers_can_be_added_and_built_by_hand(tf):
    model = tf.keras.Sequential()
    model.add(tf.keras.layers.Dense(2, "softmax", kernel_initializer="ones"))
    model.build((None, 3))
    return model.trainable_weights, model(tf.constant(_X))


def optimizer_options(tf):
    sgd = tf.keras.optimizers.SGD(1.0, momentum=0.5, nesterov=True)
    sgd.learning_rate.assign(0.05)
    adam = tf.keras.optimizers.Adam(0.1, beta_1=0.5, beta_2=0.9, epsilon=0.1)
    return _descend(tf, sgd), _descend(tf, adam)
