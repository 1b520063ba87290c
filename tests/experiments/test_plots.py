"""The plots of the experiments, against answers that are known in closed form."""

import numpy as np
import pytest

from corpus.running import shell_for
from support.shell import told, unpacked

DATA = """\
L = tf.keras.layers
tf.keras.utils.set_random_seed(0)
x = np.random.default_rng(0).normal(size=(96, 3)).astype("float32")
y = (x[:, :1] * 3 + 5).astype("float32")
"""
BY_HAND = """
w = tf.Variable(1.0)
for _ in range(3):
    with tf.GradientTape() as tape:
        loss = w * w
    w.assign_sub({rate} * tape.gradient(loss, w))
"""


@pytest.fixture(params=["numpy", pytest.param("tensorflow", marks=pytest.mark.tensorflow)])
def shell(request):
    with shell_for(request.param, DATA) as shell:
        yield shell


def fit(shell, layer, optimizer="'sgd'", more="", arguments=""):
    return shell.tape(
        f"model = tf.keras.Sequential([tf.keras.Input((3,)), {layer}])\n"
        f"model.compile({optimizer}, 'mse')\n"
        f"model.fit(x, y, batch_size=96, shuffle=False, verbose=0, {more})",
        arguments,
    )


def plot(shell, words):
    (found,) = [one for one in shell.view["experiments"] if words in one["title"]]
    return found


@pytest.mark.parametrize(("rate", "times"), [(0.005, "100 times longer"), (5, "10 times shorter")])
def test_the_loss_along_the_update_of_a_parabola(shell, rate, times):
    shell.tape(BY_HAND.format(rate=rate))
    found = plot(shell, "along the first update")
    line = found["line"]
    rates, losses = np.array(unpacked(line["xs"])), unpacked(line["losses"])
    assert (line["axis"], line["before"]) == ("learning rate", 1)
    assert rates[line["taken"]] == pytest.approx(rate)
    assert losses == pytest.approx((1 - 2 * rates) ** 2, rel=2e-3, abs=2e-3)
    assert rates[line["lowest"]] == pytest.approx(0.5)
    assert f"A step {times}, with a rate of 0.5, gets" in found["caption"]


@pytest.mark.parametrize(
    ("loss", "ending"),
    [("3 * w", "still falling at the longest step that was tried."), ("w * w + 1e5", "than 0.1%.")],
)
def test_no_lowest_point_is_marked_where_there_is_no_dip(shell, loss, ending):
    shell.tape(BY_HAND.format(rate=0.1).replace("w * w", loss))
    found = plot(shell, "along the first update")
    assert found["line"]["lowest"] is None and found["caption"].endswith(ending)


def test_targets_are_counted_beside_the_reach_of_a_sigmoid(shell):
    fit(shell, "L.Dense(1, 'sigmoid')")
    first, y = shell.view["experiments"][0], shell.names["y"]
    counts, edges = first["histogram"], unpacked(first["histogram"]["edges"])
    assert counts["band"][1:] == [0, 1]
    shares = unpacked(counts["shares"][0][1])
    assert shares == pytest.approx(np.histogram(y, edges)[0] / y.size, abs=1.5 / y.size)
    assert sum(shares) == pytest.approx(1, abs=1e-3)
    assert f"{np.mean((y < 0) | (y > 1)):.0%} of them are out of reach" in first["caption"]


def test_an_output_without_limits_has_no_such_plot(shell):
    fit(shell, "L.Dense(1)")
    assert not [one for one in shell.view["experiments"] if "reach" in one["title"]]


def test_the_bars_hold_the_figures_of_the_finding(shell):
    rec = fit(shell, "L.Dense(1)", "tf.keras.optimizers.SGD(1e-6)", "epochs=60")
    assert [kind for kind, *_ in told(rec)] == ["learning-rate-too-low"]
    bars = {label: rest for label, *rest in plot(shell, "against a constant")["bars"]}
    message = rec.findings[0].message
    assert f"the loss is {bars['your model'][0]} on" in message
    assert f"a constant prediction gets {bars['the best constant'][0]}." in message
    figure, length, _ = min((bars[k] for k in bars if "a copy" in k), key=lambda bar: bar[1])
    assert f"a copy of the model gets {figure}." in message
    assert length < bars["the best constant"][1] == 1 < bars["your model"][1]
    assert float(bars["the best constant"][0]) == pytest.approx(shell.names["y"].var(), rel=0.4)


def test_validation_inputs_of_another_scale_come_first(shell):
    fit(shell, "L.Dense(1)", more="epochs=2, validation_data=(x * 100, y)")
    first = shell.view["experiments"][0]
    assert first["title"] == "Training and validation inputs"
    training, validation = (unpacked(shares) for _, shares in first["histogram"]["shares"])
    assert np.count_nonzero(training) <= 2 < 15 < np.count_nonzero(validation)


def test_without_experiments_there_are_no_plots(shell):
    fit(shell, "L.Dense(1, 'sigmoid')", arguments="--experiments 0")
    assert "experiments" not in shell.view
