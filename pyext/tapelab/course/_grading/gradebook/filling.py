"""The copy of a gradebook that is uploaded, and all that the teacher should know about it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tapelab.course._grading.gradebook.layouts import Gradebook, Row
from tapelab.course._grading.gradebook.matching import Match
from tapelab.course._grading.gradebook.table import number_in
from tapelab.course._grading.outcome import Outcome

_NOT_TO_BE_MARKED = ("EX", "N/A")  # on Canvas: excused, and not assigned


@dataclass(frozen=True)
class Filled:
    content: bytes
    summary: str
    lists: dict[str, list[str]]  # by heading


def filled(book: Gradebook, matches: Mapping[str, Match], outcomes: Sequence[Outcome]) -> Filled:
    cells: dict[int, str] = {}
    unmatched, left, to_check, by_name = [], [], [], []
    for outcome in outcomes:
        student, match = outcome.student, matches[outcome.student]
        if not match.rows:
            unmatched.append(f"{student}: {match.remark}")
        elif match.remark:
            to_check.append(f"{student}: {match.remark}")
        for row in match.rows:
            old, new = book.table.cell(row.line, book.column), _scaled(outcome, book)
            if old.upper() in _NOT_TO_BE_MARKED:
                left.append(f"{_called(row)}: The gradebook has {old}.")
            elif not outcome.result.exercises:
                left.append(f"{_called(row)}: Nothing could be marked ({outcome.result.status}).")
            else:
                cells[row.line] = new
                if old not in ("", "-") and number_in(old) != number_in(new):
                    to_check.append(f"{_called(row)}: {new} replaces {old}.")
                if match.is_by_name:
                    by_name.append(f"{student}: {row.name}")
    claimed = {row for match in matches.values() for row in match.rows}
    lists = {
        "Submissions that match no row": unmatched,
        "Rows that match no submission": [_called(row) for row in book.rows if row not in claimed],
        "Rows left as they were": left,
        "Filled in, but check": to_check,
        "Matched by name alone": by_name,
    }
    summary = (
        f'Filled in "{book.table.header[book.column]}" for {len(cells)} of {len(book.rows)} '
        f"students, out of {book.maximum:g}."
    )
    content = book.table.with_cells(book.column, cells)
    return Filled(content, summary, {heading: some for heading, some in lists.items() if some})


def _scaled(outcome: Outcome, book: Gradebook) -> str:
    share = outcome.total / outcome.out_of if outcome.out_of else 0
    text = f"{share * book.maximum:.2f}"
    return text.replace(".", ",") if book.table.has_decimal_commas else text


def _called(row: Row) -> str:
    return row.name if row.name.endswith(row.id) else f"{row.name} ({row.id})"
