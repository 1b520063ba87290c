"""Whatever the program, the inspector shows the engine's numbers and equations that hold."""

import pytest

from support.truth import check_random_program, holds


@pytest.mark.parametrize("seed", range(30))
def test_a_random_program_is_shown_truly(shell, seed):
    assert check_random_program(shell, seed) >= 5


def test_the_check_sees_a_wrong_third_digit():
    assert holds("[0.5, 2] · 1.234 + 1", "[1.617, 3.468]")
    assert not holds("[0.5, 2] · 1.234 + 1", "[1.617, 3.488]")
