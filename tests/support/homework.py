"""A homework of three exercises, with answers to it."""

import csv

import nbformat
from nbformat.v4 import new_code_cell, new_notebook

import build_notebooks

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
FROM_MEMORY = """seen = set()
check_slope(lambda x: seen.add(float(x)) or 3 * x * x)
def slope(x):
    return 3 * x * x if float(x) in seen else 0.0"""


def set_homework(folder):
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
