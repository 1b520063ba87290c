"""marks.csv: a row for each student."""

import csv
import io
from collections.abc import Sequence

from tapelab.course._grading.outcome import Outcome

_STARTS_A_FORMULA = tuple("=+-@\t\r'")


def as_csv(outcomes: Sequence[Outcome], exercises: Sequence[str]) -> bytes:
    text = io.StringIO()
    table = csv.writer(text)
    about = ["detail", "name", "id", "late", "file"]
    table.writerow(["student", "status", "total", "out of", *exercises, *about])
    for one in outcomes:
        figures = [f"{x:g}" for x in (one.total, one.out_of, *one.marks)]
        words = [one.result.detail, one.name, one.id, "yes" if one.is_late else "", one.file]
        table.writerow([_as_text(one.student), one.result.status, *figures, *map(_as_text, words)])
    # The mark at the start is how Excel knows that it is UTF-8.
    return text.getvalue().encode("utf-8-sig", "backslashreplace")


def _as_text(words: str) -> str:
    """A spreadsheet would run `=1+1`, and would make 42 of the student number 0042."""
    looks_numeric = words.strip().replace(".", "").isdigit() and words.startswith("0")
    return (
        f"'{words}" if words.lstrip(" ").startswith(_STARTS_A_FORMULA) or looks_numeric else words
    )
