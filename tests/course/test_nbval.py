"""nbval as a teacher runs it: in their own folder, with no conftest and no settings."""

import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import nbformat
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell

from tapelab.cli import main
from tapelab.course._files import lessons, read
from tapelab.course._pytest_plugin import pytest_itemcollected
from tapelab.course._testing import never_run
from tapelab.render.view import MIME_TYPE

WRONG_RULE = """
from tapelab.engine.operators.arithmetic import multiply
multiply.rules = multiply.rules[:1]  # the second factor gets no gradient"""


def plain_nbval(folder):
    command = [sys.executable, "-m", "pytest", "--nbval", "-vv", folder]
    return subprocess.run(command, capture_output=True, encoding="utf-8").stdout


def tapelab_test(path):
    command = [Path(sys.executable).with_name("tapelab"), "test", path]
    return subprocess.run(command, capture_output=True, encoding="utf-8")


def failures(report):
    return re.findall(r"^(\S+::Cell \d+) FAILED", report, re.MULTILINE)


def test_only_the_inspectors_pictures_are_skipped(folder, teachers_notebook):
    def save(name, cell, changes):
        notebook = nbformat.reads(teachers_notebook, 4)
        notebook.cells[cell].outputs[0].data.update(changes)
        nbformat.write(notebook, folder / name)

    text = nbformat.reads(teachers_notebook, 4).cells[2].outputs[0].data["text/plain"]
    save("pictures.ipynb", 2, {"text/html": "<p>other fonts</p>", MIME_TYPE: {"version": 1}})
    save("gradient.ipynb", 2, {"text/plain": text.replace("42", "43")})
    save("html.ipynb", 3, {"text/html": "<I>OTHER</I>"})
    report = plain_nbval(folder)
    assert "pictures::ipynb::Cell 1 PASSED" in report
    assert failures(report) == ["gradient::ipynb::Cell 1", "html::ipynb::Cell 2"]


def test_a_wrong_gradient_in_the_engine_fails_a_lesson(folder):
    lesson = read(lessons()[0])
    next(cell for cell in lesson.cells if cell.cell_type == "code").source += WRONG_RULE
    nbformat.write(lesson, folder / "lesson.ipynb")
    report = plain_nbval(folder)
    assert failures(report)[0] == "lesson::ipynb::Cell 2"  # the first to show a gradient
    assert "d z / d x = 27" in report


def test_the_lesson_that_uses_tensorflow_passes_without_it(folder):
    """The run of `notebooks/` compares the same outputs with TensorFlow."""
    (notebook,) = [one for one in map(read, lessons()) if "import tensorflow as real" in str(one)]
    setup = next(cell for cell in notebook.cells if cell.cell_type == "code")
    setup.source = f'import sys\nsys.modules["tensorflow"] = None\n{setup.source}'
    notebook.cells.append(new_code_cell("assert real is tf", execution_count=99))
    nbformat.write(notebook, folder / "lesson.ipynb")
    result = tapelab_test("lesson.ipynb")
    assert result.returncode == 0, result.stdout


def test_a_finding_in_an_earlier_cell_is_compared_without_that_cells_number(folder):
    cells = [
        "%load_ext tapelab\nfrom tapelab import tf",
        "def root(x):\n    return tf.sqrt(x)",
        "%%tape --save rec\ny = root(tf.Variable(0.0))",
        "print(rec.findings[0].message)",
    ]
    notebook = nbformat.v4.new_notebook(cells=[*map(new_code_cell, cells)])
    NotebookClient(notebook, kernel_name="python3").execute()
    text = nbformat.writes(notebook)
    assert "line 2 of cell [2]" in notebook.cells[3].outputs[0].text
    (folder / "same.ipynb").write_text(text, encoding="utf-8")
    (folder / "moved.ipynb").write_text(text.replace("line 2 of", "line 1 of"), encoding="utf-8")
    report = plain_nbval(folder)
    assert "same::ipynb::Cell 3 PASSED" in report
    assert failures(report) == ["moved::ipynb::Cell 2", "moved::ipynb::Cell 3"]


def test_the_plugin_leaves_other_peoples_cells_alone():
    output = {"data": {"text/html": "<b>theirs</b>"}}
    kind = type(
        "IPyNbCell", (), {"__module__": "nbval.plugin", "cell": SimpleNamespace(outputs=[output])}
    )
    pytest_itemcollected(item := kind())
    assert vars(item) == {}


def test_the_plugin_loads_nothing_heavy():
    code = "import sys, tapelab.course._pytest_plugin; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "tapelab.course._pytest_plugin" in loaded
    assert not {"numpy", "nbformat", "IPython", "tapelab.engine"} & set(loaded)


def test_tapelab_test_passes_whatever_the_kernel_and_the_file_are_called(folder, teachers_notebook):
    notebook = nbformat.reads(teachers_notebook, 4)
    notebook.metadata.kernelspec.name = "only-on-my-laptop"
    (folder / "week [1]").mkdir()
    nbformat.write(notebook, folder / "week [1]" / "dérivées [old].ipynb")
    (folder / "week [1]" / "test_other.py").write_text("raise SystemExit(9)")
    result = tapelab_test("week [1]")
    assert result.returncode == 0, result.stdout
    assert "5 passed" in result.stdout


def test_tapelab_test_is_strict_even_in_a_lax_project(folder, teachers_notebook):
    (folder / "pytest.ini").write_text("[pytest]\naddopts = --nbval-lax")
    changed = teachers_notebook.replace("x * x * 7", "tf.stop_gradient(x) * x * 7")
    (folder / "week.ipynb").write_text(changed, encoding="utf-8")
    result = tapelab_test("week.ipynb")
    assert result.returncode == 1
    assert "1 failed" in result.stdout


def test_tapelab_test_refuses_cells_that_never_ran(folder, teachers_notebook, capsys):
    notebook = nbformat.reads(teachers_notebook, 4)
    notebook.cells[2].update(execution_count=None, outputs=[])
    nbformat.write(notebook, folder / "week.ipynb")
    assert main(["test", "week.ipynb"]) == 2
    assert "week.ipynb was saved with code cells that have not run: 1." in capsys.readouterr().err


def test_only_a_whole_line_skips_a_cell():
    sources = "print(1)  # NBVAL_SKIP", "# NBVAL_SKIP\nprint(1)", "print('NBVAL_SKIP')"
    assert never_run(nbformat.v4.new_notebook(cells=[*map(new_code_cell, sources)])) == [0, 2]


def test_a_large_gradient_whose_entries_have_moved_fails(folder):
    code = "%%tape\nw = tf.Variable(tf.ones(40))\ny = tf.reduce_sum(w * slopes)"
    setup = "%load_ext tapelab\nfrom tapelab import tf\nslopes = [float(i) for i in range(40)]"
    notebook = nbformat.v4.new_notebook(cells=[new_code_cell(setup), new_code_cell(code)])
    NotebookClient(notebook).execute()
    nbformat.write(notebook, folder / "same.ipynb")
    notebook.cells[0].source += "\nslopes[7:9] = 8.0, 7.0"
    nbformat.write(notebook, folder / "moved.ipynb")
    del notebook.cells[1].outputs[0].data[MIME_TYPE]["fingerprints"]
    nbformat.write(notebook, folder / "saved-earlier.ipynb")
    report = plain_nbval(folder)
    assert failures(report) == ["moved::ipynb::Cell 1"]
    assert "answer for w has its elements in other places" in report
