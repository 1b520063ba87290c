"""Models that train badly get their cause first, and their sound look-alikes nothing."""

from pathlib import Path

import pytest

from support.shell import programs_in
from support.training import check_program

PROGRAMS = programs_in(Path(__file__).with_name("training_bugs.txt"))


@pytest.mark.parametrize("title", PROGRAMS)
def test_the_first_finding_is_the_bug(shell, title):
    check_program(shell, title, PROGRAMS[title])
