"""The numpy engine's programs that train badly, and those that need real Keras."""

from pathlib import Path

import pytest

from rules.test_training_bugs import PROGRAMS as ON_BOTH
from support.shell import programs_in
from support.training import check_program

PROGRAMS = ON_BOTH | programs_in(Path(__file__).with_name("training_bugs.txt"))


@pytest.mark.parametrize("title", PROGRAMS)
def test_the_first_finding_is_the_bug(shell, title):
    check_program(shell, title, PROGRAMS[title])
