"""Sorting a class's files by student."""

import contextlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from tapelab.common.bad_input import BadInput
from tapelab.course._files import is_hidden
from tapelab.course._grading.submissions.entries import MB, Entry, Refused, in_folder, in_zip
from tapelab.course._grading.submissions.names import Origin, Platform, from_platform

_CLASS_LIMIT = 2000 * MB
_MOST_UPLOADS = 5  # that one student is likely to make
_LEFT_BY_WINDOWS = ("thumbs.db", "desktop.ini")
_MOST_BYTES_IN_A_NAME = 200  # file systems take 255


@dataclass(frozen=True)
class Submission:
    student: str  # no other in the class has it, and it can be a file's name
    name: str
    id: str
    platform: Platform | None
    files: list[tuple[Origin, Entry]]  # each by its path within the student's work


@contextlib.contextmanager
def submissions_in(source: Path, but: Iterable[Path] = ()) -> Iterator[list[Submission]]:
    """Their files can be read until the block ends. The paths in `but` are the teacher's own."""
    if source.is_dir():
        entries = list(in_folder(source.resolve(), {path.resolve() for path in but}))
        yield _by_student(_unwrapped(entries, is_a_zip=False), source)
        return
    if not source.exists():
        raise BadInput(f"There is no folder or zip {source}.")
    with source.open("rb") as file:
        try:
            entries = in_zip(file, _CLASS_LIMIT)
        except Refused as reason:
            raise BadInput(f"{source} is refused: it {reason}.") from None
        yield _by_student(_unwrapped(entries, is_a_zip=True), source)


def is_clutter(parts: tuple[str, ...]) -> bool:
    return is_hidden(Path(*parts)) or any(part.lower() in _LEFT_BY_WINDOWS for part in parts)


def _unwrapped(entries: list[Entry], is_a_zip: bool) -> list[Entry]:
    """Without clutter, or the one folder that zipping or unzipping puts around a class."""
    entries = [entry for entry in entries if _is_somebodys(entry.parts[0])]
    tops = {entry.parts[0] for entry in entries}
    if len(tops) != 1 or any(map(from_platform, tops)):
        return entries
    inside = [replace(entry, parts=entry.parts[1:]) for entry in entries if entry.parts[1:]]
    names = {entry.parts[0] for entry in inside if _is_somebodys(entry.parts[0])}
    is_a_class = any(map(from_platform, names)) or (is_a_zip and len(names) > 1)
    return _unwrapped(inside, is_a_zip=False) if is_a_class else entries


def _is_somebodys(name: str) -> bool:
    """A student who has only one name is often enrolled with a full stop for the other."""
    return not is_clutter((name,)) or (name.startswith(". ") and bool(from_platform(name)))


def _by_student(entries: list[Entry], source: Path) -> list[Submission]:
    if not entries:
        raise BadInput(f"There are no submissions in {source}.")
    origins = _origins(entries)
    owned: dict[object, list[tuple[Origin, Entry]]] = {}
    for entry in sorted(entries, key=lambda entry: entry.parts):
        origin = origins[entry.parts[0]]
        parts = (*filter(None, [origin.file]), *entry.parts[1:])
        owned.setdefault(origin.owner, []).append((origin, replace(entry, parts=parts)))
    people = [files[0][0] for files in owned.values()]
    return [
        Submission(label, who.name, who.id, who.platform, files)
        for label, who, files in zip(_labels(people), people, owned.values(), strict=True)
    ]


def _origins(entries: list[Entry]) -> dict[str, Origin]:
    """For each name at the top. One that no platform gave is the student's own."""
    folders = {entry.parts[0] for entry in entries if entry.parts[1:] or not entry.read}
    given = {entry.parts[0]: from_platform(entry.parts[0]) for entry in entries}
    on_canvas = {name: o for name, o in given.items() if o and o.platform == "Canvas"}
    # hw_3_1041_ada.ipynb looks like Canvas's, but would make one student of a whole class.
    if len(on_canvas) > _MOST_UPLOADS and len({o.owner for o in on_canvas.values()}) == 1:
        given |= dict.fromkeys(on_canvas)
    return {
        name: origin or (Origin(name) if name in folders else Origin(_stem(name), file=name))
        for name, origin in given.items()
    }


def _stem(file: str) -> str:
    return re.sub(r"(?i)\.ipynb$", "", PurePosixPath(file).stem)  # of ada.ipynb.txt too


def _labels(people: list[Origin]) -> Iterator[str]:
    """The name, with the id where two share it. Many file systems take Ada and ada for one."""
    names = [_as_a_file_name(who.name) or who.id or "unnamed" for who in people]
    counts, taken = Counter(map(str.casefold, names)), set()
    for name, who in zip(names, people, strict=True):
        label = f"{name} ({who.id[:20]})" if who.id and counts[name.casefold()] > 1 else name
        while label.casefold() in taken:
            label += "+"
        taken.add(label.casefold())
        yield label


def _as_a_file_name(name: str) -> str:
    return name.encode()[:_MOST_BYTES_IN_A_NAME].decode(errors="ignore")
