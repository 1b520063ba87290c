"""Persistence, what-if, --check and the sidebar, on TensorFlow's own tapes and kernels."""

import pytest

from support.shell import told
from tapelab.backends.registry import unobserved
from tapelab.render.answers import answer

CONVOLUTION = """
model = keras.Sequential([
    keras.Input((4, 4, 1)),
    layers.Conv2D(2, 3, activation="softsign", name="conv"),
    layers.Flatten(),
    layers.Dense(3, name="top"),
])
with tf.GradientTape() as tape:
    logits = model(tf.random.normal([2, 4, 4, 1]))
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)(np.array([0, 2]), logits)
grads = tape.gradient(loss, model.trainable_variables)"""


def test_layers_are_boxes_under_their_names_and_every_gradient_checks(shell):
    rec = shell.tape(CONVOLUTION, "--check")
    assert shell.titles[1:] == ["conv", "flatten", "top", "loss"]
    assert str(rec).count("check: agrees") == 4
    assert [*rec.gradients][:2] == ["model.layers[0].kernel", "model.layers[0].bias"]


def test_an_op_with_no_formula_shows_the_numbers_of_tensorflows_rule(shell):
    shell.tape("x = tf.Variable(1.0)\ny = tf.math.erfc(x)")
    assert shell.scene["content"]["steps"][-1]["equation"] == [
        "∂y/∂x",
        "ErfcGrad(∂y/∂y)",
        "ErfcGrad(1)",
        "-0.4151",
    ]


def test_a_transposed_product_has_its_own_formula(shell):
    shell.tape(
        "a, b = tf.Variable([[1.0, 2.0]]), tf.Variable([[3.0, 4.0]])\n"
        "y = tf.matmul(a, b, transpose_b=True)"
    )
    formulas = {
        step["equation"][0]: step["equation"][1] for step in shell.scene["content"]["steps"]
    }
    assert (formulas["∂y/∂a"], formulas["∂y/∂b"]) == ("∂y/∂y @ b", "∂y/∂yᵀ @ a")


def test_persistence_comes_from_real_tapes(shell):
    shell.tape(
        "w = tf.Variable(tf.zeros(1000))\nwith tf.GradientTape() as t:\n    y = tf.exp(-w)\n"
        "g = t.gradient(y, w)"
    )
    once, persistent = shell.view["tapes"][0]["columns"]
    assert once["forward"][-1] == persistent["forward"][-1] == 4000  # exp keeps its output
    assert [call["bytes"] for call in (*once["calls"], *persistent["calls"])] == [0, 0, 4000, 4000]
    assert once["calls"][1]["error"].startswith("RuntimeError: A non-persistent GradientTape")
    assert persistent["calls"][1]["results"] == [["w", "shape (1000,), all -1"]]
    assert persistent["afterDel"] == 0


def test_what_if_moves_a_source_and_leaves_the_variable(shell):
    rec = shell.tape("x = tf.Variable(3.0)\ny = x * x\nz = y * y")
    with unobserved():
        reply = answer(rec.results.view, {"scene": 0, "source": 0, "to": 2, "curve": True})
    assert (reply["height"], reply["slope"]) == (16, 32) and shell.names["x"].numpy() == 3
    assert all(y == pytest.approx(x**4, abs=1e-3) for x, y in reply["curve"])


def test_a_sparse_gradient_is_shown_whole(shell):
    rec = shell.tape(
        """
        table = tf.Variable([[1.0], [2.0], [3.0]])
        with tf.GradientTape() as tape:
            y = tf.reduce_sum(tf.gather(table, [2, 2, 0]) ** 2)
        g = tape.gradient(y, table)""",
        "--check",
    )
    assert "d y / d table = [[2], [0], [12]]\n    check: agrees" in str(rec)


@pytest.mark.parametrize("magic", ["", "%%tape\n"])
def test_the_sidebar_lists_real_weights_and_tapes(shell, magic):
    shell.run(f"""{magic}model = keras.Sequential([
    keras.Input((1,)), layers.Dense(1, kernel_initializer="ones")
])
c = tf.constant([[2.0]])
with tf.GradientTape(persistent=True) as tape:
    y = model(c) * 3
g = tape.gradient(y, [model.trainable_variables, c])""")
    shell.run("%tape_vars")
    rows = {
        line.split()[0]: line.split()[1:] for line in shell.printed.splitlines() if line.strip()
    }
    assert rows["model.layers[0].kernel"][-4:] == ["[[1]]", "[[6]]", "6", "trainable"]
    assert "None" in rows["c"] and rows["tape"] == ["ready,", "persistent", "unknown"]
    shell.run("del model, tape, g")
    shell.run("%tape_vars")
    assert "kernel" not in shell.printed and "persistent" not in shell.printed


@pytest.mark.parametrize(
    "body",
    [
        "w = ours.Variable(2.0)\nwith tf.GradientTape() as tape:\n    y = tf.square(w)",
        "w = tf.Variable(2.0)\nwith ours.GradientTape() as tape:\n    y = ours.square(w * 2)",
    ],
)
def test_tensors_of_the_two_engines_in_one_line_are_a_finding(shell, body):
    shell.run("from tapelab import tf as ours")
    assert told(shell.tape(body))[0] == ("mixed-engines", 4, "problem")


LOOP = """w, idle = tf.Variable(3.0), tf.Variable(1.0)
for step in range(3):
    with tf.GradientTape(persistent={persistent}) as tape:
        y = w * w
        {more}
    g = tape.gradient(y, [w])
    w.assign_sub(0.25 * g[0])"""


@pytest.mark.parametrize(
    "more", ["pass", "tape.watch(idle)", "with tape.stop_recording(): y_again = w * w"]
)
@pytest.mark.parametrize("persistent", [False, True])
def test_the_sidebar_says_the_same_of_a_plain_loop_as_of_a_recorded_one(shell, persistent, more):
    tables = []
    for magic in ("", "%%tape\n"):
        shell.run(magic + LOOP.format(persistent=persistent, more=more))
        shell.run("%tape_vars")
        tables.append(shell.printed)
    assert tables[0] == tables[1]
    row = next(line.split() for line in tables[0].splitlines() if line.split()[:1] == ["w"])
    assert row[-4:] == ["0.375", "1.5", "1.5", "trainable"]


def test_a_plain_cells_tape_can_be_asked_under_the_magic(shell):
    shell.run(LOOP.format(persistent=True, more="pass"))
    shell.tape("g = tape.gradient(y, w)")
    shell.run("%tape_vars")
    assert "trainable" in shell.printed and "not watched" not in shell.printed.lower()


def test_a_plain_cell_notes_the_line_of_a_constant(shell):
    shell.run("x = 1\nc = tf.constant(2.0)")
    shell.run(
        "from tapelab.backends.tensorflow.operands import provenance_of\nstamp = provenance_of(c)"
    )
    shell.run("((code, offset),) = stamp.call_stack\nprint([*code.co_positions()][offset // 2][0])")
    assert shell.printed == "2\n"


def test_a_real_tensor_handed_to_the_numpy_engines_tape_is_mixed_engines(shell):
    rec = shell.tape("""
        from tapelab import tf as small
        w = tf.Variable(2.0)
        with small.GradientTape() as tape:
            y = w * w
        tape.gradient(y, w)
    """)
    assert told(rec)[0] == ("mixed-engines", 6, "problem")


@pytest.mark.parametrize("eagerly", [False, True])
def test_kerass_bookkeeping_stays_out_of_the_picture_of_layers(shell, eagerly):
    shell.tape(
        f"""
        model = keras.Sequential([
            layers.Embedding(9, 3), layers.LSTM(2), layers.BatchNormalization(),
            layers.Dropout(0.5), layers.Dense(1, kernel_regularizer="l2"),
        ])
        model.compile("sgd", "mse", run_eagerly={eagerly})
        model.fit(np.arange(8).reshape(4, 2), np.ones((4, 1)), verbose=0)""",
        "--experiments 0",
    )
    said = dict(zip(shell.titles, shell.scene["content"]["summaries"][0], strict=True))
    names = [layer.name for layer in shell.names["model"].layers]
    assert list(said) == ["x", "y", *names, "loss", *["metrics"] * eagerly]
    assert [said[name][:2] for name in names[1:3]] == [
        ["LSTM", "(4, 2)"],
        ["BatchNormalization", "(4, 2)"],
    ]
    assert said["loss"][0] == "mse + penalty"
