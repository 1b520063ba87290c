"""Programs in the manner of the textbooks give the same numbers on both engines."""

from pathlib import Path

import numpy as np
import pytest

from support.both_engines import assert_alike, real
from support.same_draws import fix_draws
from support.shell import NUMPY_ENGINE, problems, programs_in
from tapelab import tf as ours

PROGRAMS = programs_in(Path(__file__).with_name("books.txt"))
NAMES = """
keras, layers = tf.keras, tf.keras.layers
keras.backend.clear_session()
keras.utils.set_random_seed(0)"""


def losses_of(shell):
    shell.result.raise_error()
    return [float(loss) for loss in shell.names["losses"]]


@pytest.mark.parametrize("title", PROGRAMS)
def test_it_learns_on_the_numpy_engine_with_no_false_alarm(shell, title):
    shell.switch_to(NUMPY_ENGINE + NAMES)
    shell.run(PROGRAMS[title])
    plainly = losses_of(shell)
    shell.switch_to(NUMPY_ENGINE + NAMES)
    rec = shell.tape(PROGRAMS[title])
    assert losses_of(shell) == plainly
    assert np.mean(plainly[-2:]) < np.mean(plainly[:2])
    assert problems(rec) == []
    assert any(step["kind"] == "backward" for step in shell.scene["content"]["steps"]), str(rec)


def outcome(shell, title, tf, imports):
    """The losses, and the final weights of each model, by the name that the program gave it."""
    shell.switch_to(imports + NAMES)
    with pytest.MonkeyPatch.context() as monkeypatch:
        fix_draws(tf, monkeypatch)
        shell.run(PROGRAMS[title])
    losses = losses_of(shell)
    weights = {"params": [v.numpy() for v in shell.names.get("params", [])]}
    for name, value in shell.names.items():
        if isinstance(value, tf.keras.Model):
            # Softmax cancels attention's key bias, so Adam moves it by rounding errors alone.
            weights[name] = [w.numpy() for w in value.weights if not w.path.endswith("key/bias")]
    return losses, weights


@pytest.mark.parametrize("title", PROGRAMS)
def test_tensorflow_gives_the_same_losses_and_weights(shell, title):
    losses, weights = outcome(shell, title, ours, NUMPY_ENGINE)
    wanted_losses, wanted = outcome(shell, title, real(), "import tensorflow as tf")
    assert np.isfinite(losses).all() and any(weights.values())
    np.testing.assert_allclose(losses, wanted_losses, rtol=1e-4)
    assert_alike(weights, wanted)
