"""Each mistake that needs real Keras or tf.function is found first, on its line."""

from pathlib import Path

import pytest

from support.shell import problems, programs_in

PROGRAMS = programs_in(Path(__file__).with_name("mistakes.txt"))
HEALTHY = [title for title in PROGRAMS if title.startswith("healthy")]


def recorded(shell, title):
    shell.run("from keras import layers\nimport keras\nkeras.utils.set_random_seed(0)")
    return shell.tape(PROGRAMS[title])


@pytest.mark.parametrize("title", [title for title in PROGRAMS if title not in HEALTHY])
def test_a_mistake_is_the_first_problem(shell, title):
    lines = enumerate(PROGRAMS[title].splitlines(), start=2)
    (marked,) = [number for number, line in lines if line.endswith("# <-")]
    rec = recorded(shell, title)
    assert [(p.kind, p.line) for p in problems(rec)[:1]] == [(title.split()[0], marked)], str(rec)


@pytest.mark.parametrize("title", HEALTHY)
def test_a_healthy_program_has_no_problem(shell, title):
    rec = recorded(shell, title)
    shell.result.raise_error()
    assert problems(rec) == []


def test_a_bare_cell_is_not_asked_about_the_metrics_of_evaluate(shell):
    rec = recorded(shell, "healthy only building, predicting and evaluating")
    assert "not-used" not in [finding.kind for finding in rec.findings]
