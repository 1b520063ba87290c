"""The files in a folder or a zip. No zip is unpacked to disk, and no link is followed."""

import contextlib
import os
import re
import stat
import threading
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

MB = 10**6
_MOST_FILES = 100_000
_DEEPEST = 100  # well within what Python can recurse
_HAS_A_PASSWORD, _HAS_A_UTF8_NAME = 0x1, 0x800  # among a zip entry's flags
# Python inflates the other methods without a bound, whatever size the zip declares.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, OSError, ValueError)
_ZIP_LOCK = threading.Lock()  # all the threads read from the one zip of the class


class Refused(Exception):
    """A file that will not be read. The message goes on from the file's name."""


@dataclass(frozen=True)
class Entry:
    parts: tuple[str, ...]
    size: int = 0
    read: Callable[[int], bytes] | None = None  # at most so many bytes; a folder has none


def in_folder(folder: Path, but: set[Path], above: tuple[str, ...] = ()) -> Iterator[Entry]:
    """Everything below it, except the resolved paths in `but`."""
    for path in sorted(set(folder.iterdir()) - but):
        parts = (*above, _tidy(os.fsencode(path.name).decode(errors="replace")))
        try:
            about = path.lstat()
            if len(parts) > _DEEPEST:
                yield Entry(parts, 0, partial(_refuse, f"lies inside {_DEEPEST} folders"))
            elif stat.S_ISDIR(about.st_mode):
                yield from [Entry(parts), *in_folder(path, but, parts)]
            elif stat.S_ISREG(about.st_mode):
                yield Entry(parts, about.st_size, partial(_read_file, path))
            else:
                yield Entry(parts, 0, partial(_refuse, "is a link or a device, and not a file"))
        except OSError as error:
            yield Entry(parts, 0, partial(_refuse, f"cannot be read: {error.strerror}"))


def in_zip(file: IO[bytes], limit: int) -> list[Entry]:
    """Refuses the whole zip if any of it is unsafe, or if it holds more than `limit` bytes."""
    try:
        archive = zipfile.ZipFile(file)
    except _DAMAGE:
        raise Refused("is damaged, or is not a zip") from None
    members = archive.infolist()
    if len(members) > _MOST_FILES:
        raise Refused(f"holds more than {_MOST_FILES:,} files")
    if sum(member.file_size for member in members) > limit:
        raise Refused(f"unpacks to more than {limit / MB:,.0f} MB")
    entries = (_entry_of(archive, member) for member in members)
    return [entry for entry in entries if entry.parts]


def _entry_of(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Entry:
    name = _name_of(member)
    parts = tuple(part for part in name.split("/") if part not in ("", "."))
    if ".." in parts or re.match(r"/|[A-Za-z]:", name):
        raise Refused(f"holds {name}, which lies outside its folder")
    if stat.S_ISLNK(member.external_attr >> 16):
        raise Refused(f"holds {name}, which is a link")
    if name.endswith("/"):
        return Entry(parts)
    return Entry(parts, member.file_size, partial(_read_member, archive, member))


def _name_of(member: zipfile.ZipInfo) -> str:
    name = member.filename
    if not member.flag_bits & _HAS_A_UTF8_NAME:  # many programs write UTF-8 without saying so
        with contextlib.suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return _tidy(name.replace("\\", "/"))


def _tidy(name: str) -> str:
    """A Mac writes é as two characters. Control characters would reach the teacher's terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", unicodedata.normalize("NFC", name))


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, count: int) -> bytes:
    if member.flag_bits & _HAS_A_PASSWORD:
        raise Refused("needs a password")
    if member.compress_type not in _METHODS:
        raise Refused("is compressed by another method than the usual one, Deflate")
    try:
        with _ZIP_LOCK, archive.open(member) as file:
            return file.read(count)
    except _DAMAGE:
        raise Refused("is damaged") from None


def _read_file(path: Path, count: int) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(count)
    except OSError as error:
        raise Refused(f"cannot be read: {error.strerror}") from None


def _refuse(reason: str, count: int) -> bytes:
    raise Refused(reason)
