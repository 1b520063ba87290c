"""The course's checks give the same verdicts across two processes as in one.

Set TAPELAB_ALL_ANSWERS to try every answer in `tests/course/answers/`.
"""

import os

import pytest

from support.exercises import all_exercises
from tapelab.course import unseen_inputs
from tapelab.course._checks import all_checkers

EXERCISES = all_exercises()


@pytest.mark.parametrize("name", EXERCISES)
def test_the_verdict_is_that_of_one_process(name, judged, tmp_path):
    exercise = EXERCISES[name]
    teachers = [exercise.setup, f"{exercise.starter}\n{exercise.call}"]
    answers = [*exercise.right.items(), ("the starter", exercise.starter), *exercise.wrong.items()]
    if "TAPELAB_ALL_ANSWERS" not in os.environ:
        answers = [
            x for x in answers if x[0] in ("the solution", "mistake 1") or "tf.function" in x[1]
        ]
    for title, answer in answers:
        with unseen_inputs(1):
            verdict = exercise.verdict(answer, tmp_path)
        students = [exercise.setup, f"{answer}\n{exercise.call}"]
        (marked,) = judged({exercise.call: all_checkers()[name]}, teachers, students).exercises
        assert marked.status == verdict.status, f"{title}: {marked.message}"
