"""The sidebar follows compiled steps from outside, and says only what can be seen from there."""

import numpy as np
import pytest

from tapelab.jupyter.extension import Extension
from tapelab.jupyter.sidebar.sparkline import MOST_POINTS

MODEL = """keras.utils.set_random_seed(0)
x = np.random.default_rng(0).normal(size=(20, 3)).astype("float32")
y = x.sum(axis=1, keepdims=True)
model = keras.Sequential([
    keras.Input((3,)), keras.layers.Dense(2, name="hidden"), keras.layers.Dense(1, name="out")
])
model.compile("sgd", "mse", {})
"""
FIT = "history = model.fit(x, y, batch_size=8, epochs=2, verbose=0)"
STEP = """w, idle, fixed = tf.Variable(8.0), tf.Variable(1.0), tf.Variable(1.0, trainable=False)
@tf.function
def step():
    with tf.GradientTape() as tape:
        loss = w * w * fixed
    w.assign_sub(0.25 * tape.gradient(loss, [w, idle, fixed])[0])
"""
KERNEL = "model.layers[1].kernel"


@pytest.fixture
def rows(shell, monkeypatch):
    """Runs cells while the panel is open, with time to measure every call."""
    monkeypatch.setattr("tapelab.jupyter.sidebar.compiled._SHARE_OF_TIME", np.inf)
    sidebar = Extension.of(shell.ipython).sidebar

    def run(*cells, is_shown=True):
        sidebar._watcher.is_shown = is_shown
        for cell in cells:
            shell.run(cell).raise_error()
            assert "tapelab" not in shell.complained
        return {row["name"]: row for row in sidebar._summariser.summarise(False).rows.values()}

    return run


@pytest.mark.parametrize("library", ["keras", "tf_keras"])
def test_a_fit_and_a_single_batch_are_followed(shell, rows, library):
    pytest.importorskip(library)
    found = rows(f"import {library} as keras", MODEL.format(""), FIT)
    layers = [(row["owner"]["model"], row["owner"]["layer"]) for row in found.values()]
    assert layers == [("model", "hidden")] * 2 + [("model", "out")] * 2
    assert not any("gradient" in row for row in found.values())
    assert found[KERNEL]["compiled"]["count"] == 6
    before = shell.names["model"].get_weights()[2]
    compiled = rows("model.train_on_batch(x, y)")[KERNEL]["compiled"]
    after = shell.names["model"].get_weights()[2]
    assert (compiled["unit"], compiled["count"]) == ("step", 1)
    expected = 1, np.linalg.norm(after), np.linalg.norm(after - before)
    assert compiled["changes"][-1] == pytest.approx(expected, rel=1e-3)


def test_looking_changes_neither_the_graph_nor_the_weights(shell, rows):
    def outcome():
        model = shell.names["model"]
        graphs = [f.graph for f in shell.names["train"]._list_all_concrete_functions()]
        ops = [[op.type for op in graph.get_operations()] for graph in graphs]
        return ops, [w.tolist() for w in model.get_weights()]

    code = (
        MODEL.format("") + "train = tf.function(model.train_step)\nfor _ in range(3): train((x, y))"
    )
    assert rows(code)[KERNEL]["compiled"]["count"] == 3
    watched = outcome()
    shell.run("%unload_ext tapelab")
    shell.run(code).raise_error()
    assert outcome() == watched


def test_the_graph_shows_which_gradients_are_none(shell, rows):
    found = rows(STEP, "for _ in range(3): step()", "%tape_vars")
    assert found["w"]["compiled"]["changes"] == [(1, 4, 4), (2, 2, 2), (3, 1, 1)]
    assert "gradient" not in found["w"] and "not seen (compiled)" in shell.printed
    assert (found["idle"]["gradient"], found["idle"]["badge"]) == (None, "None")
    assert "trainable=False" in found["fixed"]["reason"]


def test_a_gradient_from_before_the_compiled_steps_is_old(rows):
    row = rows(STEP, "%%tape\nfor _ in range(3): step()")["w"]
    assert (row["gradient"]["text"], "old" in row, "compiled" in row) == ("4", False, False)
    row = rows("step()")["w"]
    assert (row["gradient"]["text"], row["old"], row["compiled"]["count"]) == ("4", True, 1)


def test_a_long_run_keeps_few_points_and_shows_a_nan(rows):
    row = rows(STEP, "for _ in range(200): step()\nw.assign(np.nan); step()")["w"]
    calls = [change.call for change in row["compiled"]["changes"]]
    assert (len(calls), calls[0], calls[-1]) == (MOST_POINTS, 1, 201)
    assert max(np.diff(calls)) < 20
    assert row["valueBadge"] == "NaN"


def test_nothing_is_measured_for_a_closed_panel(rows):
    compiled = rows(STEP, "step(); step()", is_shown=False)["w"]["compiled"]
    assert (compiled["count"], compiled["changes"]) == (2, [])


def test_several_steps_in_one_call_are_not_called_a_step(rows):
    assert rows(MODEL.format("steps_per_execution=3"), FIT)[KERNEL]["compiled"]["unit"] == "call"


def test_an_update_outside_the_function_is_not_taken_for_no_change(rows):
    found = rows("""a, b = tf.Variable(8.0), tf.Variable(8.0)
@tf.function
def slope(w):
    with tf.GradientTape() as tape:
        loss = w * w
    return tape.gradient(loss, w)
for _ in range(2):
    a.assign_sub(0.25 * slope(a))
    b.assign_sub(0.5 * slope(b))""")
    assert found["a"]["compiled"]["changes"] == [(1, 8, None), (2, 4, None)]
    assert found["b"]["compiled"]["changes"] == [(1, 8, None), (2, 0, None)]


def test_a_deleted_model_is_not_kept(shell, rows):
    rows(STEP, "step()", "import weakref; alive = weakref.ref(w)")
    assert rows("del w, idle, fixed, step", "import gc; gc.collect()") == {}
    assert shell.names["alive"]() is None
