"""A page of feedback for each student, and one page for the teacher."""

import os
import re
import statistics
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from tapelab.course._grading.gradebook.filling import Filled
from tapelab.course._grading.outcome import Outcome
from tapelab.course._grading.reports.misses import exercise_summaries


def feedback_file(outcome: Outcome) -> str:
    name = outcome.student
    if os.name == "nt":
        name = re.sub(r'[<>:"|?*]', lambda found: f"%{ord(found[0]):02X}", name)
    return f"feedback/{name}.html"


def feedback_page(title: str, names: Sequence[str], outcome: Outcome) -> bytes:
    exercises = zip(names, outcome.points, outcome.marks, outcome.result.exercises, strict=False)
    return _page("feedback", f"{title}: {outcome.name}", outcome=outcome, exercises=exercises)


def summary_page(
    title: str, names: Sequence[str], outcomes: Sequence[Outcome], upload: Filled | None, seed: int
) -> bytes:
    marked = [outcome for outcome in outcomes if outcome.result.exercises]
    totals = [outcome.total for outcome in marked] or [0]
    return _page(
        "summary",
        f"{title}: how the class did",
        outcomes=outcomes,
        marked=marked,
        mean=statistics.mean(totals),
        median=statistics.median(totals),
        exercises=exercise_summaries(names, marked),
        to_look_at=[one for one in outcomes if one.result.status != "marked" or one.result.detail],
        upload=upload,
        seed=seed,
    )


def _page(template: str, title: str, **values: object) -> bytes:
    page = _TEMPLATES.get_template(f"{template}.html.j2").render(title=title, **values)
    return page.encode("utf-8", "backslashreplace")


def _with_code(message: str) -> Markup:
    return Markup(re.sub(r"`([^`]*)`", r"<code>\1</code>", str(escape(message))))


_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "figure": lambda number: f"{round(number, 2):g}",
    "heading": lambda status: status.replace("unattempted", "not attempted").capitalize(),
    "feedback_file": feedback_file,
    "with_code": _with_code,
}
