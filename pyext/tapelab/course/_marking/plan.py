"""Which cells are run, and after which of them each answer is marked.

An answer is marked right after its cell, so that nothing later can spoil it, and again after each
cell that gives it anew. The last attempt counts.
"""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from tapelab.course._cells import names_bound, names_read, tree_of
from tapelab.course._marking.cells import Cell, students_cells
from tapelab.course._marking.job import Job

_MOST_ATTEMPTS = 5  # at one exercise: the first, and the last few
_COURSE = "tapelab.course._checks."


@dataclass(frozen=True)
class Attempt:
    task: int
    after: Cell
    answers: Sequence[ast.expr]
    code: str
    # False where the name may mean something else by now. It then counts only if nothing else does.
    is_certain: bool = True


class Plan:
    def __init__(self, job: Job) -> None:
        self._tasks = job.tasks
        self._teachers = [Cell(cell.source, job.tasks, cell) for cell in job.teachers]
        given = [cell for cell in job.teachers if "solution" not in cell.tags]
        self.cells = [*students_cells(job.students, given, job.tasks)]
        self._names = [_names_in(task.answers) for task in job.tasks]
        self.attempts: list[Attempt] = []
        for index in range(len(job.tasks)):
            found = [*self._attempts_at(index)]
            self.attempts += found[:1] + found[1:][1 - _MOST_ATTEMPTS :]

    @property
    def seems_unrelated(self) -> bool:
        """It has code, but calls none of the checks, and either calls others or has no answer."""
        if not self.cells or any(cell.checks for cell in self.cells):
            return False
        return not self.attempts or any(cell.calls_some_check for cell in self.cells)

    def is_defined_as(self, task: int, kind: type[ast.stmt]) -> bool:
        """Whether the teacher writes one of its answers as such a statement."""
        statements = (node for cell in self._teachers for node in cell.tree.body)
        return any(isinstance(x, kind) and names_bound(x) & self._names[task] for x in statements)

    def cells_to_run(self) -> list[Cell]:
        """A lesson says which cells its exercises need, and its other cells may train for long."""
        is_a_lesson = all(task.module.startswith(_COURSE) for task in self._tasks)
        marked, needed = {attempt.after for attempt in self.attempts}, set[str]()
        chosen: list[Cell] = []
        for cell in reversed(self.cells):
            tags = cell.original.tags if cell.original else ()
            is_for_show = is_a_lesson and cell.is_unchanged and "setup" not in tags
            is_needed = not is_for_show or bool(needed & (cell.binds | cell.changes))
            if cell in marked or (chosen and is_needed):
                chosen.append(cell)
                needed |= cell.reads
        return chosen[::-1]

    def _attempts_at(self, task: int) -> Iterator[Attempt]:
        answers, last = self._tasks[task].answers, None
        start = next((i for i, cell in enumerate(self.cells) if task in cell.checks), 0)
        is_taken = is_stale = (
            False  # by another use of its name; since a value that it reads changed
        )
        for position, cell in enumerate(self.cells):
            answers = cell.checks.get(task, answers)
            names, is_called = _names_in(answers), task in cell.checks
            is_given = bool(names & (cell.binds | cell.changes))
            if position < start:
                is_own = not (cell.is_unchanged or cell.checks or self._is_shared(task))
                if is_given and is_own and self.cells[start].is_unchanged:  # above the starter
                    yield Attempt(task, cell, answers, cell.source, is_certain=False)
                continue
            if self._is_of_another_exercise(position, task, names):
                is_taken = is_taken or is_given
                if is_given and not (cell.is_unchanged or self._is_shared(task)):
                    yield Attempt(task, cell, answers, cell.source, is_certain=False)
                continue
            helpers = self._read_by(names, position) - names if last else set[str]()
            is_new = last is None or _text(answers) != _text(last.answers)
            is_stale = is_stale or bool(helpers & (cell.binds | cell.changes))
            if is_given or helpers & cell.defines or (is_called and (is_new or is_stale)):
                is_anew = is_given and (is_called or not self._is_reused(task))
                code = self._code_of(names, position)
                last = Attempt(task, cell, answers, code, is_anew or not is_taken)
                yield (
                    last
                    if is_called or is_given
                    else replace(last, code=f"{code}\n\n{cell.source}")
                )
                is_taken, is_stale = is_taken and not is_anew, False

    def _is_of_another_exercise(self, position: int, task: int, names: set[str]) -> bool:
        """Or one of the teacher's examples."""
        cell = self.cells[position]
        if cell.checks:
            return task not in cell.checks
        if cell.original and (
            cell.is_unchanged or names & names_bound(tree_of(cell.original.source))
        ):
            return any(task in earlier.checks for earlier in self.cells[:position])
        for later in self.cells[position + 1 :]:  # does it prepare another check's answer?
            if later.binds & names or task in later.checks:
                return False
            if any(_names_in(answers) & names & cell.binds for answers in later.checks.values()):
                return True
        return False

    def _is_shared(self, task: int) -> bool:
        return sum(bool(names & self._names[task]) for names in self._names) > 1

    def _is_reused(self, task: int) -> bool:
        """Whether the teacher's notebook gives one of its names another meaning further down."""
        start = next(i for i, cell in enumerate(self._teachers) if task in cell.checks)
        below = (cell for cell in self._teachers[start:] if task not in cell.checks)
        return self._is_shared(task) or any(
            cell.binds & self._names[task] and (cell.checks or not _is_a_solution(cell))
            for cell in below
        )

    def _last_to_bind(self, names: set[str], position: int) -> list[Cell]:
        earlier = self.cells[position::-1]
        found = {next((cell for cell in earlier if name in cell.binds), None) for name in names}
        return [cell for cell in reversed(earlier) if cell in found]

    def _read_by(self, names: set[str], position: int) -> set[str]:
        """What the statements that bind these names read, and so on."""
        statements = [node for cell in self.cells[: position + 1] for node in cell.tree.body]
        binders = {name: node for node in statements for name in names_bound(node)}
        found, waiting = set[str](), set(names)
        while waiting:
            found.add(name := waiting.pop())
            if name in binders and not isinstance(binders[name], ast.Import | ast.ImportFrom):
                waiting |= names_read(binders[name]) - found
        imports = (x for x in binders.values() if isinstance(x, ast.Import | ast.ImportFrom))
        return found.difference(*map(names_bound, imports))

    def _code_of(self, names: set[str], position: int) -> str:
        cells = self._last_to_bind(names, position)
        written = [cell for cell in cells if not cell.is_unchanged] or cells[-1:]
        return "\n\n".join(cell.source for cell in written or [self.cells[position]])


def _is_a_solution(cell: Cell) -> bool:
    return cell.original is not None and "solution" in cell.original.tags


def _names_in(answers: Sequence[ast.expr]) -> set[str]:
    return set[str]().union(*map(names_read, answers))


def _text(answers: Sequence[ast.expr]) -> list[str]:
    return [*map(ast.unparse, answers)]
