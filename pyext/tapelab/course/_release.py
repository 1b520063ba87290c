"""`tapelab release`: the students' copy of a notebook, or a source for nbgrader."""

import ast
import copy
import secrets
from collections.abc import Sequence
from pathlib import Path

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell

from tapelab.course._files import as_bytes, is_a_solution, not_yet_run, placed
from tapelab.course._homework import Homework, Task, calls_in, tree_of

# nbgrader takes out what lies between its two markers, and puts it back to give marks.
_GRADE_CELL = """# Worth {points:g} point{plural}.
### BEGIN HIDDEN TESTS
import {module} as _checks
from tapelab.course import unseen_inputs

with unseen_inputs({seed}):
    _verdict = _checks.{name}({answers})
assert _verdict, _verdict
### END HIDDEN TESTS"""


def students_copies(
    paths: Sequence[Path], output: Path, for_nbgrader: bool = False
) -> dict[Path, bytes]:
    """The notebooks without solutions or outputs, and what they import, by place in `output`."""
    files: dict[Path, bytes] = {}
    for notebook, place in placed(paths, but=output).items():
        files |= _students_copy(notebook, Path(place), for_nbgrader)
    return files


def _students_copy(path: Path, place: Path, for_nbgrader: bool) -> dict[Path, bytes]:
    homework = Homework(path)
    notebook = not_yet_run(copy.deepcopy(homework.notebook))
    notebook.cells = [cell for cell in notebook.cells if not is_a_solution(cell)]
    notebook.metadata.pop("widgets", None)  # their state holds the solutions' inspectors
    for task in homework.tasks() if for_nbgrader else ():
        calling = [
            i
            for i, cell in enumerate(notebook.cells)
            if any(map(task.is_called_by, calls_in(tree_of(cell))))
        ]
        notebook.cells.insert(calling[-1] + 1, _grade_cell(task))
    return {place: as_bytes(notebook), **homework.companions(place.parent)}


def _grade_cell(task: Task) -> NotebookNode:
    source = _GRADE_CELL.format(
        **{name: getattr(task, name) for name in ("points", "module", "name")},
        plural="s" * (task.points != 1),
        seed=secrets.randbits(32),
        answers=", ".join(map(ast.unparse, task.answers)),
    )
    roles = {"grade": True, "locked": True, "solution": False, "task": False}
    about = {"grade_id": task.name, "points": task.points, "schema_version": 3, **roles}
    cell: NotebookNode = new_code_cell(source, metadata={"nbgrader": about})
    return cell
