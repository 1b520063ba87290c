"""Putting a new build in place of an earlier one: what we put there goes, and nothing else."""

import contextlib
import hashlib
import json
import shutil
from collections.abc import Iterator
from pathlib import Path

from tapelab.common.bad_input import BadInput
from tapelab.course._homework import Homework
from tapelab.course._site.notebooks import for_lite

_MANIFEST = ".tapelab-site"  # each file of the build, with its digest
_OURS_BY_NAME = (
    "api/contents/**/all.json",
    "extensions/tapelab/**/*",
    "static/pyodide/tapelab-*.whl",
)


def check_is_free_or_ours(folder: Path) -> None:
    is_free = not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))
    if not (is_free or (folder / _MANIFEST).exists()):
        raise BadInput(f"{folder} is there already, and is not a site that tapelab built.")


def update(folder: Path, build: Path) -> None:
    wanted = {_place(file, build): _digest(file) for file in build.rglob("*") if file.is_file()}
    for place, digest in sorted(_built_earlier(folder).items()):
        if place not in wanted:
            _withdraw(folder, place, digest)
    folder.mkdir(parents=True, exist_ok=True)
    # First, so that a copy that is cut short leaves no file that the next build does not know.
    (folder / _MANIFEST).write_text(json.dumps(wanted, indent=0, sort_keys=True), encoding="utf-8")
    shutil.copytree(build, folder, dirs_exist_ok=True)


def _withdraw(folder: Path, place: str, digest: str) -> None:
    file = folder / place
    if not file.is_file() or folder.resolve() not in file.resolve().parents:
        return
    if _digest(file) != digest:
        print(f"{file} was edited after it was built, so it is still published. Move or delete it.")
        return
    file.unlink()
    if place.startswith("files/"):
        print(f"Removed {file}.")
    with contextlib.suppress(OSError):  # at the first folder that is not empty
        for parent in Path(place).parents[:-1]:
            (folder / parent).rmdir()


def _built_earlier(folder: Path) -> dict[str, str]:
    if not (folder / _MANIFEST).exists():
        return {}
    with contextlib.suppress(ValueError, TypeError):
        return dict(json.loads((folder / _MANIFEST).read_bytes()))
    # The manifest of tapelab 0.1 is empty.
    return {_place(file, folder): _digest(file) for file in _recognised(folder) if file.is_file()}


def _recognised(folder: Path) -> Iterator[Path]:
    """JupyterLite lists the last build's files. Older notebooks are known by their form."""
    for pattern in _OURS_BY_NAME:
        yield from folder.glob(pattern)
    for listing in folder.glob("api/contents/**/all.json"):
        with contextlib.suppress(ValueError, LookupError):
            listed = json.loads(listing.read_bytes())["content"]
            yield from (folder / "files" / item["path"] for item in listed)
    for file in folder.glob("files/**/*.ipynb"):
        with contextlib.suppress(BadInput, OSError, ValueError, LookupError, TypeError):
            if for_lite(file, content := file.read_bytes()) == content:
                yield file
                yield from Homework(file).modules


def _place(file: Path, folder: Path) -> str:
    return file.relative_to(folder).as_posix()


def _digest(file: Path) -> str:
    """Git may change the ends of lines in a site that it holds."""
    return hashlib.sha256(file.read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:16]
