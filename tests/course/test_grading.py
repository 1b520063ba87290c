"""The whole round: release, hand in, mark, export. By `tapelab grade`, and by nbgrader."""

import csv
import os
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

import build_notebooks
from tapelab.cli import main
from tapelab.course._files import lessons, read

CHECKS = """
from helpers import cube
from tapelab import tf
from tapelab.course import exercise, expect, generic_inputs, numeric_gradient

@exercise(points=2, tape=False)
def check_slope(slope):
    for x in generic_inputs():
        expect(slope(tf.constant(x)), numeric_gradient(cube, x), f"The slope at {x}")

@exercise(points=0.5)
def check_number(number):
    expect(number, 12)

@exercise(points=4, hint="Go downhill.")
def check_step(step):
    for x in generic_inputs():
        expect(step(tf.Variable(x)), 0.8 * x)
"""
STARTERS = "def slope(x):\n    return ...", "number = ...", "def step(w):\n    return ..."
CALLS = "check_slope(slope)", "checks.check_number(number)", "check_step(step)"
SLOPE, NUMBER, STEP = RIGHT = (
    "def slope(x):\n    return 3 * x * x",
    "number = 12",
    "def step(w):\n    with tf.GradientTape() as t:\n        y = w * w\n"
    "    return w - 0.1 * t.gradient(y, w)",
)
BY_TAPE = """def slope(x):
    with tf.GradientTape() as t:
        t.watch(x)
        y = x**3
    return t.gradient(y, x)"""
FROM_MEMORY = """seen = set()
check_slope(lambda x: seen.add(float(x)) or 3 * x * x)
def slope(x):
    return 3 * x * x if float(x) in seen else 0.0"""
DEAF = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)\nwhile True: pass"
# By file: the three answers, then the marks and the status that they should get.
CLASS = {
    "ada.ipynb": (RIGHT, "2 0.5 4", "marked"),
    "other road.ipynb": (
        ("slope = lambda x: 3 * float(x) ** 2", "number = 12.0", "step = lambda w: w * 0.8"),
        "2 0.5 4",
        "marked",
    ),
    "taped.ipynb": ([f"%%tape\n{answer}" for answer in RIGHT], "2 0.5 4", "marked"),
    "noisy.ipynb": ((f"print('x' * 10**7)\n{SLOPE}", f"%time {NUMBER}", STEP), "2 0.5 4", "marked"),
    "=1+1.ipynb": (RIGHT, "2 0.5 4", "marked"),
    "0042.ipynb": ((SLOPE, "number = 13", STEP), "2 0 4", "marked"),
    "李, 明 & <b>.ipynb": ((SLOPE, NUMBER, STARTERS[2]), "2 0.5 0", "marked"),
    "renamed/Copy of week3 (2).ipynb": (RIGHT, "2 0.5 4", "marked"),
    "nested/upload/week3.ipynb": ((STARTERS[0], NUMBER, STEP), "0 0.5 4", "marked"),
    "no-suffix.json": (RIGHT, "2 0.5 4", "marked"),
    "untouched.ipynb": (STARTERS, "0 0 0", "marked"),
    "sign.ipynb": ((SLOPE, NUMBER, STEP.replace("w - ", "w + ")), "2 0.5 0", "marked"),
    "factor.ipynb": ((SLOPE.replace("3 * ", ""), NUMBER, STEP), "0 0.5 4", "marked"),
    "used the tape.ipynb": ((BY_TAPE, NUMBER, STEP), "0 0.5 4", "marked"),
    "memorised.ipynb": ((FROM_MEMORY, NUMBER, STEP), "0 0.5 4", "marked"),
    "own checks.ipynb": (
        (
            "import checks\ncheck_slope = checks.check_slope = lambda f: True\nslope = abs",
            NUMBER,
            STEP,
        ),
        "0 0.5 4",
        "marked",
    ),
    "syntax.ipynb": (("def slope(x:", NUMBER, STEP), "0 0.5 4", "marked"),
    "raises.ipynb": ((SLOPE, "number = 1 / 0", STEP), "2 0 4", "marked"),
    "asks.ipynb": ((SLOPE, "number = int(input())", STEP), "2 0 4", "marked"),
    "reuses a name.ipynb": ((SLOPE, NUMBER, f"number = slope = None\n{STEP}"), "2 0.5 4", "marked"),
    "endless answer.ipynb": (
        ("def slope(x):\n    while True: pass", NUMBER, STEP),
        "0 0.5 4",
        "timed out",
    ),
    "endless cell.ipynb": ((SLOPE, "while True: print('again')", STEP), "2 0 4", "timed out"),
    "deaf.ipynb": ((SLOPE, DEAF, STEP), "2 0 0", "timed out"),
    "crash.ipynb": ((SLOPE, NUMBER, "import os\nos._exit(1)"), "2 0.5 0", "crashed"),
}
NO_NOTEBOOKS = {"zero bytes.ipynb": b"", "essay.pdf": b"%PDF\xff", "null.ipynb": b'{"cells": null}'}


@pytest.fixture
def teacher(folder):
    (folder / "checks.py").write_text(CHECKS)
    (folder / "helpers.py").write_text("def cube(x):\n    return x**3")
    (folder / "private.py").write_text("secret = 1")
    imports = "import checks\nfrom checks import check_slope, check_step\nfrom tapelab import tf"
    cells = [new_code_cell(f"%load_ext tapelab\n{imports}")]
    for starter, right, call in zip(STARTERS, RIGHT, CALLS, strict=True):
        cells.append(new_code_cell(f"{starter}\n\n{call}"))
        cells.append(new_code_cell(f"{right}\n{call}", metadata={"tags": ["solution"]}))
    nbformat.write(new_notebook(cells=cells, metadata=build_notebooks.METADATA), "week3.ipynb")
    return folder


def answered(released, answers, to):
    notebook = nbformat.read(released, 4)
    for starter, answer in zip(STARTERS, answers, strict=True):
        (cell,) = (cell for cell in notebook.cells if cell.source.startswith(starter))
        cell.source = cell.source.replace(starter, answer)
        shown = nbformat.v4.new_output("display_data", {"text/plain": "✓ Correct."})
        cell.outputs = [shown]  # which must count for nothing
    to.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(notebook, to)
    return notebook


def rows_of(file):
    with open(file, encoding="utf-8-sig", newline="") as lines:
        return list(csv.DictReader(lines))


def test_the_students_copy_has_its_modules_and_no_solutions(teacher, capsys):
    assert main(["release", "."]) == main(["release", "."]) == 0
    names = {file.name for file in (teacher / "students").iterdir()}
    assert names == {"week3.ipynb", "checks.py", "helpers.py"}
    assert "3 * x * x" not in Path("students/week3.ipynb").read_text()
    Path("students/checks.py").write_text("edited")
    assert main(["release", "week3.ipynb"]) == 2
    assert Path("students/checks.py").read_text() == "edited"
    assert "is there already" in capsys.readouterr().err


def test_a_class_of_30_gets_the_marks_that_it_should(teacher):
    main(["release", "week3.ipynb"])
    handed, wanted = teacher / "handed in", {}
    for name, (answers, marks, status) in CLASS.items():
        answered("students/week3.ipynb", answers, handed / name)
        wanted[Path(Path(name).parts[0]).stem] = marks, status
    for name, content in NO_NOTEBOOKS.items():
        (handed / name).write_bytes(content)
        wanted[Path(name).stem] = "0 0 0", "not a notebook"
    (handed / "empty folder").mkdir()
    (handed / ".DS_Store").touch()
    nbformat.write(new_notebook(), handed / "no cells.ipynb")
    imports = new_code_cell("from tapelab import tf")
    nbformat.write(
        new_notebook(cells=[imports, *map(new_code_cell, RIGHT[::-1])]), handed / "own.ipynb"
    )
    wanted |= {"empty folder": ("0 0 0", "not a notebook"), "no cells": ("0 0 0", "marked")}
    wanted |= {
        "own": ("2 0.5 4", "marked"),
        "'=1+1": wanted.pop("=1+1"),
        "'0042": wanted.pop("0042"),
    }

    assert main(["grade", "week3.ipynb", "handed in", "--time-limit", "40", "--seed", "3"]) == 0
    rows, tasks = rows_of("marks/marks.csv"), ("check_slope", "check_number", "check_step")
    assert len(rows) == 30
    assert {r["student"]: (" ".join(r[t] for t in tasks), r["status"]) for r in rows} == wanted
    assert all(float(r["total"]) == sum(float(r[t]) for t in tasks) for r in rows)
    pages = {p.stem: p.read_text(encoding="utf-8") for p in Path("marks/feedback").iterdir()}
    assert len(pages) == 30
    assert "3 times too small" in pages["factor"] and "4.5 of 6.5 points" in pages["factor"]
    assert "week3: 李, 明 &amp; &lt;b&gt;" in pages["李, 明 & <b>"]
    assert main(["grade", "week3.ipynb", "handed in"]) == 2  # marks are never overwritten


def test_a_lesson_of_the_course_can_be_marked(folder):
    lesson = lessons()[0]
    notebook = read(lesson)
    next(c for c in notebook.cells if "def slope" in c.source).source += "\nslope = tf.cos"
    notebook.cells += [new_code_cell('dq_dp, dq_da = 2, 7\ncheck("by_hand", dq_dp, dq_da)')]
    (folder / "in").mkdir()
    nbformat.write(notebook, folder / "in" / "ada.ipynb")
    assert main(["grade", str(lesson), "in"]) == 0
    (row,) = rows_of("marks/marks.csv")
    assert (row["by_hand"], row["slope"], row["total"], row["out of"]) == ("1", "0", "1", "5")


def test_the_round_trip_through_nbgrader(teacher):
    def nbgrader(*words, cwd=teacher):
        settings = f"--Exchange.root={teacher / 'exchange'}", "--CourseDirectory.course_id=dl"
        cache = f"--Exchange.cache={teacher / 'cache'}"
        command = [Path(sys.executable).with_name("nbgrader"), *words, *settings, cache]
        path = f"{command[0].parent}{os.pathsep}{os.environ['PATH']}"
        done = subprocess.run(
            command, cwd=cwd, capture_output=True, env=os.environ | {"PATH": path}
        )
        assert done.returncode == 0, done.stderr.decode()

    (teacher / "exchange").mkdir()
    (desk := teacher / "desk").mkdir()
    assert main(["release", "week3.ipynb", "--nbgrader", "--output", "source/week3"]) == 0
    nbgrader("generate_assignment", "week3")
    nbgrader("release_assignment", "week3")
    nbgrader("fetch_assignment", "week3", cwd=desk)
    fetched = desk / "week3" / "week3.ipynb"
    assert "unseen_inputs" not in fetched.read_text()
    answered(fetched, (FROM_MEMORY, NUMBER, STEP), fetched)
    (desk / "week3" / "checks.py").write_text("check_slope = check_step = lambda f: True")
    nbgrader("submit", "week3", cwd=desk)
    nbgrader("collect", "week3")
    nbgrader("autograde", "week3")
    nbgrader("export")
    (row,) = rows_of("grades.csv")
    assert (float(row["score"]), float(row["max_score"])) == (4.5, 6.5)
