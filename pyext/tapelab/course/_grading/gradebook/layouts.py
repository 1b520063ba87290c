"""Where a gradebook keeps its students, the assignment's column and its maximum.

Canvas's export       Student, ID, SIS Login ID, Section, Week 3 (812), ...
                      and above the students, rows such as "Manual Posting" and "Points Possible"
Moodle's worksheet    Identifier, Full name, Email address, Status, Group, Grade, Maximum grade, ...
Moodle's export       First name, Last name, ID number, ..., Assignment: Week 3 (Real), ...

Moodle translates its column names, so its files are recognised by their shape.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from tapelab.common.bad_input import BadInput
from tapelab.course._grading.gradebook.table import Table, number_in
from tapelab.course._grading.submissions.names import Platform

_PARTICIPANT = re.compile(r"([^\d@]{3,}?)\s*(\d+)")  # "Participant 31", "Teilnehmer/in31"
_IN_BRACKETS = re.compile(r"\s*\([^()]*\)$")


@dataclass(frozen=True)
class Row:
    line: int
    name: str
    id: str = ""  # the one that the platform also puts in the names of files
    details: tuple[str, ...] = ()  # such as a login, an email address or a group
    is_late: bool = False


@dataclass(frozen=True)
class Gradebook:
    table: Table
    platform: Platform | None  # whose ids its rows have
    rows: list[Row]
    column: int
    maximum: float


def gradebook_in(
    table: Table, assignment: str, column: str | None = None, maximum: float | None = None
) -> Gradebook:
    """`column` and `maximum` are the teacher's word, where the file does not say."""
    chosen = None if column is None else _column_called(column, table)
    if table.header[0].casefold() in ("student", "lastname") and table.find("ID") in (1, 2):
        return _of_canvas(table, assignment, chosen, maximum)
    return _of_worksheet(table, chosen, maximum) or _of_export(table, assignment, chosen, maximum)


def _of_canvas(table: Table, title: str, column: int | None, maximum: float | None) -> Gradebook:
    header, cell = table.header, table.cell
    if column is None:
        assignments = [i for i, name in enumerate(header) if re.search(r"\(\d+\)$", name)]
        column = _column_for(title, assignments, table)
    at_id = table.find("ID") or 1
    logins = [i for i, name in enumerate(header) if name.endswith("ID")]
    rows, possible = [], ""
    for line in table.lines:
        name = ", ".join(filter(None, (cell(line, i) for i in range(at_id))))
        if name.casefold() == "points possible":
            possible = cell(line, column)
        elif name or cell(line, at_id):
            user = cell(line, at_id).removesuffix(".0")  # as pandas saves a column with gaps
            rows.append(Row(line, name, user, tuple(cell(line, i) for i in logins)))
    return Gradebook(table, "Canvas", rows, column, maximum or _maximum(possible, table, column))


def _of_worksheet(table: Table, column: int | None, maximum: float | None) -> Gradebook | None:
    cell = table.cell
    people = {line: m for line in table.lines if (m := _PARTICIPANT.fullmatch(cell(line, 0)))}
    if 2 * len(people) <= len(table.lines):
        return None
    if table.find("Scale"):
        raise BadInput(f"{table.path} is graded on a scale. Set the assignment's grade to points.")
    at_maximum = table.find("Maximum grade") or _maximum_column(table, list(people))
    if at_maximum is None:
        return None
    column = column or table.find("Grade") or at_maximum - 1
    at_status = table.find("Status")
    # With anonymous marking, the status stands where the name would.
    is_anonymous = at_status == 1 if at_status else at_maximum < 4
    rows = [
        Row(
            line,
            name=cell(line, 0 if is_anonymous else 1),
            id=found[2],
            details=tuple(cell(line, i) for i in range(2, at_maximum - 1)),
            is_late=at_status is not None and "late" in cell(line, at_status).split(),
        )
        for line, found in people.items()
    ]
    stated = cell(rows[0].line, at_maximum)
    return Gradebook(table, "Moodle", rows, column, maximum or _maximum(stated, table, column))


def _maximum_column(table: Table, lines: Sequence[int]) -> int | None:
    """It has the same number in every row, and follows the grades. An export's names end in ")"."""
    for column in reversed(range(2, len(table.header))):
        numbers = {number_in(table.cell(line, column)) for line in lines}
        grades = {table.cell(line, column - 1) for line in lines} - {"", "-"}
        is_constant = len(numbers) == 1 and all(numbers)
        follows_grades = None not in map(number_in, grades)
        if is_constant and follows_grades and not table.header[column - 1].endswith(")"):
            return column
    return None


def _of_export(table: Table, title: str, column: int | None, maximum: float | None) -> Gradebook:
    """Moodle's, or any table that says who its students are before it gives their marks."""
    header = table.header
    items = [i for i, name in enumerate(header) if _IN_BRACKETS.search(name)]
    if column is None:
        in_points = [i for i in items if not re.search(r"(?i)\((percentage|letter)\)$", header[i])]
        # An activity is "Assignment: Week 3 (Real)", and a total has no colon.
        activities = [i for i in in_points if ":" in header[i]]
        column = _column_for(title, activities or range(len(header)), table)
    about = range(min([column, *items]))
    named = [i for i in about if re.search(r"(?i)(?<!user)(?<!user )name|^student$", header[i])]
    named = named or list(about[:2])
    rows = [
        Row(
            line,
            name=" ".join(table.cell(line, i) for i in named).strip(),
            details=tuple(table.cell(line, i) for i in about),
        )
        for line in table.lines
    ]
    return Gradebook(table, None, rows, column, maximum or _maximum("", table, column))


def _column_called(name: str, table: Table) -> int:
    titles = [(title, _IN_BRACKETS.sub("", title)) for title in map(str.casefold, table.header)]
    found = [i for i, forms in enumerate(titles) if name.strip().casefold() in forms]
    if len(found) != 1:
        raise BadInput(
            f'{table.path} has {len(found) or "no"} columns called "{name}". '
            f"Its columns are {_quoted(table, range(len(titles)))}."
        )
    return found[0]


def _column_for(assignment: str, columns: Sequence[int], table: Table) -> int:
    """The only one, or the only one that is named after the notebook: week3 is "Week 03"."""
    wanted = _spaced(assignment)
    named = [i for i in columns if wanted in _spaced(_IN_BRACKETS.sub("", table.header[i]))]
    if len(named or columns) != 1:
        raise BadInput(
            f"Say with --column which column of {table.path} takes the marks: "
            f"{_quoted(table, named or columns or range(len(table.header)))}."
        )
    return (named or columns)[0]


def _spaced(title: str) -> str:
    words = re.findall(r"\d+|[^\W\d_]+", title.casefold())
    return f" {' '.join(word.lstrip('0') or '0' for word in words)} "


def _maximum(cell: str, table: Table, column: int) -> float:
    number = number_in(cell)
    if not number or re.fullmatch(r"\d{1,3}[.,]\d{3}", cell):  # 1,000 is one or a thousand
        said = f'gives "{cell}" as' if cell else "does not give"
        raise BadInput(
            f'{table.path} {said} the maximum of "{table.header[column]}". '
            "Say what full marks are with --out-of, as in --out-of 100."
        )
    return number


def _quoted(table: Table, columns: Sequence[int]) -> str:
    return ", ".join(f'"{table.header[i]}"' for i in columns if table.header[i])
