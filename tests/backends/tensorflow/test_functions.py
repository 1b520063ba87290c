"""tf.function and fit: which steps are examined, and that what is shown of them is true."""

import numpy as np
import pytest

from support.shell import plain, problems, told

STEP = """
w = tf.Variable({start})
@tf.function
def step():
    with tf.GradientTape() as tape:
        loss = {loss}
    slope = tape.gradient(loss, w)
    w.assign_sub({rate} * slope)
    return {returned}
"""
MODEL = """model = keras.Sequential([
    keras.Input((2,)),
    layers.Dense(4, "relu", bias_initializer=keras.initializers.Constant({bias})),
    layers.Dense(1, use_bias=False),
])
model.compile("sgd", {loss!r}, {options})
x, y = np.random.rand(20, 2), np.random.rand(20)
"""
FIT = "history = model.fit(x, y, batch_size=2, verbose=0)"


def rounds(shell):
    return [
        scene["title"].partition(", step ")[2].partition(" (")[0] for scene in shell.view["scenes"]
    ]


def test_the_first_and_the_last_step_are_examined_and_the_inspector_says_so(shell):
    step = STEP.format(start=4.0, loss="w * w", rate=0.25, returned="slope")
    rec = shell.tape(f"{step}slopes = [float(step()) for _ in range(10)]")
    assert rounds(shell) == ["1 of 10", "10 of 10"]
    assert "`step` ran 10 times, and steps 1 and 10 were examined." in str(rec)
    assert [step for step, _ in shell.view["loops"][0]["examined"]] == [1, 10]
    assert not any("were examined" in notice for notice in shell.view["notices"])
    assert plain(rec.gradients) == {"w": shell.names["slopes"][-1]}
    assert shell.titles == ["w", "loss = w * w"]


@pytest.mark.parametrize("returned", ["loss", "None"])
def test_the_first_step_to_go_wrong_is_shown_as_it_was_before_its_update(shell, returned):
    # w falls by 1 a step. At 0 the loss is finite, and the slope of the square root is not.
    step = STEP.format(
        start=3.0,
        loss="w + 0 * tf.sqrt(w) + tf.sqrt(w) * tf.cast(w < 0.5, 'float32')",
        rate=1,
        returned=returned,
    )
    rec = shell.tape(f"{step}for _ in range(9):\n    step()")
    assert rounds(shell) == ["1 of 9", "3 of 9", "4 of 9"]
    assert told(rec) == [("singular-point", 6, "problem")] and "`w` is 0" in rec.findings[0].message


def test_seeded_draws_inside_a_function_are_shown_as_they_fell(shell):
    step = STEP.format(
        start=1.0,
        loss="tf.reduce_sum(w * tf.random.normal([3]) * tf.random.uniform([]))",
        rate=0.1,
        returned="slope",
    )
    rec = shell.tape(f"{step}slopes = [float(step()) for _ in range(5)]")
    assert rec.gradients["w"].numpy() == pytest.approx(shell.names["slopes"][-1], rel=1e-5)


def test_draws_that_cannot_be_repeated_are_said_to_be_other_numbers(shell):
    step = STEP.format(
        start=1.0, loss="w * tf.random.normal([], 0, 1000)", rate=0.1, returned="slope"
    )
    rec = shell.tape(f"tf.random.set_seed(None){step}step()")
    assert "are not quite those of the real run" in str(rec)


def test_a_function_that_an_earlier_plain_cell_traced_is_examined(shell):
    shell.run(
        STEP.format(start=4.0, loss="tf.round(w) + w * w", rate=0.25, returned="loss") + "step()"
    )
    rec = shell.tape("step()")
    assert plain(rec.gradients) == {"w": 4.0}
    assert "line 5 of cell [2] (`loss = tf.round(w) + w * w`)" in rec.findings[0].message


def test_a_bare_cell_is_differentiated_through_a_function(shell):
    rec = shell.tape("""
        @tf.function
        def cube(x):
            square = x * x
            return square * x
        x = tf.Variable(2.0)
        y = cube(x) + 1""")
    assert plain(rec.gradients) == {"x": 12.0}
    assert shell.titles == ["x", "cube(x)", "y = cube(x) + 1"]
    assert "square = x * x" in [node["title"] for node in shell.scene["pictures"][1]["nodes"]]


@pytest.mark.parametrize("options", ["", "jit_compile=True", "run_eagerly=True"])
def test_in_fit_a_dead_layer_is_blamed_on_the_line_that_made_it(shell, options):
    rec = shell.tape(MODEL.format(bias=-9, loss="mse", options=options) + FIT)
    assert [(f.kind, f.line) for f in problems(rec)] == [("flat-region", 4)]


def test_fits_gradients_are_those_that_moved_the_weights(shell):
    shell.run(MODEL.format(bias=1, loss="mse", options="") + "before = model.get_weights()")
    rec = shell.tape("model.train_on_batch(x, y)")
    moved = [
        (a - b) / 0.01
        for a, b in zip(shell.names["before"], shell.names["model"].get_weights(), strict=True)
    ]
    for shown, step in zip(rec.gradients.values(), moved, strict=True):
        np.testing.assert_allclose(shown.numpy(), step, atol=1e-4)


def test_a_distributed_fit_runs_and_is_named(shell):
    body = repr(MODEL.format(bias=1, loss="mse", options="") + FIT)
    rec = shell.tape(f"with tf.distribute.OneDeviceStrategy('CPU').scope():\n    exec({body})")
    assert shell.result.success and rec.findings == []
    assert "`tf.distribute` was not seen" in str(rec)


def test_a_step_that_takes_its_own_batch_is_examined_on_that_batch(shell):
    rec = shell.tape("""
        w = tf.Variable(1.0)
        batches = iter(tf.data.Dataset.from_tensor_slices([2.0, 3.0, 5.0, 7.0]))
        @tf.function
        def step(iterator):
            x = next(iterator)
            with tf.GradientTape() as tape:
                loss = w * x
            return tape.gradient(loss, w)
        seen = [float(step(batches)) for _ in range(3)]
    """)
    assert shell.names["seen"] == [2, 3, 5] and float(next(shell.names["batches"])) == 7
    assert "d loss / d w = 2" in str(rec) and "d loss / d w = 5" in str(rec)
    shell.tape("step(batches)")
    assert type(shell.result.error_in_exec).__name__ == "OutOfRangeError"


def test_a_model_frozen_through_its_parent(shell):
    rec = shell.tape("""
        model = keras.Sequential([keras.Input((3,)), layers.Dense(4), layers.Dense(1)])
        model.trainable = False
        model.layers[1].trainable = True
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(model(tf.ones([1, 3])))
        g = tape.gradient(loss, model.trainable_variables)""")
    assert told(rec) == [("frozen-model", 3, "problem")]
