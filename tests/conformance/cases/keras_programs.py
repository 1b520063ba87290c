"""Training loops written by hand around Keras layers, losses and optimizers."""

import numpy as np

_X = np.sin(np.arange(18.0)).reshape(6, 3).astype(np.float32)
_CLASSES = np.arange(6) % 2


def _fixed(model):
    """Replace the random kernels with fixed ones."""
    for i, v in enumerate(model.trainable_variables):
        v.assign(np.cos(i + np.arange(np.prod(v.shape))).reshape(v.shape))
    return model


def _train(tf, model, loss, optimizer, labels=_CLASSES):
    history = []
    for _ in range(3):
        with tf.GradientTape() as tape:
            value = loss(labels, model(_X, training=True)) + sum(model.losses)
        grads = tape.gradient(value, model.trainable_weights)
        optimizer.apply_gradients(zip(grads, model.trainable_weights, strict=True))
        history.append(value)
    return history, model.get_weights(), model(_X)


def classifier_with_batch_normalization(tf):
    layers = tf.keras.layers
    model = tf.keras.Sequential(
        [
            layers.Dense(4, input_shape=(3,), use_bias=False),
            layers.BatchNormalization(momentum=0.5),
            layers.Activation("relu"),
            layers.Dense(units=2, activation="softmax"),
        ]
    )
    loss = tf.keras.losses.SparseCategoricalCrossentropy()
    return _train(tf, _fixed(model), loss, tf.keras.optimizers.Adam(0.05)), model.count_params()


def functional_model_with_a_skip_and_a_penalty(tf):
    inputs = tf.keras.Input(shape=(3,))
    hidden = tf.keras.layers.Dense(3, "elu", kernel_regularizer=tf.nn.l2_loss, name="h")(inputs)
    outputs = tf.keras.layers.Dense(1, activation="sigmoid")(hidden + inputs)
    model = _fixed(tf.keras.Model(inputs=inputs, outputs=outputs))
    optimizer = tf.keras.optimizers.SGD(0.1, clipnorm=0.5, weight_decay=0.1)
    loss = tf.keras.losses.BinaryCrossentropy(label_smoothing=0.1)
    return (
        _train(tf, model, loss, optimizer),
        (hidden.shape, len(model.layers), model.get_layer("h").kernel.path),
        (model.input_shape, model.output_shape),
    )


def saliency_through_an_inner_layer(tf):
    inputs = tf.keras.Input((3,))
    model = tf.keras.Model(inputs, tf.keras.layers.Dense(1)(tf.keras.layers.Dense(2)(inputs)))
    both = tf.keras.Model(_fixed(model).inputs, [model.layers[1].output, model.output])
    with tf.GradientTape() as tape:
        hidden, score = both([_X])
    return tape.gradient(score, hidden)


def subclass_hands_training_down(tf):
    class Block(tf.keras.layers.Layer):
        def __init__(self):
            super().__init__()
            self.parts = [tf.keras.layers.Dense(2, "tanh"), tf.keras.layers.BatchNormalization()]

        def call(self, x):
            y = self.parts[1](self.parts[0](x))
            self.add_loss(0.1 * tf.reduce_mean(y**4))
            return y

    class Net(tf.keras.Model):
        def __init__(self):
            super().__init__(name="net")
            self.block = Block()
            self.scale = self.add_weight(name="scale", shape=(), initializer="ones")
            self.untracked = tf.Variable(1.0)

        def call(self, x, training=False):
            return self.scale * self.block(x, training=training)

    model = Net()
    model(_X)
    loss = tf.keras.losses.SparseCategoricalCrossentropy(from_logits=True, reduction="sum")
    optimizer = tf.keras.optimizers.Adam(0.1, amsgrad=True, global_clipnorm=1.0)
    return _train(tf, _fixed(model), loss, optimizer), [v.name for v in model.variables]


def batch_jacobian_is_spoilt_by_batch_normalization(tf):
    dense, norm = tf.keras.layers.Dense(2, tf.nn.elu), tf.keras.layers.BatchNormalization()
    x = tf.constant(_X[:3])
    dense.build(x.shape)
    _fixed(dense)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        y = norm(dense(x), training=True)
    return tape.jacobian(y, x), tape.batch_jacobian(y, x), tape.jacobian(y, dense.kernel)


def gradient_penalty(tf):
    critic = tf.keras.Sequential([tf.keras.Input((3,)), tf.keras.layers.Dense(2, "softplus")])
    x = tf.constant(_X)
    _fixed(critic)
    with tf.GradientTape() as outer:
        with tf.GradientTape(watch_accessed_variables=False) as inner:
            inner.watch(x)
            score = critic(x)
        penalty = tf.reduce_mean((tf.norm(inner.gradient(score, x), axis=1) - 1) ** 2)
    return outer.gradient(penalty, critic.trainable_variables)


def frozen_layer_is_still_watched_and_can_thaw(tf):
    layer = tf.keras.layers.Dense(1, kernel_initializer=tf.keras.initializers.Constant(2.0))
    layer.build((None, 3))
    results = []
    for layer.trainable in (False, True):
        with tf.GradientTape() as tape:
            y = layer(_X)
        results.append([tape.gradient(y, layer.weights), len(layer.non_trainable_weights)])
    return results


def losses_with_weights_and_reductions(tf):
    truth, guess, weights = _X[:, :1], _X[:, 1], np.arange(6.0)
    losses = tf.keras.losses
    return [
        losses.MeanSquaredError(reduction=how)(truth, guess, sample_weight=weights)
        for how in ("sum_over_batch_size", "sum", "none")
    ], [
        losses.MSE(y_true=guess, y_pred=truth),
        losses.MeanAbsoluteError()(_X, _X**2),
        losses.BinaryCrossentropy(from_logits=True)(_CLASSES, guess),
        losses.BinaryCrossentropy(reduction=None)(_CLASSES, tf.sigmoid(truth)),
        losses.SparseCategoricalCrossentropy(True, ignore_class=0)(_CLASSES[:, None], _X),
    ]


def saturated_sigmoid_layer_still_has_a_gradient(tf):
    layer = tf.keras.layers.Dense(1, "sigmoid", kernel_initializer="ones")
    with tf.GradientTape() as tape:
        p = layer(tf.constant([[40.0]]))
        loss = tf.keras.losses.BinaryCrossentropy()(tf.zeros([1, 1]), p)
    return loss, tape.gradient(loss, [layer.kernel, p])


def module_does_not_list_keras_weights(tf):
    module = tf.Module()
    module.layer = tf.keras.layers.Dense(1)
    module.layer(_X)
    module.kernel = module.layer.kernel
    return module.variables


def optimizer_members(tf):
    v, optimizer = tf.Variable([1.0, 2.0]), tf.keras.optimizers.Adam(learning_rate=0.1)
    optimizer.apply([tf.constant([0.5, -0.5])], [v])
    optimizer.learning_rate = 0.5
    optimizer.apply_gradients([(np.ones(2, np.float32), v)])
    return v, optimizer.variables, float(optimizer.learning_rate)


def refuses_a_new_variable_after_the_first_step(tf):
    optimizer = tf.keras.optimizers.SGD()
    for _ in range(2):
        optimizer.apply_gradients([(tf.constant(1.0), tf.Variable(1.0))])


def refuses_a_vector_as_a_batch(tf):
    tf.keras.layers.Dense(1)(tf.ones([3]))


def refuses_a_list_as_input(tf):
    tf.keras.layers.Dense(1)([[1.0, 2.0]])
