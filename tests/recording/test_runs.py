"""`rec.runs`: the figures of every step, on both engines, live and saved."""

import json

import numpy as np
import pytest

import tapelab
from support.shell import NUMPY_ENGINE, TENSORFLOW, Shell, problems, told
from tapelab.trace.facts import OptimizerCall

ENGINES = [
    pytest.param(f"{NUMPY_ENGINE}\nkeras = tf.keras\nkeras.utils.set_random_seed(0)", id="numpy"),
    pytest.param(TENSORFLOW, id="TensorFlow", marks=pytest.mark.tensorflow),
]
DATA = """
x = np.random.default_rng(0).normal(size=(80, 3)).astype("float32")
y = x.sum(1, keepdims=True)
model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
"""


@pytest.fixture(scope="module", params=ENGINES)
def engine(request):
    shell = Shell(request.param)
    yield shell
    shell.close()


@pytest.fixture
def shell(engine):
    engine.run(DATA).raise_error()
    return engine


def last_optimizer(rec):
    report = rec.results.report
    info = report.trace.all(OptimizerCall)[-1].optimizer
    lines = [report.site(stack) for stack in (info.made_at, info.rate_set_at)]
    return info, [site and site.line for site in lines]


def test_every_step_of_a_fit_has_its_own_figures(shell):
    (w, b), x, y = shell.names["model"].get_weights(), shell.names["x"], shell.names["y"]
    rec = shell.tape("""
        model.compile(keras.optimizers.SGD(keras.optimizers.schedules.ExponentialDecay(0.1, 10, 0.5)), "mse")
        history = model.fit(x, y, batch_size=16, epochs=3, validation_split=0.2, shuffle=False, verbose=0)
    """)  # noqa: E501
    (run,) = rec.runs
    assert (run.line, run.length, len(run.steps)) == (3, 12, 12)
    for i, step in enumerate(run.steps):
        rows, rate = slice(i % 4 * 16, i % 4 * 16 + 16), 0.1 * 0.5 ** (i / 10)
        error = x[rows] @ w + b - y[rows]
        slopes = x[rows].T @ error / 8, error.sum(0) / 8
        size = np.hypot(*map(np.linalg.norm, slopes))
        assert (step.step, step.epoch, step.batch) == (i, i // 4, i % 4)
        wanted = (error**2).mean(), rate, rate * size
        assert (step.loss, step.rate, step.update_norm) == pytest.approx(wanted, rel=1e-3)
        assert step.gradient_norm == pytest.approx(size, rel=1e-3) or i not in run.kept
        w, b = w - rate * slopes[0], b - rate * slopes[1]
    assert [logs["val_loss"] for logs in run.epochs] == shell.names["history"].history["val_loss"]
    assert all(map(np.array_equal, run.batch(11), (x[48:64], y[48:64])))
    assert run.layers[0].shapes == [(3, 1), (1,)]
    assert run.layers[0].gradient_norms[-1] == pytest.approx(size, rel=1e-3)
    (validation,) = rec.results.report.trace.runs[0].validation
    assert np.array_equal(validation[0], x[64:])


def test_an_optimizer_is_described_as_it_is_at_the_step(shell):
    rec = shell.tape("""
        def halved(epoch):
            return 0.01 / 2**epoch
        model.compile("adam", "mse")
        model.optimizer.clipnorm = 2.0
        model.fit(x, y, epochs=3, callbacks=[keras.callbacks.LearningRateScheduler(halved)], verbose=0)
    """)  # noqa: E501
    info, lines = last_optimizer(rec)
    assert (info.algorithm, info.rate, lines) == ("Adam", 0.0025, [4, 3])
    assert info.settings == {"beta_1": 0.9, "beta_2": 0.999, "epsilon": 1e-7, "clipnorm": 2}


@pytest.mark.parametrize(
    ("made", "change", "kinds"),
    [
        (0.0, "", ["never-updated"]),
        (-0.1, "sgd.learning_rate = 0.1", []),
        (0.0, "sgd.learning_rate.assign(0.1)", []),
    ],
)
def test_a_rate_that_was_changed_counts_as_it_is_now(shell, made, change, kinds):
    shell.run(f"sgd, w = keras.optimizers.SGD({made}), tf.Variable(1.0)")
    rec = shell.tape(f"""
        {change or "pass"}
        for _ in range(5):
            with tf.GradientTape() as tape:
                loss = (w - 3) ** 2
            sgd.apply_gradients([(tape.gradient(loss, w), w)])
    """)
    assert [finding.kind for finding in problems(rec)] == kinds
    assert last_optimizer(rec)[1][1] == (2 if change else None)


@pytest.mark.parametrize("decorator", ["", "@tf.function"])
def test_a_loop_has_the_terms_of_its_loss(shell, decorator):
    rec = shell.tape(f"""
        w = tf.Variable(4.0)
        {decorator}
        def step():
            with tf.GradientTape() as tape:
                error, penalty = (w - 1) ** 2, w * w
                loss = error + penalty
            w.assign_sub(0.1 * tape.gradient(loss, w))
            return dict(loss=loss, error=error, penalty=penalty)
        seen = [step() for _ in range(12)]
    """)
    for step, seen in zip(rec.runs[0].steps, shell.names["seen"], strict=True):
        wanted = [float(seen[name]) for name in ("loss", "error", "penalty")]
        assert [step.loss, *step.terms.values()] == pytest.approx(wanted)


def test_each_model_that_a_line_trains_is_a_run_of_its_own(shell):
    rec = shell.tape("""
        for rate in (0.1, 0.01):
            model = keras.Sequential([keras.layers.Dense(1)])
            model.compile(keras.optimizers.SGD(rate), "mse")
            for _ in range(2):
                model.fit(x, y, batch_size=16, verbose=0)
    """)
    found = [(r.length, r.kept[-1], r.optimizer.rate, r.steps[-1].epoch) for r in rec.runs]
    assert found == [(10, 9, 0.1, 1), (10, 9, 0.01, 1)]


@pytest.mark.parametrize(
    ("spoilt", "role"), [("x[50] = 1e3", "inputs"), ("y[50] = np.nan", "labels")]
)
def test_a_bad_batch_is_kept_named_and_saved_without_its_data(shell, tmp_path, spoilt, role):
    rec = shell.tape(f"""
        {spoilt}
        model.compile(keras.optimizers.SGD(0.1), "mse")
        model.fit(x, y, batch_size=4, shuffle=False, verbose=0)
    """)
    (run,) = rec.runs
    assert told(rec)[0] == ("bad-batch", 4, "problem") and {11, 12} <= {*run.kept}
    assert "Epoch 1, batch 13" in rec.findings[0].message and role in rec.findings[0].message
    assert np.array_equal(run.batch(12)[0], shell.names["x"][48:52])
    with pytest.raises(LookupError, match="not kept"):
        run.batch(7)
    rec.save(tmp_path / "run.json")
    (loaded,) = tapelab.load(tmp_path / "run.json").runs
    assert repr(loaded) == repr(run)
    assert "_batches" not in json.loads((tmp_path / "run.json").read_text())["runs"][0]
    with pytest.raises(LookupError, match="no batches"):
        loaded.batch(12)


@pytest.mark.parametrize(
    ("units", "loss", "labels", "line", "words"),
    [
        (3, "sparse_categorical_crossentropy", "np.arange(80) // 20", 4, "at least 4"),
        (3, "categorical_crossentropy", "np.eye(5)[np.arange(80) % 5]", 4, "(20, 5)"),
        (3, "categorical_crossentropy", "np.arange(80) % 3", 6, "`sparse_categorical"),
        (3, "sparse_categorical_crossentropy", "np.eye(3)[np.arange(80) % 3]", 6, "one-hot"),
        (2, "binary_crossentropy", "np.arange(80) % 2", 4, "1 unit"),
    ],
)
def test_a_fit_that_raises_for_its_labels_is_explained(shell, units, loss, labels, line, words):
    rec = shell.tape(f"""
        model = keras.Sequential([
            keras.layers.Dense(4, "tanh"),
            keras.layers.Dense({units}, "softmax"),
        ])
        model.compile("adam", "{loss}")
        model.fit(x, {labels}, batch_size=20, shuffle=False, verbose=0)
    """)
    assert not shell.result.success and rec.unseen == [] and "Nothing is watched" not in str(rec)
    assert told(rec)[0] == ("labels-do-not-fit", line, "problem")
    assert words in rec.findings[0].message + rec.findings[0].fix


def test_a_fit_without_a_step_says_so(shell):
    rec = shell.tape("""
        model.compile("adam", "mse", metrics=["mae"])
        model.fit(x, y, initial_epoch=3, epochs=3, verbose=0)
        model.fit(tf.data.Dataset.from_tensor_slices((x, y)).batch(99, True), shuffle=False, verbose=0)
    """)  # noqa: E501
    assert told(rec) == [("no-training-step", 4, "problem"), ("no-training-step", 3, "note")]
    assert "Nothing is watched" not in str(rec)
