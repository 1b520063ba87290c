"""The marks as a CSV, and a page of feedback for each student."""

import csv
import io
from collections.abc import Sequence
from html import escape

from tapelab.course._checking.verdict import Verdict
from tapelab.course._grading.marking import Result
from tapelab.course._homework import Task

_STARTS_A_FORMULA = tuple("=+-@\t\r'")
_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>{title}</title>
<style>body {{ font: 16px/1.5 system-ui, sans-serif; max-width: 46em; margin: 2em auto }}
h2 {{ font-size: 1.1em; margin: 1.5em 0 .3em }}
h2 span {{ float: right; font-weight: normal }}</style>
<h1>{title}</h1>
{body}
</html>
"""


def marks_of(result: Result, tasks: Sequence[Task]) -> list[float]:
    return [task.points if result.verdicts.get(i) else 0 for i, task in enumerate(tasks)]


def as_csv(results: Sequence[Result], tasks: Sequence[Task]) -> bytes:
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow(["student", "status", "total", "out of", *(t.name for t in tasks), "detail"])
    for result in results:
        marks = marks_of(result, tasks)
        figures = [f"{x:g}" for x in (sum(marks), sum(task.points for task in tasks), *marks)]
        table.writerow([_as_text(result.student), result.status, *figures, _as_text(result.detail)])
    # The mark at the start is how Excel knows that it is UTF-8.
    return text.getvalue().encode("utf-8-sig", "backslashreplace")


def _as_text(words: str) -> str:
    """A spreadsheet would run `=1+1`, and would make 42 of the student number 0042."""
    looks_numeric = words.strip().replace(".", "").isdigit() and words.startswith("0")
    return (
        f"'{words}" if words.lstrip(" ").startswith(_STARTS_A_FORMULA) or looks_numeric else words
    )


def feedback_page(result: Result, tasks: Sequence[Task], assignment: str) -> bytes:
    marks = marks_of(result, tasks)
    parts = [f"<p><b>{sum(marks):g} of {sum(task.points for task in tasks):g} points</b></p>"]
    if result.detail:
        parts.append(f"<p>{result.status.capitalize()}. {escape(result.detail)}</p>")
    for i, (task, mark) in enumerate(zip(tasks, marks, strict=True)):
        verdict = result.verdicts.get(i, Verdict("unattempted", "It was not reached."))
        parts.append(f"<h2>{escape(task.name)} <span>{mark:g} of {task.points:g}</span></h2>")
        parts.append(verdict._repr_html_())
    page = _PAGE.format(title=escape(f"{assignment}: {result.student}"), body="\n".join(parts))
    return page.encode("utf-8", "backslashreplace")
