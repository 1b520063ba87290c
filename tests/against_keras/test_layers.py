"""Each layer against Keras's: the same outputs, gradients and weights after three steps."""

import random

import numpy as np
import pytest

from support.both_engines import compare, with_fixed_weights

EITHER = (False, True)
WINDOW = {"padding": ("valid", "same"), "strides": (1, 2, (2, 1), 3)}
CONVOLUTION = {"filters": (1, 3), "kernel_size": (1, 2, (3, 2)), "use_bias": EITHER, **WINDOW}
POOLING = {"pool_size": (2, (3, 2)), **WINDOW, "strides": (None, 1, 2)}
POOLING_1D = {"pool_size": (2, 3), "padding": ("valid", "same"), "strides": (None, 1, 2)}
RECURRENT = {
    **dict.fromkeys(("return_sequences", "return_state", "go_backwards", "use_bias"), EITHER),
    "units": (1, 3),
    "activation": ("tanh", "relu"),
    "recurrent_regularizer": (None, "l2"),
}
BORDERS = (1, (0, 2), ((1, 0), (2, 1)))
ACTIVATIONS = "elu exponential gelu leaky_relu relu6 selu silu softplus softsign log_softmax"
# By layer: how many axes its input has, and the choices for its options.
LAYERS = {
    "Dense": (
        3,
        {"units": (1, 4), "kernel_regularizer": ("l1", "l2"), "activity_regularizer": (None, "l2")},
    ),
    "Conv1D": (
        3,
        {
            **CONVOLUTION,
            "kernel_size": (1, 3),
            "strides": (1, 2),
            "padding": ("valid", "same", "causal"),
        },
    ),
    "Conv1D dilated": (
        3,
        {
            "filters": (2,),
            "kernel_size": (2, 3),
            "dilation_rate": (2,),
            "padding": ("same", "causal"),
        },
    ),
    "Conv2D": (4, {**CONVOLUTION, "activation": (None, "relu")}),
    "Conv2D dilated": (4, {**CONVOLUTION, "strides": (1,), "dilation_rate": (2, (1, 2))}),
    "Conv2DTranspose": (4, CONVOLUTION),
    "MaxPooling1D": (3, POOLING_1D),
    "AveragePooling1D": (3, POOLING_1D),
    "MaxPooling2D": (4, POOLING),
    "AveragePooling2D": (4, POOLING),
    **{
        f"Global{how}Pooling{n}D": (n + 2, {"keepdims": EITHER})
        for how in ("Max", "Average")
        for n in (1, 2)
    },
    "ZeroPadding2D": (4, {"padding": BORDERS}),
    "Cropping2D": (4, {"cropping": BORDERS}),
    "UpSampling2D": (4, {"size": (2, (1, 3)), "interpolation": ("nearest", "bilinear")}),
    "Reshape": (3, {"target_shape": ((-1,), (1, -1, 1))}),
    "Permute": (3, {"dims": ((2, 1),)}),
    "RepeatVector": (2, {"n": (1, 3)}),
    "Rescaling": (2, {"scale": (0.5,), "offset": (0.0, -1.0)}),
    "LeakyReLU": (2, {"negative_slope": (0.3, 0.01)}),
    "ReLU": (3, {"max_value": (None, 0.8), "negative_slope": (0.0, 0.1), "threshold": (0.0, 0.3)}),
    "Softmax": (3, {"axis": (-1, 1)}),
    **{f"Activation {name}": (2, {"activation": (name,)}) for name in ACTIVATIONS.split()},
    "LayerNormalization": (4, {"axis": (-1, 1, [1, 3], [2, 3]), "center": EITHER, "scale": EITHER}),
    "BatchNormalization": (
        3,
        {"axis": (-1, 1), "center": EITHER, "gamma_regularizer": (None, "l2")},
    ),
    "SimpleRNN": (3, RECURRENT),
    "GRU": (3, {**RECURRENT, "reset_after": EITHER}),
    "LSTM": (3, RECURRENT),
}


def three_steps(tf, model, inputs):
    model(inputs)
    with_fixed_weights(model)
    optimizer, seen = tf.keras.optimizers.SGD(0.05), []
    floats = [x for x in tf.nest.flatten(inputs) if x.dtype.is_floating]
    for _ in range(3):
        with tf.GradientTape() as tape:
            tape.watch(floats)
            outputs = tf.nest.flatten(model(inputs, training=True))
            loss = sum(tf.reduce_mean(tf.sin(y + 1)) for y in outputs) + sum(model.losses)
        gradients = tape.gradient(loss, [model.trainable_weights, floats])
        if model.trainable_weights:
            optimizer.apply(gradients[0], model.trainable_weights)
        seen.append([outputs, gradients])
    return seen, model.get_weights(), [weight.name for weight in model.weights], model(inputs)


@pytest.mark.parametrize("title", LAYERS)
def test_a_layer(title):
    rank, choices = LAYERS[title]
    for seed in range(min(6, 2 ** len(choices))):
        pick = random.Random(f"{title}{seed}")
        options = {name: pick.choice(values) for name, values in choices.items()}
        shape = [
            pick.randint(2, 3),
            *(pick.randint(5, 7) for _ in range(rank - 2)),
            pick.randint(2, 3),
        ]
        # With a stride, oneDNN's gradient for a kernel of one element is now and then wrong.
        # It leaves 64-bit floats to TensorFlow's own kernels.
        if options.get("kernel_size") == 1 and options.get("strides", 1) != 1:
            options["dtype"] = "float64"
        x = np.random.default_rng(seed).normal(size=shape).astype(options.get("dtype", "float32"))
        print(options, shape)

        def run(tf, options=options, x=x):
            layer = getattr(tf.keras.layers, title.split()[0])(**options)
            return three_steps(tf, layer, tf.constant(x))

        compare(run)


def attending(L, x, **options):
    return L.MultiHeadAttention(2, 3, value_dim=2)(x, x, **options)


# Each goes on from the embeddings of padded sequences, so that a mask travels with them.
MODELS = {
    "lstm": lambda L, x: L.LSTM(3, return_state=True)(x),
    "stacked": lambda L, x: L.GRU(2, go_backwards=True)(L.SimpleRNN(3, return_sequences=True)(x)),
    "both ways": lambda L, x: L.Bidirectional(L.LSTM(2, return_sequences=True, return_state=True))(
        x
    ),
    "cells": lambda L, x: [L.RNN(cell(2))(x) for cell in (L.LSTMCell, L.GRUCell, L.SimpleRNNCell)],
    "stack of cells": lambda L, x: L.RNN(
        L.StackedRNNCells([L.LSTMCell(3), L.GRUCell(2)]), return_state=True
    )(x),
    "given states": lambda L, x: L.LSTM(2)(x, initial_state=L.LSTM(2, return_state=True)(x)[1:]),
    "mean": lambda L, x: L.GlobalAveragePooling1D()(L.BatchNormalization()(L.Dense(3, "tanh")(x))),
    "mask lost": lambda L, x: L.GRU(2)(L.Conv1D(2, 2)(x)),
    "masking": lambda L, x: L.GRU(2)(L.Masking()(L.Lambda(lambda t: t * 0)(x))),
    "each step": lambda L, x: L.GRU(2)(L.TimeDistributed(L.Dense(2))(x)),
    "joined": lambda L, x: L.GRU(2)(
        L.Concatenate()([x, L.Multiply()([x, x]), L.Average()([x, x])])
    ),
    "attention": lambda L, x: attending(L, x, return_attention_scores=True),
    "causal": lambda L, x: L.GRU(2)(
        L.LayerNormalization()(L.Add()([x, attending(L, x, use_causal_mask=True)]))
    ),
    "by keyword": lambda L, x: L.MultiHeadAttention(1, 2, output_shape=5)(
        query=x, value=L.Dense(3)(x), key=x
    ),
    "branches": lambda L, x: [L.Dense(1)(x), L.Dense(2)(L.Dense(3)(x)), L.Dense(5)(x)][::-1],
}


@pytest.mark.parametrize("mask_zero", EITHER)
@pytest.mark.parametrize("title", MODELS)
def test_a_model_of_sequences(title, mask_zero):
    def run(tf):
        tokens = tf.keras.Input((None,), dtype="int32")
        embedded = tf.keras.layers.Embedding(7, 4, mask_zero=mask_zero)(tokens)
        model = tf.keras.Model(tokens, tf.nest.flatten(MODELS[title](tf.keras.layers, embedded)))
        shapes = [tuple(y.shape) for y in model.outputs]
        return shapes, three_steps(
            tf, model, tf.constant([[3, 1, 6, 0], [0, 2, 0, 0], [5, 5, 4, 1]])
        )

    compare(run)


@pytest.mark.parametrize("stateful", EITHER)
@pytest.mark.parametrize("kinds", ["GRU GRU", "LSTM SimpleRNN", "Own GRU", "GRU", "LSTM"])
def test_a_stack_of_cells_nests_its_states_as_keras_does(kinds, stateful):
    def run(tf):
        L, x = tf.keras.layers, tf.ones([3, 2, 4])

        class OwnCell(L.Layer):
            state_size = output_size = 4

            def call(self, inputs, states):
                return inputs + states[0], [inputs - states[0]]

        def cell(kind):
            return OwnCell() if kind == "Own" else getattr(L, f"{kind}Cell")(2)

        layer = L.RNN([*map(cell, kinds.split())], return_state=True, stateful=stateful)
        layer.build(x.shape)
        layer.cell(x[:, 0], layer.get_initial_state(3))
        with_fixed_weights(layer.cell)
        first = layer(x)
        return first, layer(x), layer(x, initial_state=first[1:])

    compare(run)


def test_a_stack_of_cells_nests_its_states_both_ways_and_in_a_functional_model():
    def run(tf):
        L, x, inputs = tf.keras.layers, tf.ones([3, 2, 4]), tf.keras.Input((2, 4))
        a, b, c = (L.RNN([L.GRUCell(2), L.LSTMCell(4)], return_state=True) for _ in range(3))

        class FirstState(L.Layer):
            def call(self, sequences):
                return self.inner(sequences)[1][0]

        wrapper = FirstState()
        wrapper.inner = c
        both, model = L.Bidirectional(a), tf.keras.Model(inputs, [*b(inputs), wrapper(inputs)])
        both(x)
        shapes = [tuple(y.shape) for y in model.outputs]
        return shapes, with_fixed_weights(both)(x), with_fixed_weights(model)(x)

    compare(run)


def test_a_stateful_layer_goes_on_from_its_last_batch():
    def run(tf):
        layer, x = tf.keras.layers.LSTM(2, stateful=True), tf.ones([3, 2, 4])
        model = with_fixed_weights(tf.keras.Sequential([tf.keras.Input((2, 4), 3), layer]))
        seen = [model(x), model(x)]
        layer.reset_state()
        return [*seen, model(x)]

    compare(run)


def test_a_sequential_with_no_input_has_a_plan_once_it_has_run_and_can_be_cloned():
    def run(tf):
        L, x = tf.keras.layers, np.arange(24.0).reshape(2, 4, 3) ** 0.5
        model = tf.keras.Sequential([L.Normalization(), L.LSTM(2), L.Dense(1)])
        model.layers[0].adapt(x)
        standardised, y = model.layers[0](x), model(x)
        inner = tf.keras.Model(model.inputs, model.layers[1].output)
        clone = tf.keras.models.clone_model(model)
        is_new = not np.allclose(clone.layers[2].kernel.numpy(), model.layers[2].kernel.numpy())
        shapes = [tuple(t.shape) for t in (y, inner([x]), clone(x), *clone.weights)]
        return standardised, is_new, shapes

    compare(run)
