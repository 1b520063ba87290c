"""The Gradient flow view, against figures that the cell works out itself. On both engines."""

import numpy as np
import pytest

from support.shell import unpacked

TRAINING = """
    tf.keras.utils.set_random_seed(0)
    Dense, x, log = tf.keras.layers.Dense, tf.random.uniform([16, 4]), []
    parts = [Dense(16, "relu", name="wide"), Dense(8, "tanh", name="thin"), Dense(1, name="out")]
    model, optimizer = tf.keras.Sequential(parts), tf.keras.optimizers.SGD(0.1)
    for step in range(20):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(model(x) - 1))
        grads = tape.gradient(loss, model.trainable_variables)
        log.append((model.get_weights(), [g.numpy() for g in grads]))
        optimizer.apply_gradients(zip(grads, model.trainable_variables))
"""


def size(arrays):
    return np.sqrt(sum(np.sum(np.square(array)) for array in arrays))


def test_each_layer_has_its_gradient_dead_share_and_update_in_each_round(shell):
    shell.tape(TRAINING)
    flow, log = shell.scene["flow"], shell.names["log"]
    assert [layer["name"] for layer in flow["layers"]] == ["out", "thin", "wide"]
    assert flow["rounds"] == [1, 2, 3, 4, 20]
    for i, number in enumerate(flow["rounds"]):
        weights, grads = log[number - 1]
        for layer, start in zip(flow["layers"], (4, 2, 0), strict=True):
            own = slice(start, start + 2)
            assert layer["gradient"][i] == pytest.approx(size(grads[own]), rel=1e-4)
            ratio = 0.1 * size(grads[own]) / size(weights[own])
            assert layer["update"][i] == pytest.approx(ratio, rel=1e-2)
        off = (shell.names["x"].numpy() @ weights[0] + weights[1] <= 0).all(axis=0)
        assert flow["layers"][2]["dead"][i] == off.mean() > 0
    assert [layer["saturates"] for layer in flow["layers"]] == [False, True, False]
    assert flow["layers"][0]["dead"] == [None] * 5


def test_plain_variables_are_layers_with_their_biases(shell):
    shell.tape(
        """
        W1, b1 = tf.Variable(tf.ones([2, 3])), tf.Variable(tf.zeros([3]))
        W2, b2 = tf.Variable(tf.ones([3, 1])), tf.Variable(0.0)
        loss = tf.reduce_sum(tf.nn.relu(tf.ones([1, 2]) @ W1 + b1) @ W2 + b2)
    """,
        "--view flow",
    )
    assert shell.bundle["text/plain"].endswith(
        "Gradient flow, from the loss to the input\n"
        f"  W2, b2: gradient {13**0.5:.3g}\n  W1, b1: gradient 3"
    )


def test_a_recurrence_has_its_gradient_at_each_step_back(shell):
    shell.tape("""
        W, h = tf.Variable([[0.5]]), tf.ones([1, 1])
        for t in range(10):
            h = h @ W
    """)
    curve = shell.scene["flow"]["throughTime"]
    assert unpacked(curve["steps"]) == list(range(10))
    assert unpacked(curve["sizes"]) == pytest.approx([0.5**t for t in range(10)])


def test_a_formula_has_no_such_view(shell):
    shell.tape("a, b = tf.Variable(2.0), tf.Variable(3.0)\ny = a * b", "--view flow")
    assert "flow" not in shell.scene and "no gradient flow" in shell.bundle["text/plain"]


def test_the_middle_of_a_very_deep_model_is_left_out(shell):
    shell.tape("""
        Ws, h = [tf.Variable(tf.eye(2)) for _ in range(70)], tf.ones([1, 2])
        for W in Ws:
            h = h @ W
    """)
    flow = shell.scene["flow"]
    names = [layer["name"] for layer in flow["layers"]]
    assert (names[0], names[-1], len(names), flow["layersLeftOut"]) == ("Ws[69]", "Ws[0]", 60, 10)
