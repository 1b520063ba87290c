"""What the inspector calls the tensors inside a layer, on both engines."""

import re
import textwrap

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


SHARED = """\
dense = layers.Dense(1, kernel_initializer=tf.keras.initializers.Constant(2.0))
a, b = tf.keras.Input((1,)), tf.keras.Input((1,))
twice = tf.keras.Model(a, dense(dense(a)))
towers = tf.keras.Model([a, b], dense(a) + dense(b))
pair = tf.keras.Model([a, b], [dense(a), dense(b)])
class Outer(tf.keras.Model):
    def call(self, x):
        h = twice(x)
        return 3 * h
outer, x, w = Outer(), tf.ones((1, 1)), tf.Variable(1.0)
outer(x)
class Triple(layers.Layer):
    def call(self, x):
        return 3 * x
class Squares(tf.keras.losses.Loss):
    def call(self, wanted, got):
        return tf.square(got - wanted)
mixed = tf.keras.Sequential([dense, Triple(), layers.ReLU(max_value=5.0), Triple()])
mixed(x)
def forward(x):
    h = twice(x)
    return 3 * h"""
# A block, a name in it, and the values that truly had that name.
REPEATS = [
    ("y = twice(x)", "y", [4]),
    ("y = towers([x, 3 * x])", "y", [8]),
    ("y = forward(x)", "h", [4]),
    ("y = outer(x)", "h", [4]),
    ("y = sum([w * 1, w * 2, w * 3])", "y", [6]),
    ("y = sum(w * k for k in (1, 2, 3))", "y", [6]),
    ("y = w\n    for k in (1, 2):\n        y = sum([y, w, w]) * 1", "sum([y, w, w])", [3, 5]),
    ("y = w\n    for k in (1, 2):\n        y = sum([y, w])", "y", [2, 3]),
    ("y = x\n    for k in (1, 2, 3):\n        y = dense(y)", "y", [2, 4, 8]),
    ("y = mixed(x)", "y", [15]),
    ("y = Squares()(tf.zeros((2, 1)), dense(tf.constant([[1.0], [2.0]])))", "y", [10]),
    ("y = sum(map(tf.square, [w, 2 * w]))", "y", [5]),
    ("y = sum(map(forward, [x, x]))", "y", [24]),
    ("y = tf.map_fn(lambda row: row * w, 2 * x)", "y", [2]),
    ("y = tf.linalg.global_norm([w * 3, w * 4])", "y", [5]),
]


@pytest.mark.parametrize("engine", [NUMPY_ENGINE, "import tensorflow as tf"], ids=["numpy", "real"])
@pytest.mark.parametrize("rounds", [1, 2])
@pytest.mark.parametrize("block, name, values", REPEATS)
def test_a_librarys_own_loop_is_not_the_users(shell, engine, rounds, block, name, values):
    shell.switch_to(f"{engine}\nlayers = tf.keras.layers")
    shell.run(SHARED)
    cell = f"with tf.GradientTape() as tape:\n    {block}\ng = tape.gradient(y, [w, dense.kernel])"
    loop = f"for _ in range({rounds}):\n{textwrap.indent(cell, '    ')}"
    analysis = shell.tape(cell if rounds == 1 else loop).results.report
    folding = analysis.folding(analysis.main_scene)
    named = [v for v in folding.path if analysis.names.symbol(v.tensor) == name]
    assert [v.tensor.array.item() for v in named] == values
    assert {folding.rounds[folding.slot[v]] for v in named} == {len(values)}


@pytest.mark.parametrize("engine", [NUMPY_ENGINE, "import tensorflow as tf"], ids=["numpy", "real"])
def test_each_result_of_a_shared_layer_has_its_node(shell, engine):
    shell.switch_to(f"{engine}\nlayers = tf.keras.layers")
    shell.run(SHARED)
    text = str(shell.tape("p, q = pair([x, x + 2])\ny = p * q"))
    assert "  p = pair([x, x + 2])  →  [[2]]" in text and "  q = pair([x, x + 2])  →  [[6]]" in text


# The first round's operand is of another type, so Python calls another method for it.
FIRST_STEPS = [
    ("0", "y + w", [1, 2, 3, 4, 5]),
    ("0.0", "y - w", [-1, -2, -3, -4, -5]),
    ("w", "y * 2", [2, 4, 8, 16, 32]),
    ("w", "-y", [-1, 1, -1, 1, -1]),
    ("w", "abs(y)", [1, 1, 1, 1, 1]),
    ("2.0", "w / y", [0.5, 2, 0.5, 2, 0.5]),
    ("dense.kernel", "y @ dense.kernel", [4, 8, 16, 32, 64]),
    ("dense.kernel", "y[::-1]", [2, 2, 2, 2, 2]),
]


@pytest.mark.parametrize("engine", [NUMPY_ENGINE, "import tensorflow as tf"], ids=["numpy", "real"])
@pytest.mark.parametrize("start, update, values", FIRST_STEPS)
def test_a_loops_first_round_counts_whatever_it_starts_from(shell, engine, start, update, values):
    shell.switch_to(f"{engine}\nlayers = tf.keras.layers")
    shell.run(SHARED)
    rec = shell.tape(f"y = {start}\nfor k in range(5):\n    y = {update}\nz = y * w")
    analysis = rec.results.report
    folding = analysis.folding(analysis.main_scene)
    rounds = [v for v in folding.path if analysis.names.name(v.tensor) == "y"]
    assert [v.tensor.array.item() for v in rounds] == values
    assert [folding.round_of(v) for v in rounds] == [(i, 5) for i in range(1, 6)]
    assert "(×5)" in str(rec)
