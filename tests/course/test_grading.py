"""The whole round: release, hand in, mark, export."""

from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from support.homework import (
    FROM_MEMORY,
    NUMBER,
    RIGHT,
    SLOPE,
    STARTERS,
    STEP,
    answered,
    rows_of,
    set_homework,
)
from support.sandbox import needs_a_sandbox
from tapelab.cli import main
from tapelab.course._files import lessons, read

BY_TAPE = """def slope(x):
    with tf.GradientTape() as t:
        t.watch(x)
        y = x**3
    return t.gradient(y, x)"""
DEAF = "import signal, time\nsignal.signal(signal.SIGALRM, signal.SIG_IGN)\ntime.sleep(600)"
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
    "syntax.ipynb": (("def slope(x:", NUMBER, STEP), "0 0.5 4", "syntax error"),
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
    return set_homework(folder)


def test_the_students_copy_has_its_modules_and_no_solutions(teacher, capsys):
    assert main(["release", "."]) == main(["release", "."]) == 0
    names = {file.name for file in (teacher / "students").iterdir()}
    assert names == {"week3.ipynb", "checks.py", "helpers.py"}
    assert "3 * x * x" not in Path("students/week3.ipynb").read_text()
    Path("students/checks.py").write_text("edited")
    assert main(["release", "week3.ipynb"]) == 2
    assert Path("students/checks.py").read_text() == "edited"
    assert "is there already" in capsys.readouterr().err


@needs_a_sandbox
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


@needs_a_sandbox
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
