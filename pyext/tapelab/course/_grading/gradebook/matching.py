"""Which rows of a gradebook a submission belongs to. In doubt, it belongs to none."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from tapelab.course._grading.gradebook.layouts import Gradebook, Row
from tapelab.course._grading.submissions.students import Submission


@dataclass(frozen=True)
class Match:
    rows: Sequence[Row] = ()  # several for a group
    remark: str = ""  # why there are none, or what the teacher should check
    is_by_name: bool = False


def matches(submissions: Sequence[Submission], gradebook: Gradebook) -> dict[str, Match]:
    """By student. A row that two submissions claim goes to neither."""
    found = {one.student: _match(one, gradebook) for one in submissions}
    claims = Counter(row for match in found.values() for row in match.rows)
    contested = Match(remark="Another submission fits the same row.")
    return {
        student: contested if any(claims[row] > 1 for row in match.rows) else match
        for student, match in found.items()
    }


def _match(submission: Submission, gradebook: Gradebook) -> Match:
    rows, name = gradebook.rows, _letters(submission.name)
    if submission.platform and submission.platform == gradebook.platform:
        # A group's id is counted apart from the participants', and may equal one of theirs.
        if submission.platform == "Moodle" and (members := _members(submission, rows)):
            return Match(members)
        return _by_id(submission, rows)
    if not submission.platform:
        known = [row for row in rows if submission.name.casefold() in _logins(row)]
        if len(known) == 1:
            return Match(known)
    namesakes = [row for row in rows if name in _spellings(row.name)]
    if submission.id:
        namesakes = [row for row in namesakes if submission.id in row.details] or namesakes
    if len(namesakes) > 1:
        return Match(remark=f"{len(namesakes)} rows have this name.")
    return Match(namesakes, is_by_name=True) if namesakes else Match(remark="No row has this name.")


def _members(submission: Submission, rows: Sequence[Row]) -> list[Row]:
    name = _letters(submission.name)
    if any(row.id == submission.id and name in _spellings(row.name) for row in rows):
        return []
    return [row for row in rows if name and name in map(_letters, row.details)]


def _by_id(submission: Submission, rows: Sequence[Row]) -> Match:
    found = [row for row in rows if row.id and row.id == submission.id]
    if len(found) != 1:
        count = f"{len(found)} rows have" if found else "No row has"
        return Match(remark=f"{count} the id {submission.id or 'of this submission'}.")
    name, theirs = _letters(submission.name), _spellings(found[0].name)
    if any(name in spelling or spelling in name for spelling in theirs):
        return Match(found)
    return Match(found, f"It has the id of {found[0].name}, under another name.")


def _logins(row: Row) -> set[str]:
    details = {detail.casefold() for detail in row.details}
    return details | {detail.partition("@")[0] for detail in details}


@cache
def _spellings(name: str) -> frozenset[str]:
    """With the family name first or last, however many words it has."""
    words = [_letters(word) for word in name.replace(",", " ").split()]
    return frozenset("".join(words[i:] + words[:i]) for i in range(len(words))) - {""}


@cache
def _letters(name: str) -> str:
    """The names of files lose case, spaces and punctuation, and sometimes accents."""
    return "".join(
        character
        for character in unicodedata.normalize("NFKD", name.casefold())
        if unicodedata.category(character)[0] in "LMN" and not "\u0300" <= character <= "\u036f"
    )
