"""What the inspector calls the tensors inside a layer, on both engines."""

import re

import pytest

from support.shell import NUMPY_ENGINE

LAYERS = [
    "layers.LSTM(2, return_sequences=True)",
    "layers.GRU(2)",
    "layers.Bidirectional(layers.SimpleRNN(2))",
    "layers.TimeDistributed(layers.Dense(2))",
    "tf.keras.Sequential([layers.Masking(), layers.SimpleRNN(2), layers.Dense(1)])",
]
CELL = """\
with tf.GradientTape() as tape:
    y = model(x)
    loss = tf.reduce_sum(y)
grads = tape.gradient(loss, model.trainable_variables)"""


@pytest.mark.parametrize("engine", [NUMPY_ENGINE, "import tensorflow as tf"], ids=["numpy", "real"])
@pytest.mark.parametrize("layer", LAYERS)
def test_only_what_a_layer_returns_gets_the_users_name(shell, engine, layer):
    shell.switch_to(f"{engine}\nlayers = tf.keras.layers")
    shell.run(f"model, x = {layer}, tf.ones((2, 3, 2))")
    rec = shell.tape(CELL)
    assert re.findall(r"^  y[₀-₉]*(?=[ ,])", str(rec), re.MULTILINE) == ["  y"], str(rec)
