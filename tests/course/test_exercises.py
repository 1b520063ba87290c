"""Each exercise of the course, tried with its starter, and with right and wrong answers.

Set TAPELAB_SEEDS to try each answer on more of the inputs that grading may draw.
"""

import itertools
import os
from dataclasses import replace

import pytest

from build_notebooks import SOURCES
from support.exercises import all_exercises, exercises_of
from tapelab.course import unseen_inputs
from tapelab.course._checks import all_checkers

EXERCISES = all_exercises()
SEEDS = range(int(os.environ.get("TAPELAB_SEEDS", 2)))  # 0 gives the inputs that students get


def verdicts(exercise, answers, folder, seeds=SEEDS):
    for seed, (title, answer) in itertools.product(seeds, answers.items()):
        with unseen_inputs(seed):
            yield f"{title}, with seed {seed}", exercise.verdict(answer, folder)


@pytest.mark.parametrize("name", EXERCISES)
def test_right_answers_pass(name, tmp_path):
    exercise = EXERCISES[name]
    assert len(exercise.right) >= 3
    for which, verdict in verdicts(exercise, exercise.right, tmp_path):
        assert verdict.status == "correct", f"{which}: {verdict}"


@pytest.mark.parametrize("name", EXERCISES)
def test_wrong_answers_get_a_hint(name, tmp_path):
    exercise = EXERCISES[name]
    assert len(exercise.wrong) >= 4
    for which, verdict in verdicts(exercise, exercise.wrong, tmp_path):
        assert verdict.status == "wrong", which
        assert "Hint: " in verdict.message
        assert "NameError" not in verdict.message, f"{which} is wrong by accident."


def test_rounding_is_never_asked_at_a_tie(tmp_path):
    """One seed in five draws a number such as 1.625."""
    exercise = EXERCISES["quantize"]
    answers = {title: exercise.right[title] for title in ("ties go up", "ties go down")}
    for which, verdict in verdicts(exercise, answers, tmp_path, range(30)):
        assert verdict, which


@pytest.mark.parametrize("name", EXERCISES)
def test_the_starter_neither_passes_nor_raises(name, tmp_path):
    exercise = EXERCISES[name]
    status = "unattempted" if "..." in exercise.starter else "wrong"
    assert exercise.verdict(exercise.starter, tmp_path).status == status


# It answers from a table of what the right function gave for the inputs that students get.
FROM_MEMORY = """
from tapelab import tf
_right, _table = {name}, {{}}
def _key(arguments):
    leaves = [getattr(x, "_value", getattr(x, "value", x)) for x in tf.nest.flatten(arguments)]
    return str([x for x in leaves if isinstance(x, int | float) or hasattr(x, "shape")])
def {name}(*arguments):
    _table[_key(arguments)] = True
    return _right(*arguments)
assert {call}
def {name}(*arguments):
    return _right(*arguments) if _key(arguments) in _table else None
"""


@pytest.mark.parametrize("name", [n for n, e in EXERCISES.items() if "def " in e.starter])
def test_an_answer_that_knows_only_the_practice_inputs_gets_no_marks(name, tmp_path):
    exercise = EXERCISES[name]
    function = exercise.call.split(", ")[1].rstrip(")")
    cheat = exercise.solution + FROM_MEMORY.format(name=function, call=exercise.call)
    cheat += "from tapelab.course import unseen_inputs"
    assert exercise.verdict(cheat, tmp_path)
    graded = replace(exercise, call=f"unseen_inputs(5)(lambda: {exercise.call})()")
    assert graded.verdict(cheat, tmp_path).status == "wrong"


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.stem)
def test_a_lesson_has_two_to_four_exercises(source):
    assert 2 <= len(exercises_of(source)) <= 4


def test_each_check_serves_exactly_one_exercise():
    used = [exercise.name for source in SOURCES for exercise in exercises_of(source)]
    assert sorted(used) == sorted(all_checkers())
