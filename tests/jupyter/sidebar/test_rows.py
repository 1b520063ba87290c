"""Which variables are listed, and what is said of each."""

import math

import numpy as np
import pytest

from tapelab.jupyter.sidebar import summary
from tapelab.jupyter.sidebar.sparkline import MOST_POINTS

SQUARE = """
x = tf.Variable(3.0)
with tf.GradientTape() as tape:
    y = x * x
dy = tape.gradient(y, x)
"""
BARE = "%%tape\nx = tf.Variable(3.0)\ny = x * x\nz = y * y"
both_ways = pytest.mark.parametrize("magic", ["", "%%tape"])


@both_ways
def test_a_row_has_every_fact(picture, magic):
    code = """
w, c = tf.Variable([3.0, 4.0]), tf.constant(2.0, tf.float64)
with tf.GradientTape() as tape:
    tape.watch(c)
    y = tf.reduce_sum(w * w) + tf.cast(c * c * c, tf.float32)
grads = tape.gradient(y, [w, c])"""
    w, c = picture.run(magic + code, cell_id="abc").values()
    assert (w["name"], w["shape"], w["dtype"], w["how"]) == ("w", [2], "float32", "trainable")
    assert (w["value"]["text"], w["gradient"]["text"]) == ("[3, 4]", "[6, 8]")
    assert (w["gradient"]["norm"], w["badge"], w["cell"]) == (10, None, "abc")
    assert (c["dtype"], c["how"], c["gradient"]["text"]) == ("float64", "watch", "12")


def test_a_bare_cell_shows_the_inspectors_gradient_and_no_tape(picture):
    assert picture.run(BARE)["x"]["gradient"]["text"] == "108"
    assert picture.tapes == {}


def test_names_are_paths_and_not_a_loops_variable(picture):
    rows = picture.run("""
        model = tf.keras.Sequential([tf.keras.layers.Dense(2)])
        with tf.GradientTape() as tape:
            y = model(tf.ones([1, 3]))
        for v in model.trainable_variables:
            pass
    """)
    assert list(rows) == ["model.layers[0].kernel", "model.layers[0].bias"]
    assert "v" in picture.run("v = model.layers[0].bias")


def test_an_assignment_in_a_later_cell_shows_and_keeps_the_watching_cell(picture):
    picture.run(SQUARE, cell_id="first")
    row = picture.run("x.assign(5.0)\nx * 2", cell_id="second")["x"]
    assert (row["value"]["text"], row["how"], row["cell"]) == ("5", "trainable", "first")


@both_ways
@pytest.mark.parametrize(
    ("target", "badge"),
    [
        ("tf.constant(x.numpy()) * w", "None"),
        ("tf.sqrt(-x)", "NaN"),
        ("tf.sqrt(x - 1.0)", "inf"),
        ("tf.nn.relu(-x)", "zero"),
    ],
)
def test_badges_have_findings_only_under_the_magic(picture, magic, target, badge):
    code = f"""
x, w = tf.Variable(1.0), tf.Variable(1.0)
with tf.GradientTape() as tape:
    y = {target} + 0 * tf.stop_gradient(x)
g = tape.gradient(y, x)"""
    row = picture.run(magic + code)["x"]
    assert row["badge"] == badge
    assert ("finding" in row) == bool(magic)


def test_a_finding_goes_when_the_gradient_is_mended(picture):
    picture.run("%%tape\nx = tf.Variable(1.0)\ny = tf.nn.relu(-x)")
    assert "d y / d x is 0" in picture.rows["x"]["finding"]["message"]
    row = picture.run("with tf.GradientTape() as t:\n    y = x * 2\ng = t.gradient(y, x)")["x"]
    assert row["badge"] is None
    assert "finding" not in row


@pytest.mark.parametrize("size", [1e-30, 1e30])
def test_extreme_gradients_keep_their_norm_and_get_no_badge(picture, size):
    row = picture.run(SQUARE.replace("x * x", f"x * {size}"))["x"]
    assert (row["gradient"]["norm"], row["badge"]) == (size, None)


@both_ways
@pytest.mark.parametrize(
    ("make", "options", "reason"),
    [
        ("tf.Variable(1.0, trainable=False)", "", "trainable=False"),
        ("tf.Variable(1.0)", "watch_accessed_variables=False", "watch_accessed_variables"),
        ("tf.Variable(1)", "", "int32"),
    ],
)
def test_a_variable_that_the_tape_passed_over_has_a_reason(picture, magic, make, options, reason):
    row = picture.run(f"{magic}\nx = {make}\nwith tf.GradientTape({options}):\n    x * x")["x"]
    assert reason in row["reason"]
    assert "how" not in row


@both_ways
def test_use_before_the_tape_is_not_a_watch(picture, magic):
    code = "\nx = tf.Variable(1.0)\ny = x * x\nwith tf.GradientTape() as tape:\n    z = y * 2"
    assert "no tape was recording" in picture.run(magic + code)["x"]["reason"]
    assert list(picture.tapes) == ["tape"]


def test_a_constant_that_was_asked_about_has_a_reason(picture):
    row = picture.run(SQUARE.replace("Variable", "constant"))["x"]
    assert row["badge"] == "None"
    assert "tape.watch" in row["reason"]


def test_one_watching_tape_in_a_cell_is_enough_but_a_later_cell_decides(picture):
    blind = "with tf.GradientTape(watch_accessed_variables=False):\n    x * x"
    assert picture.run(SQUARE + blind)["x"]["how"] == "trainable"
    assert "reason" in picture.run(blind)["x"]


def test_unused_variables_and_an_optimizers_own_are_left_out(picture):
    step = "idle = tf.Variable(0.0)\no = tf.keras.optimizers.Adam()\no.apply_gradients([(dy, x)])"
    assert list(picture.run(SQUARE + step)) == ["x"]


def test_a_tape_in_another_thread_is_covered(picture):
    rows = picture.run("""
        import threading
        x = tf.Variable(3.0)
        def work():
            with tf.GradientTape() as tape:
                y = x * x
            tape.gradient(y, x)
        worker = threading.Thread(target=work)
        worker.start()
        worker.join()
    """)
    assert rows["x"]["gradient"]["text"] == "6"


def test_a_tape_inside_a_users_gradient_rule_is_covered(picture):
    rows = picture.run("""
        x, inner = tf.Variable(3.0), tf.Variable(5.0)
        @tf.custom_gradient
        def f(a):
            def rule(upstream):
                with tf.GradientTape() as tape:
                    y = inner * inner
                return upstream * tape.gradient(y, inner)
            return a * 1, rule
        with tf.GradientTape() as tape:
            y = f(x)
        g = tape.gradient(y, x)
    """)
    assert rows["inner"]["gradient"]["text"] == "10"


@pytest.mark.parametrize("size", [3, 600])
def test_a_jacobian_is_called_one(picture, size):
    code = SQUARE.replace("3.0", f"tf.ones({size})").replace("tape.gradient", "tape.jacobian")
    row = picture.run(code)["x"]
    assert row["jacobian"]
    assert row["gradient"]["tensor"]["shape"] == [size, size]
    assert row["gradient"]["norm"] == pytest.approx(2 * math.sqrt(size), rel=1e-3)


def test_the_history_is_true_bounded_and_spans_the_loop(picture):
    history = picture.run("""
        x = tf.Variable(1.0)
        for step in range(1000):
            with tf.GradientTape() as tape:
                y = x * x
            x.assign_sub(0.001 * tape.gradient(y, x))
    """)["x"]["history"]
    calls, values, norms = np.array(history).T
    assert MOST_POINTS // 2 <= len(history) <= MOST_POINTS + 1
    assert (calls[0], calls[-1]) == (1, 1000)
    np.testing.assert_allclose(values, 0.998 ** (calls - 1), rtol=5e-3)
    np.testing.assert_allclose(norms, 2 * 0.998 ** (calls - 1), rtol=1e-3)


def test_past_the_limit_the_newest_are_listed_and_it_says_so(picture, monkeypatch):
    monkeypatch.setattr(summary, "MOST_ROWS", 2)
    rows = picture.run("vs = [tf.Variable(1.0) for _ in range(5)]\ntotal = sum(vs)")
    assert list(rows) == ["vs[3]", "vs[4]"]
    assert picture.summary.notices == ["Showing the newest 2 of 5 variables."]


def test_tape_vars_prints_the_table(picture, shell):
    picture.run("%tape_vars")
    assert shell.printed == "No variable is watched.\n"
    picture.run(SQUARE + "n = tf.Variable(2, trainable=False)\nn + 1;", "%tape_vars")
    assert shell.printed.splitlines() == [
        "Watched variables",
        "  name  shape  dtype    value  gradient  norm  watched by",
        "  x     ()     float32  3      6         6     trainable",
        "",
        "Used but not watched",
        "  name  shape  dtype  value  gradient   norm  why",
        "  n     ()     int32  2      not asked        It was used while no tape was recording.",
        "",
        "Live tapes",
        "  name  state    holds",
        "  tape  used up  0 B",
    ]


def test_tape_vars_gives_findings_and_refuses_arguments(picture, shell):
    picture.run("%%tape\nx = tf.Variable(1.0)\ny = tf.nn.relu(-x)", "%tape_vars")
    assert "0 (all zero)" in shell.printed
    assert "Findings\n  d y / d x is 0" in shell.printed
    shell.run("%tape_vars x")
    assert "takes no arguments" in shell.complained


def test_a_constant_that_later_tapes_do_not_watch_loses_its_gradient(picture):
    asks = "    y = c * c\ng = tape.gradient(y, c)"
    rows = picture.run(
        f"c = tf.constant(3.0)\nwith tf.GradientTape() as tape:\n    tape.watch(c)\n{asks}"
    )
    assert (rows["c"]["how"], rows["c"]["gradient"]["text"]) == ("watch", "6")
    rows = picture.run("w = tf.Variable(1.0)\nwith tf.GradientTape() as tape:\n    y = c * w")
    assert not rows["c"].get("how") and not rows["c"].get("gradient")
    assert "watch" in rows["c"]["reason"]


def test_a_tape_that_an_error_holds_says_so(picture):
    picture.run("def step():\n    with tf.GradientTape() as tape:\n        1 / 0")
    picture.shell.run("step()")
    assert "traceback of the last error" in picture.look().tapes["(tape in step)"]["heldBy"]


BAD = """x = tf.Variable(0.0)
with tf.GradientTape() as tape:
    y = tf.sqrt(x)
g = tape.gradient(y, x)"""


@both_ways
@pytest.mark.parametrize("later", ["x.assign(4.0)", "with tf.GradientTape():\n    x * x"])
def test_an_earlier_runs_gradient_is_marked_and_loses_its_badge(picture, shell, magic, later):
    row = picture.run(f"{magic}\n{BAD}", "unrelated = x * 2")["x"]
    assert (row["badge"], "finding" in row, "old" in row) == ("inf", bool(magic), False)
    row = picture.run(later, "%tape_vars")["x"]
    assert (row["badge"], "finding" in row, row["old"]) == (None, False, True)
    assert "inf (old)" in shell.printed
    assert "old" not in picture.run(BAD.partition("\n")[2])["x"]


def test_a_loops_own_update_does_not_make_its_gradient_old(picture):
    assert "old" not in picture.run(SQUARE + "x.assign_sub(dy)", "1 + 1")["x"]


def test_a_value_that_is_not_finite_has_a_badge_of_its_own(picture):
    assert picture.run(SQUARE, "x.assign(np.nan)")["x"]["valueBadge"] == "NaN"


def test_a_weight_belongs_to_its_nearest_model_whatever_it_is_called(picture):
    rows = picture.run("""
        layers = tf.keras.layers
        head = layers.Dense(1, name="head")
        base = tf.keras.Sequential([layers.SimpleRNN(2, name="rnn")])
        whole = tf.keras.Sequential([base, head])
        whole.compile("sgd", "mse")
        whole.fit(np.ones([2, 3, 1]), np.ones([2, 1]), verbose=0)
        weights = whole.trainable_variables
    """)
    owners = {(row["owner"]["model"], row["owner"]["layer"]) for row in rows.values()}
    assert {(model, layer.split("/")[0]) for model, layer in owners} == {
        ("base", "rnn"),
        ("whole", "head"),
    }
    assert rows["head.bias"]["owner"]["kind"] == "Dense"


@pytest.mark.parametrize("last", ["1.0", "1 / 0"])
def test_a_plain_fit_keeps_its_rows_current_and_later_tensors_their_lines(picture, shell, last):
    shell.run(f"""
model = tf.keras.Sequential([tf.keras.layers.Dense(1, use_bias=False, kernel_initializer="ones")])
model.compile(tf.keras.optimizers.SGD(0.25), "mse")
class Last(tf.keras.callbacks.Callback):
    def on_train_batch_end(self, batch, logs):
        batch == 2 and {last}
try:
    model.fit(np.ones([3, 1]), np.zeros([3, 1]), batch_size=1, verbose=0, callbacks=[Last()])
finally:
    w = tf.Variable(2.0)
    early = w * w""")
    (row,) = (row for row in picture.look().rows.values() if "owner" in row)
    assert (row["value"]["norm"], row["gradient"]["norm"]) == (0.125, 0.5)
    rec = shell.tape("with tf.GradientTape() as tape:\n    y = 3 * early\ng = tape.gradient(y, w)")
    assert "`early = w * w`" in rec.findings[0].message
