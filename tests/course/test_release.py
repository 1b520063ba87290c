"""What the students' copy of the checks tells them, and what it does not hold."""

import importlib
import re
from pathlib import Path

import nbformat
import numpy as np
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from tapelab import tf
from tapelab.cli import main
from tapelab.course._homework import importing_from

CHECKS = '''
"""The answer to the first is 4817."""
import numpy as np
from key import MATRIX
from tapelab.course import exercise, expect, generic_inputs, numeric_gradient

COUNT = 4817  # not 4818

def count():
    return COUNT

def load_data():
    return [1, 2]

def _square(x):
    return x * x

@exercise(hint="Count the biases too.", points=2)
def check_count(count_of):
    expect(count_of, count(), "The count")

@exercise()
def check_several(matrix, named):
    expect(matrix, MATRIX)
    expect(named["mode"], "backwards")
    expect(named["third"], 1 / 3, absolute=0.005)

@exercise()
def check_names(names):
    assert set(names) == {"kernel", "gamma"}

@exercise()
def check_choice(letter):
    expect(letter, "q")

@exercise()
def check_mixed(f, peak):
    expect(f(1.0), 2.0)
    expect(peak, 7.3519)

@exercise(secret=True)
def check_secret(f):
    expect(f(2.0), np.arcsinh(2.0))

@exercise()
def check_slope(slope):
    for x in generic_inputs():
        expect(slope(x), numeric_gradient(_square, x))
'''
CELLS = [
    "import checks\ndata = checks.load_data()\ndata.count(1)",
    "count = ...\nchecks.check_count(count)",
    "def slope(x): ...\nchecks.check_slope(slope)",
]
MATRIX = [[6.0273, 0.0], [-1.0, 250.0]]


@pytest.fixture(scope="module")
def students(tmp_path_factory):
    folder = tmp_path_factory.mktemp("teacher")
    (folder / "checks.py").write_text(CHECKS)
    (folder / "key.py").write_text(f"MATRIX = {MATRIX}")
    nbformat.write(new_notebook(cells=[*map(new_code_cell, CELLS)]), folder / "week.ipynb")
    for name, options in (("students", []), ("source", ["--nbgrader"])):
        command = ["release", str(folder / "week.ipynb"), "--output", str(folder / name)]
        assert main([*command, *options]) == 0
    return folder / "students"


@pytest.fixture
def checks(students):
    with importing_from(students):
        yield importlib.import_module("checks")


@pytest.mark.parametrize("name", ["students", "source"])
def test_no_file_holds_an_answer(students, name):
    files = [file for file in students.with_name(name).iterdir() if file.is_file()]
    assert {file.name for file in files} == {"week.ipynb", "checks.py"}
    text = " ".join(file.read_text() for file in files)
    for answer in ("4817", "4818", "6.0273", "backwards", "gamma", "'q'", "7.3519", "arcsinh"):
        assert not re.search(rf"(?<![\w.+/]){re.escape(answer)}(?![\w+/])", text), answer


def test_a_right_answer_is_recognised_in_any_form(checks):
    assert checks.check_count(4817) and checks.check_count(tf.constant(4817.001))
    for third in (1 / 3, 0.33, 0.338):
        named = {"third": third, "mode": "backwards"}
        assert checks.check_several(np.array(MATRIX, np.float32), named)
    assert checks.check_count(...).status == "unattempted"


@pytest.mark.parametrize("answer", [-4817, 9634, 4817.1, [4817], "4817", None, abs, np.nan])
def test_a_wrong_answer_is_told_only_that(checks, answer):
    said = "Your answer is not right.\nHint: Count the biases too."
    assert (checks.check_count(answer).status, checks.check_count(answer).message) == (
        "wrong",
        said,
    )


def test_the_tolerance_is_that_of_the_marks(checks):
    assert not checks.check_several(MATRIX, {"third": 0.339, "mode": "backwards"})


def test_what_cannot_be_sealed_waits_for_the_marking(checks):
    verdicts = checks.check_names([]), checks.check_choice("q"), checks.check_mixed(abs, 1)
    assert {one.status for one in (*verdicts, checks.check_secret(abs))} == {"unchecked"}


def test_checks_of_code_and_the_notebooks_helpers_work_as_before(checks):
    assert checks.load_data() == [1, 2]
    assert checks.check_slope(lambda x: 2 * x)
    assert "2 times too small" in checks.check_slope(lambda x: x).message


def test_the_students_copy_cannot_be_graded_with(students, tmp_path, capsys):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "ada.ipynb").write_bytes((students / "week.ipynb").read_bytes())
    words = str(students / "week.ipynb"), str(tmp_path / "in"), "--output", str(tmp_path / "marks")
    assert main(["grade", *words, "--no-sandbox"]) == 2
    assert "is the students' copy" in capsys.readouterr().err


def test_the_teacher_is_told_which_checks_were_left_out(students, tmp_path, capsys):
    assert main(["release", str(students.with_name("week.ipynb")), "--output", str(tmp_path)]) == 0
    assert "check_names, check_choice, check_mixed, check_secret" in capsys.readouterr().out


def test_a_package_of_checks_is_cut_down_too(folder):
    files = {
        "week/__init__.py": "",
        "week/plots.py": "def plot(): return 'drawn'",
        "week/key.py": "ANSWER = 4817\nPOWER = 2",
        "week/checks.py": "from tapelab.course import *\nfrom . import key\n"
        "@exercise()\ndef on_paper(x): expect(x, key.ANSWER)\n"
        "@exercise()\ndef in_code(f): expect(f(3), 3**key.POWER)",
    }
    (folder / "week").mkdir()
    for name, text in files.items():
        (folder / name).write_text(text)
    cell = new_code_cell("from week.checks import *\nfrom week import plots\non_paper(...)")
    nbformat.write(new_notebook(cells=[cell]), "week.ipynb")
    assert main(["release", "week.ipynb"]) == 0
    assert "ANSWER" not in "".join(x.read_text() for x in Path("students").rglob("*.py"))
    with importing_from(Path("students")):
        checks, plots = map(importlib.import_module, ("week.checks", "week.plots"))
        assert checks.on_paper(4817) and checks.in_code(lambda x: x * x) and plots.plot()
