"""Which of a student's notebooks counts."""

import re
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from pathlib import Path, PurePosixPath

from nbformat import NotebookNode

from tapelab.common.bad_input import BadInput
from tapelab.course._files import is_a_solution, read
from tapelab.course._grading.results import Result
from tapelab.course._grading.submissions.notebooks import Contents, Notebook
from tapelab.course._homework import Homework

_MOST_MARKED = 5  # of one student's notebooks, since each may use the whole time limit
_MOST_NAMED = 5


@dataclass(frozen=True)
class _Candidate:
    notebook: Notebook
    is_related: bool  # it has most of the assignment's code
    is_worked: bool  # its code is not just the assignment's


def mark_one_of(
    contents: Contents,
    homework: Homework,
    mark: Callable[[Notebook], Result],
    total: Callable[[Result], float],
) -> tuple[Notebook | None, Result]:
    """Of several that were worked on, the best: a name does not say which one was meant."""
    refusals = " ".join(contents.refusals[:_MOST_NAMED])
    if not contents.notebooks:
        if refusals:
            return None, Result("refused", refusals)
        only = f", only {_listed(contents.others)}" if contents.others else ""
        return None, Result("not a notebook", f"There is no notebook{only}.")
    marked = {one: mark(one.notebook) for one in _shortlist(contents.notebooks, homework)}
    best = max(marked, key=lambda c: (bool(marked[c].exercises), c.is_worked, total(marked[c])))
    others = [other.path for other in contents.notebooks if other is not best.notebook]
    choice = f"Marked {best.notebook.path}, and not {_listed(others)}." if others else ""
    detail = " ".join(filter(None, (marked[best].detail, choice, refusals)))
    return best.notebook, replace(marked[best], detail=detail)


def _shortlist(notebooks: Sequence[Notebook], homework: Homework) -> list[_Candidate]:
    """Those that are worth marking, the likeliest first."""
    if len(notebooks) == 1:
        return [_Candidate(notebooks[0], is_related=True, is_worked=True)]
    given = _code_lines(homework.notebook)
    candidates = [_compared(notebook, given) for notebook in notebooks]
    attempts = [one for one in candidates if one.is_related and one.is_worked]

    def likelihood(one: _Candidate) -> tuple[bool, bool, float]:
        name = PurePosixPath(one.notebook.path).name
        return one.is_related, one.is_worked, SequenceMatcher(a=homework.path.name, b=name).ratio()

    latest = [
        one
        for one in candidates
        if not any(_replaces(later.notebook, one.notebook) for later in attempts)
    ]
    return sorted(latest, key=likelihood, reverse=True)[:_MOST_MARKED]


def _compared(notebook: Notebook, given: list[str]) -> _Candidate:
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "notebook.ipynb")).write_bytes(notebook.content)
        try:
            lines = _code_lines(read(file))
        except (BadInput, RecursionError):
            return _Candidate(notebook, is_related=False, is_worked=False)
    is_related = 2 * len(set(given) & set(lines)) > len(set(given))
    return _Candidate(notebook, is_related, is_worked=bool(lines) and lines != given)


def _code_lines(notebook: NotebookNode) -> list[str]:
    cells = (c for c in notebook.cells if c.cell_type == "code" and not is_a_solution(c))
    return [line.rstrip() for cell in cells for line in cell.source.splitlines() if line.strip()]


def _replaces(later: Notebook, earlier: Notebook) -> bool:
    """Whether it is a second submission to Canvas, which adds -1 to a name that it has had."""
    if later.origin.upload <= earlier.origin.upload:
        return False
    names = {re.sub(r"(-\d+)*\.\w+$", "", one.origin.file) for one in (later, earlier)}
    return len(names) == 1 or later.origin.is_late > earlier.origin.is_late


def _listed(paths: Sequence[str]) -> str:
    rest = len(paths) - _MOST_NAMED
    return ", ".join(paths[:_MOST_NAMED]) + (f" and {rest} more" if rest > 0 else "")
