"""Each exercise of the course, tried with its solution, its starter and a plausible mistake."""

import runpy
from dataclasses import dataclass, field

import pytest

from build_notebooks import SOURCES, read_cells, tags_of
from tapelab.course._checks import all_checkers


@dataclass
class Exercise:
    setup: str
    starter: str
    call: str
    answers: dict = field(default_factory=dict)

    @property
    def name(self):
        return self.call.split('"')[1]

    def verdict(self, answer, folder):
        """What the student sees with this answer in the exercise's cell."""
        (folder / "setup.py").write_text(self.setup, encoding="utf-8")
        (folder / "cell.py").write_text(f"{answer}\nverdict = {self.call}", encoding="utf-8")
        names = runpy.run_path(str(folder / "setup.py"))
        return runpy.run_path(str(folder / "cell.py"), names)["verdict"]


def exercises_of(source):
    setup, found = "", []
    for cell in read_cells(source):
        for tag in tags_of(cell):
            if tag == "setup":
                setup += cell.source.replace("%load_ext tapelab", "") + "\n"
            elif tag == "exercise":
                starter, _, call = cell.source.rpartition("\n")
                found.append(Exercise(setup, starter, call))
            elif tag in ("solution", "mistake"):
                found[-1].answers[tag] = cell.source
    return found


EXERCISES = {exercise.name: exercise for source in SOURCES for exercise in exercises_of(source)}

# Right answers that take another road than the solution does.
OTHER_WAYS = {
    "slope": "slope = lambda t: tf.sin(t) + t * tf.cos(t)",
    "downhill": "def downhill(w, rate):\n    w.assign_sub(rate * 4 * (2 * w - 6))\n    return w",
    "who_gets_one": "names = {'e', 'd', 'a'}",
    "both_ways": "d_column, d_row = tf.fill([2, 1], 60.0), (3.0, 3.0, 3.0)",
    "per_example": """
def per_example(w, x, y):
    with tf.GradientTape() as tape:
        losses = (w * x - y) ** 2
    return tape.jacobian(losses, w)""",
    "overconfident": "cross_entropy = lambda scores: -tf.nn.log_softmax(scores)[0]",
    "reversal": "reverse_gradient = lambda x: tf.stop_gradient(2 * x) - x",
    "quantize": "quantize = tf.custom_gradient(lambda x: (tf.round(4 * x) / 4, lambda g: g))",
    "clip_together": "clip_together = lambda grads, limit: tf.clip_by_global_norm(grads, limit)[0]",
    "own_stop": "stop_gradient = lambda x: apply(x.value, [], lambda grad: [])",
}


@pytest.mark.parametrize("name", EXERCISES)
def test_the_solution_passes(name, tmp_path):
    exercise = EXERCISES[name]
    verdict = exercise.verdict(exercise.answers["solution"], tmp_path)
    assert verdict.status == "correct", verdict


@pytest.mark.parametrize("name", OTHER_WAYS)
def test_another_right_answer_passes(name, tmp_path):
    verdict = EXERCISES[name].verdict(OTHER_WAYS[name], tmp_path)
    assert verdict.status == "correct", verdict


@pytest.mark.parametrize("name", EXERCISES)
def test_the_starter_neither_passes_nor_raises(name, tmp_path):
    exercise = EXERCISES[name]
    status = "unattempted" if "..." in exercise.starter else "wrong"
    assert exercise.verdict(exercise.starter, tmp_path).status == status


@pytest.mark.parametrize("name", EXERCISES)
def test_a_plausible_mistake_gets_a_hint(name, tmp_path):
    exercise = EXERCISES[name]
    verdict = exercise.verdict(exercise.answers["mistake"], tmp_path)
    assert verdict.status == "wrong"
    assert "Hint: " in verdict.message


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.stem)
def test_a_lesson_has_two_to_four_exercises(source):
    assert 2 <= len(exercises_of(source)) <= 4


def test_each_check_serves_exactly_one_exercise():
    used = [exercise.name for source in SOURCES for exercise in exercises_of(source)]
    assert sorted(used) == sorted(all_checkers())
