"""A student's cells, each with what it does and whose it is."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from tapelab.course import _cells
from tapelab.course._cells import Task, calls_in
from tapelab.course._marking.job import CodeCell


@dataclass(eq=False)
class Cell:
    source: str
    tasks: Sequence[Task]
    original: CodeCell | None = None  # the teacher's cell that it is, or was

    def __post_init__(self) -> None:
        try:
            self.tree, self.syntax_error = _cells.parse(self.source), ""
        except SyntaxError as error:
            where = f"Line {error.lineno}" if error.lineno else "Its cell"
            self.tree, self.syntax_error = ast.Module([], []), f"{where}: {error.msg}."

    @property
    def is_unchanged(self) -> bool:
        return self.original is not None and self.original.source.strip() == self.source.strip()

    @cached_property
    def binds(self) -> set[str]:
        """Of a cell that does not parse, the names that it seems meant to bind."""
        if not self.syntax_error:
            return _cells.names_bound(self.tree)
        found = re.findall(r"^(?:(?:def|class) +(\w+)|([\w, ]{1,200})=(?!=))", self.source, re.M)
        return {name for pair in found for name in re.findall(r"\w+", " ".join(pair))}

    @cached_property
    def defines(self) -> set[str]:
        return _cells.names_defined(self.tree)

    @cached_property
    def changes(self) -> set[str]:
        return _cells.names_changed(self.tree)

    @cached_property
    def reads(self) -> set[str]:
        return _cells.names_read(self.tree)

    @cached_property
    def checks(self) -> dict[int, list[ast.expr]]:
        """The answers that it hands to each check, by the task's position."""
        trees = [self.tree]
        if self.syntax_error:
            lines = self.source.splitlines()[-20:]
            trees = [_cells.tree_of(line.strip()) for line in lines if "(" in line]
        return {
            index: call.args[len(task.naming) :]
            if len(call.args) == len(task.call.args)
            else task.answers
            for tree in trees
            for call in calls_in(tree)
            for index, task in enumerate(self.tasks)
            if task.is_called_by(call)
        }

    @property
    def calls_some_check(self) -> bool:
        return any("check" in ast.unparse(call.func).lower() for call in calls_in(self.tree))


def students_cells(
    students: Sequence[CodeCell], teachers: Sequence[CodeCell], tasks: Sequence[Task]
) -> Iterator[Cell]:
    # Without ids of their own, cells are numbered, and a new one shifts the numbers.
    by_id = {cell.id: cell for cell in teachers if not re.fullmatch(r"(cell-\d+)?", cell.id)}
    by_source = {cell.source.strip(): cell for cell in teachers}
    for typed in students:
        original = by_source.get(typed.source.strip()) or by_id.get(typed.id)
        if typed.source.strip():
            yield from _split(Cell(typed.source, tasks, original))


def _split(cell: Cell) -> Iterator[Cell]:
    """After each check, if there are several, since two exercises may use the same name."""
    last_lines = {
        index: call.end_lineno or 0
        for call in calls_in(cell.tree)
        for index, task in enumerate(cell.tasks)
        if task.is_called_by(call) and not call.col_offset
    }
    ends = sorted(last_lines.values())
    if len(ends) < 2 or re.search(r"^\s*%%", cell.source, re.M):
        yield cell
        return
    lines = cell.source.split("\n")
    for start, end in pairwise([0, *ends[:-1], len(lines)]):
        yield Cell("\n".join(lines[start:end]), cell.tasks)
