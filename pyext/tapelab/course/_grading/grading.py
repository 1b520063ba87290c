"""A whole class: from the platform's download to the marks, the feedback and the gradebook."""

import contextlib
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tapelab.common.bad_input import BadInput
from tapelab.course._grading.class_marker import ClassMarker, usable_cores
from tapelab.course._grading.gradebook.filling import Filled, filled
from tapelab.course._grading.gradebook.layouts import Gradebook
from tapelab.course._grading.gradebook.matching import Match, matches
from tapelab.course._grading.marking import Marker
from tapelab.course._grading.outcome import Outcome
from tapelab.course._grading.reports import console
from tapelab.course._grading.reports.marks_csv import as_csv
from tapelab.course._grading.reports.pages import feedback_file, feedback_page, summary_page
from tapelab.course._grading.saved_results import SavedResults, conditions_of
from tapelab.course._grading.submissions.students import Submission, submissions_in
from tapelab.course._homework import Homework
from tapelab.recording.safe_write import write_whole

SO_FAR = "marks-so-far.csv"


@dataclass(frozen=True)
class Options:
    output: Path
    seconds: float
    seed: int | None
    data: Sequence[Path]
    confined: bool
    jobs: int | None


def grade(notebook: Path, source: Path, gradebook: Gradebook | None, options: Options) -> None:
    """All that can be wrong with the teacher's input is reported before anything is marked."""
    output, seconds, data = options.output, options.seconds, options.data
    saved, homework = SavedResults(output, options.seed), Homework(notebook)
    teachers = [output, notebook, *homework.modules, *data]
    teachers += [gradebook.table.path] if gradebook else []
    with submissions_in(source, but=teachers) as submissions:
        matched = _matched(submissions, gradebook) if gradebook else {}
        private = [source, output, *([gradebook.table.path] if gradebook else [])]
        marker = Marker(
            homework, saved.seed, seconds, data, confined=options.confined, private=private
        )
        for doubt in marker.doubts():
            print(f"Warning: {doubt}", file=sys.stderr)
        names, jobs = [task.name for task in marker.tasks], options.jobs or usable_cores()
        news = saved.begin(conditions_of(homework, seconds, data))
        progress = console.Progress(len(submissions), jobs, saved.seed, news)
        outcomes: list[Outcome] = []
        running = ClassMarker(homework, marker, saved).outcomes(submissions, jobs)
        with contextlib.closing(running):
            for outcome in running:
                outcomes.append(_as_enrolled(outcome, matched.get(outcome.student, Match())))
                outcomes.sort(key=lambda one: one.student.casefold())
                write_whole({output / SO_FAR: as_csv(outcomes, names)})
                progress.show(outcome)
    upload = filled(gradebook, matched, outcomes) if gradebook else None
    _write(output, notebook.stem, names, outcomes, upload, saved.seed)
    saved.remove()
    console.show_end(output, outcomes, upload, saved.seed)


def _matched(submissions: Sequence[Submission], gradebook: Gradebook) -> Mapping[str, Match]:
    matched = matches(submissions, gradebook)
    if not any(match.rows for match in matched.values()):
        student, match = next(iter(matched.items()))
        raise BadInput(
            f"No submission matches a row of {gradebook.table.path}. Is it this assignment's? "
            f"The first is {student}: {match.remark}"
        )
    return matched


def _as_enrolled(outcome: Outcome, match: Match) -> Outcome:
    """The gradebook spells a name in full, and Moodle says only there who was late."""
    if len(match.rows) != 1 or match.remark:
        return outcome
    (row,) = match.rows
    is_late = outcome.is_late or row.is_late
    return replace(outcome, name=row.name, id=outcome.id or row.id, is_late=is_late)


def _write(
    output: Path,
    title: str,
    names: Sequence[str],
    outcomes: Sequence[Outcome],
    upload: Filled | None,
    seed: int,
) -> None:
    files = {output / feedback_file(one): feedback_page(title, names, one) for one in outcomes}
    files[output / "summary.html"] = summary_page(title, names, outcomes, upload, seed)
    if upload:
        files[output / "gradebook.csv"] = upload.content
    (output / "feedback").mkdir(exist_ok=True)
    write_whole(files)
    (output / SO_FAR).replace(output / "marks.csv")  # last, as it says that the run has finished
