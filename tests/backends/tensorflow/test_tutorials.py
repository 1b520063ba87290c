"""Sound programs train just as they do plainly, and raise no false alarm."""

from pathlib import Path

import numpy as np
import pytest

from support.shell import TENSORFLOW, problems, programs_in

PROGRAMS = programs_in(Path(__file__).with_name("tutorials.txt"))
NEXT_DRAWS = "import random\nfloat(tf.random.uniform([])), np.random.rand(), random.random()"


def outcome(shell):
    shell.result.raise_error()
    printed, weights = shell.printed, [variable.numpy() for variable in shell.names["trained"]]
    return printed, weights, shell.run(NEXT_DRAWS).result


@pytest.mark.parametrize("title", PROGRAMS)
def test_it_trains_the_same_and_has_no_problem(shell, title):
    shell.run(PROGRAMS[title])
    plainly = outcome(shell)
    shell.switch_to(TENSORFLOW)
    rec = shell.tape(PROGRAMS[title])
    steps = shell.scene["content"]["steps"]
    np.testing.assert_equal(outcome(shell), plainly)
    assert problems(rec) == []
    assert any(step["kind"] == "backward" for step in steps), str(rec)
