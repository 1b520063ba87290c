"""`tapelab release`: the students' copy of a notebook, or a source for nbgrader."""

import ast
import copy
import importlib
import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell

from tapelab.course._cells import Task, calls_in, tree_of
from tapelab.course._checking.inputs import unseen_inputs
from tapelab.course._files import as_bytes, is_a_solution, not_yet_run, placed
from tapelab.course._homework import Homework, importing_from
from tapelab.course._withholding import released_modules

# nbgrader takes out what lies between its two markers, and puts it back to give marks. Its
# feedback shows all of this, so the check itself stays in the teacher's folder.
_GRADE_CELL = """# Worth {points:g} point{plural}.
### BEGIN HIDDEN TESTS
from tapelab.course._release import points_for

points_for([{answers}], {folder!r}, {module!r}, {name!r}, seed={seed})
### END HIDDEN TESTS"""


def students_copies(
    paths: Sequence[Path], output: Path, for_nbgrader: bool = False
) -> dict[Path, bytes]:
    """The notebooks without solutions or outputs, and what they import, by place in `output`."""
    places = {Homework(path): Path(place) for path, place in placed(paths, but=output).items()}
    files: dict[Path, bytes] = {}
    for homework, place in places.items():
        files[place] = as_bytes(_students_copy(homework, for_nbgrader))
        beside = [other for other in places if places[other].parent == place.parent]
        modules = released_modules(homework, beside)
        files |= {place.parent / name: content for name, content in modules.items()}
    return files


def _students_copy(homework: Homework, for_nbgrader: bool) -> NotebookNode:
    notebook = not_yet_run(copy.deepcopy(homework.notebook))
    notebook.cells = [cell for cell in notebook.cells if not is_a_solution(cell)]
    notebook.metadata.pop("widgets", None)  # their state holds the solutions' inspectors
    for task in homework.tasks() if for_nbgrader else ():
        calling = [
            i
            for i, cell in enumerate(notebook.cells)
            if cell.cell_type == "code"
            and any(map(task.is_called_by, calls_in(tree_of(cell.source))))
        ]
        notebook.cells.insert(calling[-1] + 1, _grade_cell(task, homework.path.parent))
    return notebook


def _grade_cell(task: Task, folder: Path) -> NotebookNode:
    source = _GRADE_CELL.format(
        **{name: getattr(task, name) for name in ("points", "module", "name")},
        plural="s" * (task.points != 1),
        folder=str(folder.resolve()),
        seed=secrets.randbits(32),
        answers=", ".join(map(ast.unparse, task.answers)),
    )
    roles = {"grade": True, "locked": True, "solution": False, "task": False}
    about = {"grade_id": task.name, "points": task.points, "schema_version": 3, **roles}
    cell: NotebookNode = new_code_cell(source, metadata={"nbgrader": about})
    return cell


def points_for(answers: Sequence[Any], folder: str, module: str, name: str, seed: int) -> float:
    """A hidden test calls this. nbgrader takes a cell's value for its points."""
    if not Path(folder).is_dir():
        raise FileNotFoundError(f"The teacher's checks were in {folder}. Put them back there.")
    with importing_from(Path(folder)), unseen_inputs(seed):
        exercise = getattr(importlib.import_module(module), name).exercise
        verdict = exercise.judge(answers, is_for_marks=True)
    if not verdict.share:
        raise AssertionError(verdict)
    print(verdict)
    return float(verdict.share * exercise.points)
