"""On TensorFlow too, looking changes nothing."""

import gc
import subprocess
import sys
import weakref

import pytest

from support.bare_cells import EXITING, RECOMPUTED
from support.capped import DECAY, ROWS, under_a_cap
from support.plain_data import engine_objects_in
from support.shell import TENSORFLOW, plain, told

SQUARE = "x = tf.Variable(3.0)\ny = x * x"
FIT = """
model = keras.Sequential([keras.Input((2,)), layers.Dense(3, "tanh"), layers.Dense(1)])
model.compile("sgd", "mse")
history = model.fit(np.ones((8, 2)), np.ones(8), batch_size=2, verbose=0)"""


def python(source):
    done = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def patched_names():
    """Whatever of ours is in place in TensorFlow or Keras."""
    libraries = [
        m
        for name, m in list(sys.modules.items())
        if name.startswith(("tensorflow.python", "keras.src"))
    ]
    members = [member for module in libraries for member in list(vars(module).values())]
    members += [
        inner
        for kind in members
        if type(kind) is not type(sys) and isinstance(kind, type)
        for inner in vars(kind).values()
    ]
    members += [
        part
        for member in members
        if type(member) is property
        for part in (member.fget, member.fset)
    ]
    codes = [member.__code__ for member in members if type(member) is type(python)]
    ours = [
        code.co_name
        for code in codes
        if "tapelab" in code.co_filename.rpartition("site-packages")[2]
    ]
    callbacks = sys.modules["tensorflow.python.eager.context"].context().op_callbacks
    return ours + list(callbacks)


@pytest.mark.parametrize("ending", ["", "1 / 0", "raise KeyboardInterrupt"])
def test_every_hook_is_removed_however_the_cell_ends(shell, ending):
    shell.names["patched_names"] = patched_names
    shell.tape(f"{FIT}\nduring = patched_names()\n{ending}")
    assert len(shell.names["during"]) > 20 and patched_names() == []


def test_the_experiments_add_nothing_to_tensorflows_log(monkeypatch):
    monkeypatch.setenv("TF_CPP_MIN_LOG_LEVEL", "0")
    source = """
import sys, keras, numpy as np, tapelab
def fit():
    model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1, "sigmoid")])
    model.compile("sgd", "mse")
    x = np.random.normal(size=(64, 2))
    model.fit(x, 100 + 20 * x[:, 0], epochs=4, verbose=0)
fit()
print("recorded from here", file=sys.stderr, flush=True)
with tapelab.record() as rec:
    fit()
print(rec.findings[0].kind)"""
    done = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True)
    assert done.stdout == "targets-out-of-reach\n"
    assert done.stderr.endswith("recorded from here\n")


def test_tapelab_does_not_import_tensorflow_and_sees_it_imported_in_the_block():
    printed = python("""
import sys, tapelab
with tapelab.record():
    tapelab.tf.Variable(1.0) * 2
print("tensorflow" in sys.modules)
with tapelab.record() as rec:
    import keras
    import tensorflow as tf
    x = tf.Variable(3.0)
    y = x * x
print(repr(rec.gradients["x"].numpy().item()))""")
    assert printed.split() == ["False", "6.0"]


def test_without_a_private_name_the_code_runs_plainly_and_one_line_says_so():
    printed = python("""
import tapelab, tensorflow as tf
from tensorflow.python.framework import op_callbacks
del op_callbacks.add_op_callback
with tapelab.record() as rec:
    print(float(tf.Variable(3.0) * 2))
print(rec)""")
    assert (
        printed.startswith("6.0\nNot seen: tapelab cannot watch TensorFlow")
        and "add_op_callback" in printed
    )


def test_numpy_treats_a_tensor_as_it_did(shell):
    body = """t = tf.constant([1.0, 2.0])
results = [np.ones(2) * t, np.log(t), np.sum(t), np.asarray(t), np.array(t)]
results += [np.stack([t, t]), np.dot(t, t)]
seen = [(type(r), str(r), getattr(r, "flags", None) and r.flags.writeable) for r in results]
seen.append(bytes(memoryview(t)))"""
    shell.run(body).raise_error()
    plainly = shell.names["seen"]
    shell.tape(body)
    assert shell.result.success and shell.names["seen"] == plainly


def test_an_error_reads_the_same(shell):
    body = "with tf.GradientTape() as t:\n    y = tf.ones(2) + tf.ones(3)"
    plainly = str(shell.run(body).error_in_exec)
    shell.tape(body)
    assert str(shell.result.error_in_exec) == plainly and "tapelab" not in shell.printed


def test_the_inspector_hides_and_undoes_what_a_users_rule_does(shell):
    rec = shell.tape("""
        tf.random.set_seed(0)
        calls = tf.Variable(0.0, trainable=False)
        @tf.custom_gradient
        def f(x):
            def rule(upstream):
                print("noisy")
                calls.assign_add(tf.random.uniform([]))
                return 7 * upstream
            return x * x, rule
        x = tf.Variable(3.0)
        y = f(x)""")
    assert plain(rec.gradients) == {"x": 7.0}
    assert shell.printed == "" and shell.names["calls"].numpy() == 0
    draw = "float(tf.random.uniform([]))"
    assert shell.run(draw).result == shell.run(f"tf.random.set_seed(0)\n{draw}").result


def test_a_users_rule_that_ran_is_not_called_again(shell):
    body = """
        seen = []
        @tf.custom_gradient
        def f(x):
            return x * x, lambda upstream: seen.append(1) or 2 * x * upstream
        x = tf.Variable([3.0, 4.0])
        with tf.GradientTape() as tape:
            y = f(x)
        g = tape.gradient(y, x)"""
    rec = shell.tape(body, "--check --view persistence")
    assert shell.names["seen"] == [1] and str(rec).count("[6, 8]") == 4


def test_a_bare_cell_runs_none_of_the_users_code_twice(shell):
    assert plain(shell.tape(RECOMPUTED).gradients) == {"w": 9.0, "x": 12.0}
    assert shell.names["runs"] == [1]
    assert told(shell.tape(EXITING))[0][0] == "custom-gradient-wrong" and shell.result.success


def test_a_recording_holds_nothing_of_tensorflows(shell):
    rec = shell.tape(f"{FIT}\n{SQUARE}\nwith tf.GradientTape() as t:\n    z = x * y")
    assert engine_objects_in(rec.results.report.trace) == set()
    references = [weakref.ref(shell.names[name]) for name in ("x", "t")]
    shell.run("del x, t")
    gc.collect()
    assert [reference() for reference in references] == [None, None]


@pytest.mark.parametrize(
    ("body", "name", "total"),
    [(ROWS, "E", 100_000), (DECAY, "v", 1e6 * 0.999**1200)],
    ids=["rows", "decay"],
)
@pytest.mark.parametrize("cached", [7, 5000], ids=["usual heap", "holes never merge"])
def test_a_greedy_cell_gets_its_gradient_within_the_budget(body, name, total, cached):
    # The small blocks that glibc caches keep the holes beside them apart. Its default is 7.
    tunables = f"glibc.malloc.tcache_count={cached}"
    text, sums = under_a_cap(TENSORFLOW, body, 1000, GLIBC_TUNABLES=tunables)
    assert sums == {name: pytest.approx(total, rel=1e-3)} and "Problem" not in text


def test_a_regularised_weight_is_initialised_no_more_often_for_being_watched(shell):
    """Keras builds such a model on symbols first, when the weight has no value yet."""
    cell = """\
calls = []
class Counted(keras.initializers.GlorotUniform):
    def __call__(self, *args, **kwargs):
        calls.append(1)
        return super().__call__(*args, **kwargs)
class Net(keras.Model):
    def __init__(self):
        super().__init__()
        self.last = layers.Dense(2, kernel_initializer=Counted(), kernel_regularizer="l2")
    def call(self, x):
        return self.last(x)
y = Net()(tf.ones((2, 3)))"""
    counts = []
    for run in (shell.run, shell.tape, lambda code: shell.run(f"%unload_ext tapelab\n{code}")):
        run(cell)
        counts.append(len(shell.names["calls"]))
        assert counts[-1] < 10  # now, since under %%tape the same fault never returns
    assert len(set(counts)) == 1
