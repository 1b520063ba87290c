"""The curves of a compiled `fit`, and the steps of it that are asked for."""

import math

import pytest

from support.shell import unpacked

FIT = """
keras.utils.set_random_seed(1)
x = np.random.normal(size=(44, 4)).astype("float32")
model = keras.Sequential([keras.Input((4,)), layers.Dense(4, "tanh"), layers.Dense(1)])
model.compile(keras.optimizers.{}, "mse", run_eagerly={})
model.fit(x, x[:, :1], batch_size=8, epochs=2, shuffle=False, verbose=0)
"""


def curves(shell, optimizer, is_eager=False, arguments=""):
    shell.tape(FIT.format(optimizer, is_eager), f"--experiments 0 {arguments}")
    return shell.view["loops"][0]


@pytest.mark.parametrize("optimizer", ["Adam()", "RMSprop()", "SGD()", "SGD(0.01, 0.9)"])
def test_the_gradients_norm_at_every_step_is_that_of_an_eager_run(shell, optimizer):
    compiled, eager = (curves(shell, optimizer, is_eager) for is_eager in (False, True))
    assert "normOf" not in compiled and len(unpacked(compiled["norm"])) == 12
    assert unpacked(compiled["norm"]) == pytest.approx(unpacked(eager["norm"]), rel=1e-3)


@pytest.mark.parametrize("optimizer", ["Adam(clipnorm=100.0)", "Adagrad()"])
def test_the_update_stands_in_where_the_optimizer_does_not_show_the_gradient(shell, optimizer):
    loop = curves(shell, optimizer)
    known = [step for step, norm in enumerate(loop["gradient"].split(), 1) if norm != "?"]
    assert loop["normOf"] == "update" and known == [step for step, _ in loop["examined"]]


def test_steps_that_are_asked_for_are_examined(shell):
    loop = curves(shell, "Adam()", arguments="--examine 3 2:2")
    # The last batch is short, so the one before it is examined too.
    assert [step for step, _ in loop["examined"]] == [1, 3, 8, 11, 12]
    (run,) = shell.names["rec"].runs
    assert (run.batch(7)[0] == shell.names["x"][8:16]).all() and not shell.names["rec"].unseen


def test_the_curve_has_the_real_loss_where_a_fused_kernel_hides_a_nan(shell):
    cell = FIT.format("SGD()", False).replace('"tanh"', '"relu"')
    cell = cell.replace("model.fit(x, x[:, :1]", "x[20, 3] = np.nan\nlog = model.fit(x, x[:, :1]")
    shell.tape(cell, "--experiments 0")
    losses, logged = unpacked(shell.view["loops"][0]["loss"]), shell.names["log"].history["loss"]
    assert math.isfinite(losses[2]) == math.isfinite(logged[0])
    assert shell.names["rec"].findings[0].kind == "bad-batch"
