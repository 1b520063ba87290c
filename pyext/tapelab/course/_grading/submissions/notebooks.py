"""The notebooks among one student's files, and inside the student's own zips."""

import io
from collections.abc import Callable
from dataclasses import dataclass

from tapelab.course._grading.submissions.entries import MB, Entry, Refused, in_zip
from tapelab.course._grading.submissions.names import Origin, from_platform
from tapelab.course._grading.submissions.students import Submission, is_clutter

_STUDENT_LIMIT = 200 * MB
_MOST_NESTED_ZIPS = 3
_MOST_NOTEBOOKS = 500
_BYTES_TO_RECOGNISE = 1000


@dataclass(frozen=True)
class Notebook:
    path: str
    content: bytes
    origin: Origin


class Contents:
    """What is wrong with a file goes in `refusals`, and the rest are still read."""

    def __init__(self, submission: Submission) -> None:
        self.notebooks: list[Notebook] = []
        self.others: list[str] = []
        self.refusals: list[str] = []
        self._left = _STUDENT_LIMIT
        for origin, entry in submission.files:
            self._add(origin, entry, zips=())
        if not submission.platform and self._are_of_several_students():
            self.notebooks = []
            self.refusals = ["This is a whole class's download. Give it to `grade` by itself."]

    def _add(self, origin: Origin, entry: Entry, zips: tuple[str, ...]) -> None:
        if entry.read is None or is_clutter(entry.parts):
            return
        name = "/".join(entry.parts) or origin.name
        path = "/".join((*zips, name))
        try:
            if name.lower().endswith(".zip"):
                for inner in self._unzipped(entry.read, entry.size, len(zips)):
                    self._add(origin, inner, (*zips, name))
            elif name.lower().endswith(".ipynb") or _starts_as_a_notebook(entry.read):
                if len(self.notebooks) == _MOST_NOTEBOOKS:
                    raise Refused(f"comes after {_MOST_NOTEBOOKS} other notebooks")
                self.notebooks.append(Notebook(path, self._take(entry.read, entry.size), origin))
            else:
                self.others.append(path)
        except Refused as reason:
            self.refusals.append(f"{path} {reason}.")

    def _unzipped(self, read: Callable[[int], bytes], size: int, depth: int) -> list[Entry]:
        if depth == _MOST_NESTED_ZIPS:
            raise Refused(f"lies inside {depth} other zips")
        return in_zip(io.BytesIO(self._take(read, size)), _STUDENT_LIMIT)

    def _take(self, read: Callable[[int], bytes], size: int) -> bytes:
        if size > self._left:
            raise Refused(f"takes the submission past {_STUDENT_LIMIT // MB} MB")
        self._left -= size
        return read(size)

    def _are_of_several_students(self) -> bool:
        parts = (part for notebook in self.notebooks for part in notebook.path.split("/"))
        return len({origin.owner for origin in map(from_platform, parts) if origin}) > 1


def _starts_as_a_notebook(read: Callable[[int], bytes]) -> bool:
    """Browsers save them as .json or .txt, and students drop the suffix."""
    start = read(_BYTES_TO_RECOGNISE).lstrip(b"\xef\xbb\xbf \t\r\n")
    return start.startswith(b"{") and (b'"cells"' in start or b'"nbformat' in start)
