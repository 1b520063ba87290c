"""Programs in the manner of the textbooks run on both engines, with only the import changed."""

from pathlib import Path

import numpy as np
import pytest

from support.shell import NUMPY_ENGINE, problems, programs_in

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


@pytest.mark.parametrize("title", PROGRAMS)
def test_it_is_a_program_of_tensorflows(shell, title):
    shell.switch_to("import tensorflow as tf" + NAMES)
    shell.run(PROGRAMS[title])
    assert np.isfinite(losses_of(shell)).all()
