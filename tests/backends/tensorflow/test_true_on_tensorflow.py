"""What the numpy engine's inspector is held to, on real TensorFlow."""

import pytest

from render.test_gradient_flow import *  # noqa: F403
from render.test_true_as_read import *  # noqa: F403
from rules.test_fixes_as_typed import *  # noqa: F403
from support.truth import check_random_program


@pytest.mark.parametrize("seed", range(100, 112))
def test_a_random_program_is_shown_truly(shell, seed):
    assert check_random_program(shell, seed) >= 5
