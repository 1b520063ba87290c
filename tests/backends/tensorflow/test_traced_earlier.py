"""A step that was traced before anything watched is seen, and tracing it again leaves no mark."""

import subprocess
import sys

import numpy as np
import pytest

from support.shell import TENSORFLOW, plain

DATA = "x, y = np.random.rand(10, 4).astype('f'), np.random.rand(10, 1).astype('f')\n"
FIT = "history = model.fit(x, y, batch_size=4, verbose=0)"
CUT = "layers.Dense(4), layers.Lambda(tf.stop_gradient), layers.Dense(1)"
STEP = """
w = tf.Variable(2.0)
{before}
@tf.function
def step(x):
    {effect}
    with tf.GradientTape() as tape:
        loss = {loss}
    slope = tape.gradient(loss, w)
    if slope is not None:
        w.assign_sub(0.25 * slope)
    return loss
{after}
step(tf.constant(1.0))
"""
CALL = "loss = step(tf.constant(1.0))"


def step(loss="w * w * x", before="", effect="pass", after=""):
    return STEP.format(loss=loss, before=before, effect=effect, after=after)


def model(layers, options=""):
    return f"{DATA}model = keras.Sequential([{layers}])\nmodel.compile('adam', 'mse', {options})\n"


def unwatched(shell, code):
    shell.run("%unload_ext tapelab")
    shell.run(code).raise_error()
    shell.run("%load_ext tapelab")


@pytest.mark.parametrize("train", [FIT, "model.train_on_batch(x, y)"])
@pytest.mark.parametrize("options", ["", "jit_compile=True"])
def test_a_trained_model_has_its_findings(shell, train, options):
    unwatched(shell, model(CUT, options) + train)
    rec = shell.tape(train)
    assert [f.kind for f in rec.findings] == ["stop-gradient"] and rec.unseen == []
    assert [g is None for g in rec.gradients.values()] == [True, True, False, False]


@pytest.mark.parametrize(
    "layers",
    [
        "layers.Dense(4), layers.BatchNormalization(), layers.Dropout(0.3), layers.Dense(1)",
        "layers.Embedding(2, 3), layers.LSTM(3), layers.Dense(1)",
    ],
    ids=["dropout", "a loop and a sparse gradient"],
)
def test_it_goes_on_training_as_it_would_have(shell, layers):
    def outcome(run):
        shell.switch_to(TENSORFLOW)
        unwatched(shell, model(layers) + FIT)
        run(FIT)
        after = "np.random.rand(), float(tf.random.uniform([])), layers.Dense(1).name"
        return shell.printed, shell.names["model"].get_weights(), shell.run(after).result

    np.testing.assert_equal(outcome(shell.run), outcome(shell.tape))
    rec = shell.names["rec"]
    assert rec.unseen == [] and len(rec.gradients) == 6


def test_a_model_trained_before_tapelab_was_imported(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(f"""{TENSORFLOW}
import numpy as np
{model(CUT)}{FIT}
import tapelab
with tapelab.record() as rec:
    {FIT}
print([f.kind for f in rec.findings], rec.unseen)""")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert done.stdout == "['stop-gradient'] []\n", done.stderr


def test_a_function_and_the_one_that_it_calls_have_their_lines(shell):
    inner = "@tf.function\ndef inner(x):\n    return tf.round(w) + w * w * x"
    unwatched(shell, step("inner(x)", before=inner))
    rec = shell.tape(CALL)
    assert plain(rec.gradients) == {"w": 2.0} and rec.unseen == []
    assert "tf.round(w)" in rec.findings[0].message


def test_a_gradient_that_left_no_op_in_the_graph(shell):
    unwatched(shell, step("tf.round(w) * x"))
    assert [f.kind for f in shell.tape(CALL).findings] == ["op-without-gradient"]


@pytest.mark.parametrize(
    ("before", "effect", "state"),
    [
        ("", "print('tracing')", "step.experimental_get_tracing_count()"),
        ("count = 0", "global count; count += 1", "count"),
        ("log = {'traces': []}", "log['traces'].append(1)", "str(log)"),
        ("class Box:\n    n = 0\nbox = Box()", "box.n += 1; Box.n += 5", "box.n, Box.n"),
        ("counts = np.zeros(1)", "counts[0] += 1", "counts[0]"),
        ("rng = np.random.default_rng(0)", "rng.random()", "str(rng.bit_generator.state)"),
        ("n = tf.Variable(0)", "with tf.init_scope(): n.assign_add(1)", "int(n)"),
        (
            "def counter():\n    n = 0\n    def add():\n        nonlocal n\n        n += 1\n"
            "    return add, lambda: n\nadd, read = counter()",
            "add()",
            "read()",
        ),
    ],
    ids=["print", "global", "list", "attribute", "array", "rng", "variable", "nonlocal"],
)
def test_pythons_side_effects_do_not_repeat(shell, before, effect, state):
    unwatched(shell, step(before=before, effect=effect))
    was = shell.run(state).result
    rec = shell.tape(CALL)
    assert shell.printed == "" and plain(rec.gradients) == {"w": 2.0} and rec.unseen == []
    assert shell.run(state).result == was


def test_an_effect_that_cannot_be_undone_is_not_risked(shell):
    unwatched(shell, step(before="numbers = iter(range(9))", effect="next(numbers)"))
    (unseen,) = shell.tape(CALL).unseen
    assert "move an iterator on" in unseen.reason and next(shell.names["numbers"]) == 1


def test_what_is_shown_is_the_old_graph_not_what_its_python_would_give_now(shell):
    unwatched(shell, step("w * scale", before="scale = 3.0\nother = False"))
    rec = shell.tape(f"scale = 100.0\n{CALL}")
    assert plain(rec.gradients) == {"w": 3.0} and rec.unseen == []


def test_python_that_now_gives_another_graph_is_named(shell):
    unwatched(shell, step("w * w if squared else w + x", before="squared = True"))
    rec = shell.tape(f"squared = False\n{CALL}")
    assert "no longer gives the same graph" in rec.unseen[0].reason and rec.gradients == {}
    assert float(shell.names["w"]) == 0.5


def test_a_file_is_not_written_twice(shell, tmp_path):
    log = tmp_path / "log"
    unwatched(shell, step(effect=f"with open({str(log)!r}, 'a') as file: file.write('traced')"))
    assert "write a file" in shell.tape(CALL).unseen[0].reason and log.read_text() == "traced"


def test_a_subclassed_model_with_its_own_step_and_validation(shell):
    fit = "history = model.fit(x, y, batch_size=4, epochs=2, validation_data=(x, y), verbose=0)"
    code = """
dense = iter([])  # an attribute has this name too, but the model never uses the global
class Net(keras.Model):
    def __init__(self):
        super().__init__()
        self.dense, self.traces = layers.Dense(1), []
    def call(self, x):
        self.traces.append(1)
        return self.dense(x)
    def train_step(self, data):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.round(self(data[0])))
            loss += tf.reduce_sum(self.dense.kernel ** 2)
        self.optimizer.apply(tape.gradient(loss, self.trainable_weights), self.trainable_weights)
        return {"loss": loss}
model = Net()
model.compile("sgd", "mse")
"""
    unwatched(shell, DATA + code + fit)
    traces = len(shell.names["model"].traces)
    rec = shell.tape(fit)
    assert rec.findings[0].kind == "op-without-gradient" and rec.unseen == []
    assert len(shell.names["model"].traces) == traces


def test_a_concrete_function_is_named_as_out_of_reach(shell):
    unwatched(shell, step(after="step = step.get_concrete_function(tf.constant(1.0))"))
    assert "cannot be traced again" in shell.tape(CALL).unseen[0].reason
