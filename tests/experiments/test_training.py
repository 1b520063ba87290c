"""The experiments on a copy of a training step, against answers that are known in closed form."""

import math

import numpy as np
import pytest

from corpus.running import shell_for
from support.shell import told
from tapelab.backends.registry import analysing
from tapelab.experiments.step.counted_function import CountedFunction
from tapelab.experiments.step.free_outputs import free_outputs
from tapelab.experiments.step.line_search import line_search
from tapelab.experiments.step.reach import reach_of
from tapelab.experiments.training.optimizers import Optimizer
from tapelab.experiments.training.trials import train

DATA = """\
L = tf.keras.layers
draws = np.random.default_rng(0)
x = draws.normal(size=(96, 3)).astype("float32")
y = (x[:, :1] * 3 + 5).astype("float32")
label = np.resize([0, 0, 1, 2], 96)
"""


@pytest.fixture(params=["numpy", pytest.param("tensorflow", marks=pytest.mark.tensorflow)])
def shell(request):
    with shell_for(request.param, DATA) as shell:
        yield shell


def fitted(shell, layers, loss, targets="y", optimizer='"sgd"', fit="", arguments=""):
    return shell.tape(
        f"model = tf.keras.Sequential([tf.keras.Input((3,)), {layers}])\n"
        f"model.compile({optimizer}, {loss})\n"
        f"model.fit(x, {targets}, batch_size=96, shuffle=False, verbose=0, {fit})",
        arguments,
    )


def copy_of(rec):
    (copy,) = rec.results.report.copies
    return copy


def bounds_of(rec):
    with analysing(), np.errstate(all="ignore"):
        return free_outputs(copy_of(rec)).bounds([copy_of(rec).batch])


@pytest.mark.parametrize("scale", [1e-3, 1, 1e6])
def test_the_best_constant_of_a_squared_error_is_the_variance(shell, scale):
    bounds = bounds_of(fitted(shell, "L.Dense(1)", '"mse"', f"{scale} * y"))
    variance = float((scale * shell.names["y"]).var())
    assert bounds.constant == pytest.approx([variance], rel=0.02)
    assert bounds.floor == pytest.approx([0], abs=0.02 * variance)


def test_the_best_constant_of_a_cross_entropy_is_the_entropy_of_the_labels(shell):
    rec = fitted(shell, 'L.Dense(3, "softmax")', '"sparse_categorical_crossentropy"', "label")
    assert bounds_of(rec).constant == pytest.approx([1.5 * math.log(2)], rel=0.01)
    assert bounds_of(rec).floor == pytest.approx([0], abs=0.01)


def test_a_density_has_no_floor_and_no_finding(shell):
    loss = "lambda t, p: p[:, 1:] + (t - p[:, :1]) ** 2 * tf.exp(-2 * p[:, 1:]) / 2"
    rec = fitted(
        shell, "L.Dense(2)", loss, "y / 1000", "tf.keras.optimizers.Adam(0.1)", "epochs=80"
    )
    assert rec.results.report.copies[0].loop.losses[1] < 0
    assert rec.findings == []


@pytest.mark.parametrize(
    ("last", "low", "high"),
    [
        ('L.Dense(1, "sigmoid")', 0, 1),
        ('L.Dense(1, "relu")', 0, math.inf),
        ('L.Dense(1, "elu")', -1, math.inf),
        ('L.Dense(1, "tanh"), L.Lambda(lambda h: 20 * h + 5)', -15, 25),
        ("L.Dense(1), L.Lambda(lambda h: h / 1000)", -math.inf, math.inf),
    ],
)
def test_the_reach_of_the_last_activation_is_measured(shell, last, low, high):
    copy = copy_of(fitted(shell, last, '"mse"'))
    with analysing():
        reach = reach_of(copy, *copy.comparisons)
    assert (reach.low, reach.high) == pytest.approx((low, high), abs=1e-3)


def test_the_loss_along_an_update_is_the_parabola(shell):
    rec = shell.tape("""
        w = tf.Variable(1.0)
        with tf.GradientTape() as tape:
            loss = w * w
        w.assign_sub(5 * tape.gradient(loss, w))
    """)
    with analysing():
        search = line_search(copy_of(rec))
    assert search.before == 1 and search.best == 0.1
    for multiple in (1e-3, 0.1, 1, 1000):
        assert search.after[multiple] == pytest.approx((1 - 10 * multiple) ** 2, rel=1e-4, abs=1e-6)


@pytest.mark.parametrize(
    "optimizer",
    [
        "SGD(0.02, momentum=0.9)",
        "SGD(0.02, momentum=0.5, nesterov=True, clipnorm=1.0)",
        "Adam(0.02, beta_1=0.5, clipvalue=0.1)",
        "AdamW(0.02, weight_decay=0.3)",
        "RMSprop(0.02, momentum=0.5)",
        "Adagrad(0.1)",
    ],
)
def test_a_copy_is_trained_as_the_run_was(shell, optimizer):
    layers, optimizer = 'L.Dense(4, "tanh"), L.Dense(1)', f"tf.keras.optimizers.{optimizer}"
    copy = copy_of(fitted(shell, layers, '"mse"', optimizer=optimizer, fit="epochs=5"))
    info = copy.loop.own_updates[0].optimizer_call.optimizer
    with analysing():
        same = Optimizer(info.algorithm, info.settings, info.rate)
        weights = train(copy, copy.unchanged, same, copy.first_weights, [copy.batch] * 5)
    for ours, theirs in zip(weights, shell.names["model"].get_weights(), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-3)


def test_a_step_is_read_as_inputs_labels_outputs_and_terms(shell):
    rec = shell.tape("""
        left, right = tf.keras.Input((3,)), tf.keras.Input((3,))
        both = L.Dense(4, "relu", kernel_regularizer="l2")(L.Concatenate()([left, right]))
        both = L.Dropout(0.2)(both)
        model = tf.keras.Model([left, right], [L.Dense(1)(both), L.Dense(3, "softmax")(both)])
        model.compile("adam", ["mse", "sparse_categorical_crossentropy"], loss_weights=[0.5, 2])
        model.fit([x, x + 1], [y, label], batch_size=96, verbose=0)
    """)
    copy = copy_of(rec)
    parts = copy.parts
    assert [x.shape for x in parts.inputs] == [(96, 3), (96, 3)]
    assert [x.size for x in parts.labels] == [96, 96]
    assert sorted(x.shape for x in parts.outputs) == [(96, 1), (96, 3)]
    assert [x.shape for x in parts.draws] == [(96, 4)]
    assert sorted(len(term.outputs) for term in copy.terms) == [0, 1, 1]
    shares = [copy.share_of(x, x.array) for term in copy.terms for x in term.values]
    assert sum(shares) == pytest.approx(float(parts.loss.array), rel=1e-4)


DIVERGING = """
    calls = []

    @tf.custom_gradient
    def noted(h):
        calls.append("forward")
        return h * 1, lambda g: calls.append("backward") or g

    w, adam = tf.Variable(tf.zeros([3, 1])), tf.keras.optimizers.SGD(2.0)
    batches = iter(tf.data.Dataset.from_tensor_slices((x, y)).repeat().batch(48))
    for _ in range(10):
        xb, yb = next(batches)
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((noted(xb @ w) + tf.random.normal([48, 1]) - yb) ** 2)
        adam.apply_gradients([(tape.gradient(loss, w), w)])
"""
AFTERWARDS = """(
    calls, w.numpy(), int(adam.iterations), next(batches)[0].numpy(),
    float(tf.random.normal([])), np.random.rand(),
)"""


def test_experiments_change_nothing_and_call_none_of_the_users_python(shell):
    outcomes = []
    for arguments, kinds in (("", ["learning-rate-too-high"]), ("--experiments 0", [])):
        shell.run("tf.keras.utils.set_random_seed(1)")
        rec = shell.tape(DIVERGING, arguments)
        assert [finding.kind for finding in rec.findings] == kinds
        outcomes.append(shell.run(AFTERWARDS).result)
    np.testing.assert_equal(*outcomes)


def test_the_same_run_gets_the_same_words(shell):
    messages = []
    for _ in range(2):
        shell.run("tf.keras.utils.set_random_seed(1)")
        messages += [finding.message for finding in shell.tape(DIVERGING).findings]
    assert messages[0] == messages[1] and "a copy of the model gets" in messages[0]


def test_what_did_not_fit_is_said_with_the_way_to_ask_for_more(shell):
    rec = shell.tape(DIVERGING, "--experiments 0.002")
    assert rec.findings == []
    assert [one.reason for one in rec.unseen] == ["The experiments had used up their time."]
    assert "--experiments 30" in rec.unseen[0].advice


def test_a_sound_run_lists_what_was_checked_and_trains_no_copy(shell, monkeypatch):
    asked, gradients = [], CountedFunction.gradients

    def noted(function, *arguments):
        asked.append(function)
        return gradients(function, *arguments)

    monkeypatch.setattr(CountedFunction, "gradients", noted)
    rec = fitted(shell, "L.Dense(1)", '"mse"', "y", "tf.keras.optimizers.SGD(0.2)", "epochs=30")
    (checked,) = [line for line in str(rec).splitlines() if line.startswith("Checked:")]
    assert "the outputs can reach the targets" in checked and "beats a constant" in checked
    assert checked == f"Checked: {'; '.join(shell.view['checked'])}."
    assert copy_of(rec).unchanged not in asked  # its loss alone is wanted, for a picture
    rec = shell.tape(DIVERGING)
    assert copy_of(rec).unchanged in asked


def test_an_ignored_finding_is_not_taken_for_a_check_that_passed(shell):
    rec = fitted(shell, 'L.Dense(1, "sigmoid")', '"mse"', arguments="--ignore targets-out-of-reach")
    assert rec.findings == [] and "Checked" not in str(rec)


def test_a_nan_that_comes_of_the_rate_is_only_its_evidence(shell):
    rate = "tf.keras.optimizers.SGD(5.0)"
    rec = fitted(shell, 'L.Dense(8, "elu"), L.Dense(1)', '"mse"', "y", rate, "epochs=30")
    assert told(rec) == [("learning-rate-too-high", 3, "problem")]
    assert "is 5," in rec.findings[0].message and "build the model again" in rec.findings[0].fix


def test_inputs_that_make_a_usual_rate_diverge_are_blamed_before_the_rate(shell):
    shell.run("x = x * 200 + 500")
    rec = fitted(
        shell, "L.Dense(1)", '"mse"', "y - 5", "tf.keras.optimizers.SGD(0.05)", "epochs=30"
    )
    assert told(rec) == [("unscaled-inputs", 4, "problem")]


@pytest.mark.parametrize("seconds", ["soon", "-1", "1,5"])
def test_a_time_that_is_no_number_is_refused(shell, seconds):
    shell.run(f"%%tape --experiments={seconds}\nran = True")
    assert "ran" not in shell.names and "UsageError" in shell.complained


def test_a_short_last_batch_belongs_to_the_same_run(shell):
    rec = shell.tape("""
        model = tf.keras.Sequential([tf.keras.Input((3,)), L.Dense(1)])
        model.compile(tf.keras.optimizers.SGD(0.1), "mse")
        model.fit(x, y, batch_size=40, epochs=10, verbose=0)
    """)
    assert copy_of(rec).loop.history.steps == 30 and rec.unseen == []


@pytest.mark.tensorflow
def test_an_empty_batch_is_blamed_on_the_data():
    with shell_for("tensorflow", DATA) as shell:
        rec = shell.tape("""
            model = tf.keras.Sequential([tf.keras.Input((3,)), L.BatchNormalization(), L.Dense(1)])
            model.compile("adam", "mse")
            batches = ((x[i % 4 * 32 :][:32], y[i % 4 * 32 :][:32]) for i in range(12))
            model.fit(batches, steps_per_epoch=12, shuffle=False, verbose=0)
        """)
    assert told(rec) == [("empty-mean", 5, "problem")]


@pytest.mark.parametrize("rows", [64, 65])
def test_a_collapse_is_blamed_on_the_rate_even_with_nothing_to_learn(shell, rows):
    rec = shell.tape(f"""
        model = tf.keras.Sequential([tf.keras.Input((8,)), L.Dense(16, "relu"), L.Dense(1)])
        model.compile(tf.keras.optimizers.Adam(3.0), "mse")
        model.fit(draws.random(({rows}, 8)), draws.random(({rows}, 1)), epochs=20, verbose=0)
    """)
    assert told(rec) == [("learning-rate-too-high", 3, "problem")]


@pytest.mark.tensorflow
@pytest.mark.parametrize("optimizer", ["Lion(0.01)", "Adamax(0.02)", "Adadelta(1.0)"])
def test_a_copy_is_trained_with_optimizers_that_only_keras_has(optimizer):
    with shell_for("tensorflow", DATA) as shell:
        test_a_copy_is_trained_as_the_run_was(shell, optimizer)


@pytest.mark.tensorflow
def test_a_model_of_text_is_copied_from_its_tokens_on():
    with shell_for("tensorflow", DATA) as shell:
        rec = shell.tape("""
            words = lambda n: " ".join(draws.choice(["a", "b", "good" if n % 2 else "bad"], 8))
            texts = tf.constant([words(n) for n in range(640)])
            tokens = L.TextVectorization(vocabulary=["a", "b", "good", "bad"])
            pooled = [tokens, L.Embedding(6, 4), L.GlobalAveragePooling1D()]
            model = keras.Sequential([*pooled, L.Dense(1, "sigmoid")])
            model.compile(keras.optimizers.Adam(1e-6), "binary_crossentropy")
            model.fit(texts, np.arange(640) % 2, batch_size=64, epochs=6, verbose=0)
        """)
    assert told(rec) == [("learning-rate-too-low", 7, "problem")] and rec.unseen == []


def test_a_gradient_need_not_get_through_a_frozen_base(shell):
    rec = shell.tape("""
        deep = [L.Dense(4, "sigmoid") for _ in range(15)]
        base = tf.keras.Sequential([tf.keras.Input((3,)), *deep])
        base.trainable = False
        model = tf.keras.Sequential([base, L.Dense(1)])
        model.compile("adam", "mse")
        model.fit(x, y, verbose=0)
    """)
    assert rec.findings == []


@pytest.mark.parametrize(
    ("epochs", "words"), [(3, "fewer than 20 steps"), (25, "no better than a constant")]
)
def test_checks_that_passed_are_not_taken_for_learning(shell, epochs, words):
    rec = fitted(shell, "L.Dense(1)", '"mse"', optimizer='"adam"', fit=f"epochs={epochs}")
    assert rec.findings == [] and words in str(rec)
