"""No value is drawn under a name that it never had. Python's own tracing is the referee."""

import contextlib
import sys
import textwrap
from collections import defaultdict

import numpy as np
import pytest

from support.shell import NUMPY_ENGINE, Shell

SETUP = """\
import functools, math
layers, Sequential = tf.keras.layers, tf.keras.Sequential
tf.keras.utils.set_random_seed(1)
w, m = tf.Variable(1.1), tf.Variable([[0.5, 0.2], [-0.3, 0.8]])
x, a = tf.constant([[0.7, 1.3]]), tf.keras.Input((2,))
def Dense(**options):
    return layers.Dense(2, bias_initializer="random_normal", **options)
class Scale(layers.Layer):
    def call(self, v):
        return v * 1.3
class Residual(tf.keras.Model):
    def call(self, v):
        h = twice(v)
        return h + v
class Squares(tf.keras.losses.Loss):
    def call(self, wanted, got):
        return tf.square(wanted - got)
def f(v):
    return v * w + 0.1
def steps_of(v):
    return tf.stack([v, 2 * v, 3 * v], 1)
dense, other, squashing, residual = Dense(), Dense(), Dense(activation="sigmoid"), Residual()
penalised = Dense(activity_regularizer=tf.keras.regularizers.L2(0.1))
twice, pair = tf.keras.Model(a, dense(dense(a))), tf.keras.Model(a, [dense(a), other(a)])
mixed, ends_in_own = Sequential([Dense(), Scale(), Dense()]), Sequential([Dense(), Scale()])
rnn, lstm = layers.SimpleRNN(2), layers.LSTM(2, return_state=True)
compiled = tf.function(f)
[model(x) for model in (residual, penalised, squashing, mixed, ends_in_own)]
[layer(steps_of(x)) for layer in (rnn, lstm)]"""

# In these, each value that `y` takes must also be found.
WHOLLY_NAMED = [
    "y = twice(y)",
    "y = mixed(y)",
    "y = residual(y)",
    "y = penalised(y)",
    "y = penalised(y)\ny = y + penalised.losses[0]",
    "y = squashing(y)\ny = y + tf.keras.losses.binary_crossentropy(x / 2, y)",
    "y = compiled(y)",
    "y = Squares()(x * 3, y * w)",
    "y = tf.map_fn(f, y)",
    "y = tf.vectorized_map(f, y)",
    "y = tf.linalg.global_norm([y, y * w])",
    "y = sum(map(f, [y, y, y]))",
    "y = sum(map(tf.square, [y, y * w])) / 9",
    "y = y * [w, w * w]",
    "y = math.prod([y, w, w])",
    "p = pair(y)\ny = p[0] * p[1]",
    "p = lstm(steps_of(y))\ny = p[0] * p[2]",
    "p = tf.nn.moments(y * m, 0)\ny = p[0] + p[1]",
    "p = list(map(f, [y, 2 * y]))\ny = p[0] + p[1]",
    "p = tuple(y * m)\ny = p[0] + p[1]",
    "p = tf.nest.map_structure(f, [y, 2 * y])\ny = p[0] + p[1]",
    "p = max(map(tf.reduce_sum, [2 * y * w, y * w]))\ny = p * y / 9",
]
PARTLY_NAMED = [
    "y = ends_in_own(y)",
    "y = rnn(steps_of(y))",
    "y = functools.reduce(lambda u, v: u * v + 0.1, [y, w, w])",
    "y = functools.reduce(tf.add, [y, w, w])",
    "for layer in (dense, other):\n    y = layer(y)",
]
ON_A_TAPE = "with tf.GradientTape() as tape:\n    y = x\n{}\ntape.gradient(y, [w, m, dense.kernel])"
SETTINGS = {
    "once": ("", "{}"),
    "in a loop": ("", "for _ in range(3):\n    {}"),
    "late in a loop": ("", "for _ in range(3):\n    {}"),
    "in a function": ("def step(y):\n    {}\n    return y\n", "y = step(step(y))"),
}


@pytest.fixture(scope="module", params=[NUMPY_ENGINE, "import tensorflow as tf"], ids=["np", "tf"])
def shell(request):
    shell = Shell(request.param)
    shell.run(SETUP).raise_error()
    yield shell
    shell.close()


def program(block, setting):
    before, inside = (part.format(block.replace("\n", "\n    ")) for part in SETTINGS[setting])
    inside = block if setting == "once" else inside
    cell = ON_A_TAPE.format(textwrap.indent(inside, "    "))
    if setting == "late in a loop":  # whose ops are noted in a quicker way
        cell = f"for _ in range(6):\n{textwrap.indent(cell, '    ')}"
    return before + cell


@contextlib.contextmanager
def bindings():
    """By name, the eager tensors that the cells' code bound to it."""
    seen, before = defaultdict(dict), sys.gettrace()

    def trace(frame, event, argument):
        if "<ipython-input" not in frame.f_code.co_filename:
            return None
        for name in "yph":
            if hasattr(value := frame.f_locals.get(name), "numpy"):
                seen[name][id(value)] = value
        return trace

    sys.settrace(trace)
    try:
        yield seen
    finally:
        sys.settrace(before)


def named(rec, name):
    analysis = rec.results.report
    values = analysis.folding(analysis.main_scene).path
    return [v.tensor.array for v in values if analysis.names.name(v.tensor) == name]


def is_among(array, arrays):
    return any(array.shape == other.shape and np.allclose(array, other) for other in arrays)


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("block", WHOLLY_NAMED + PARTLY_NAMED)
def test_a_name_is_given_only_to_what_had_it(shell, block, setting):
    shell.run("y = p = h = None")
    with bindings() as seen:
        shell.run(program(block, setting)).raise_error()
    truth = {name: [value.numpy() for value in seen[name].values()] for name in "yph"}
    rec = shell.tape(program(block, setting))
    for name, arrays in truth.items():
        assert all(is_among(array, arrays) for array in named(rec, name)), (name, str(rec))
    wanted = truth["y"][1:] if block in WHOLLY_NAMED else truth["y"][-1:]
    assert all(is_among(array, named(rec, "y")) for array in wanted), str(rec)


def test_a_debugger_still_gets_every_line_and_changes_no_name(shell):
    cell = program("y = residual(y)", "in a loop")
    with bindings() as alone:
        shell.run(cell)
    shell.run("y = None")
    with bindings() as recorded:
        traced = str(shell.tape(cell))
    assert len(recorded["h"]) == len(alone["h"]) == 3
    assert traced == str(shell.tape(cell))


def frames_and_titles(shell, block):
    shell.tape(ON_A_TAPE.format(textwrap.indent(block, "    ")))
    return [frame["title"] for p in shell.scene["pictures"] for frame in p["frames"]], shell.titles


@pytest.mark.parametrize(
    "block, frame",
    [
        ("for k in range(5):\n    y = twice(y)", "for k in range(5)  ×5"),
        ("for k in range(5):\n    y = rnn(steps_of(y))", "inside rnn(steps_of(y))  ×15"),
        ("y = tf.map_fn(f, tf.tile(y, [6, 1]))", "inside tf.map_fn(f, tf.tile(y, [6, …  ×6"),
        (
            "y = np.float32(1.5)\nfor k in range(7):\n    y = tf.maximum(y, w)",
            "for k in range(7)  ×7",
        ),
    ],
)
def test_a_folded_loop_says_what_repeats_it_and_how_often(shell, block, frame):
    assert frame in frames_and_titles(shell, block)[0]


def test_a_layer_shows_its_output_and_its_penalty_stands_beside_it(shell):
    _, titles = frames_and_titles(shell, "z = penalised(y)\ny = z + penalised.losses[0]")
    assert "z = penalised(y)" in titles
    assert f"{shell.names['penalised'].name}'s penalty" in titles


def test_a_round_inside_a_call_is_not_titled_as_the_calls_result(shell):
    shell.run(
        "def long(v):\n    for k in range(2):\n        v = "
        + " + ".join(["tf.sin(v * w)"] * 4)
        + "\n    return v"
    )
    _, titles = frames_and_titles(shell, "z = long(y)\ny = z * w")
    assert [title for title in titles if "long(y)" in title] == ["v, in long(y)", "z = long(y)"]


def test_a_function_inside_a_function_shows_only_what_it_returns(shell):
    shell.run("@tf.function\ndef outer(v):\n    p = compiled(v)\n    return p * p")
    assert "p[" not in str(shell.tape(ON_A_TAPE.format("    y = outer(y)")))


@pytest.mark.parametrize("layer", ["SimpleRNN(4)", "LSTM(4)", "GRU(4, return_sequences=True)"])
def test_a_recurrent_layer_opens_as_one_box_with_its_output_and_gradient(shell, layer):
    shell.run(f"long, xs = layers.{layer}, tf.random.normal([2, 6, 3])")
    shell.tape("h = long(xs)\nloss = tf.reduce_sum(h * 3)")
    nodes = {node["title"]: node for node in shell.scene["pictures"][0]["nodes"]}
    assert [title for title in nodes if "xs" in title] == ["xs", "h = long(xs)"]
    value = shell.scene["content"]["values"][str(nodes["h = long(xs)"]["value"])]
    assert value["gradient"]["lines"][-1] == "all 3"
