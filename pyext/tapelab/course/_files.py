"""Notebooks on disk: finding them, reading them, and a student's copy of the course."""

import re
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import TypeVar

import nbformat
from nbformat import NotebookNode

P = TypeVar("P", bound=PurePath)


class BadInput(Exception):
    """A path or a file that the user can mend. The message says how."""


def lessons() -> list[Path]:
    """The course's notebooks in order: inside the package, or at the top of a checkout."""
    package = Path(__file__).resolve().parent.parent
    shipped = package / "notebooks"
    folder = shipped if shipped.is_dir() else package.parent.parent / "notebooks"
    return sorted(folder.glob("*.ipynb"))


def copy_course(folder: Path) -> list[Path]:
    """Write the lessons that the folder lacks, and return those. Nothing is overwritten."""
    if folder.exists() and not folder.is_dir():
        raise BadInput(f"{folder} is a file. Give a folder for the course.")
    folder.mkdir(parents=True, exist_ok=True)
    missing = [lesson for lesson in lessons() if not (folder / lesson.name).exists()]
    for lesson in missing:
        text = nbformat.writes(_not_yet_run(read(lesson)))
        with (folder / lesson.name).open("x", encoding="utf-8") as file:
            file.write(f"{text}\n")
    return [folder / lesson.name for lesson in missing]


def _not_yet_run(notebook: NotebookNode) -> NotebookNode:
    """Stored outputs would give away every prediction."""
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None
    return notebook


def find(paths: Sequence[Path]) -> list[Path]:
    """The notebooks among these files and under these folders, each once."""
    found = {notebook.resolve(): notebook for path in paths for notebook in _notebooks_at(path)}
    return list(found.values())


def by_common_folder(files: Sequence[P]) -> dict[P, list[P]]:
    """Absolute paths, under the nearest folder that holds them all: one for each drive."""
    by_drive: dict[P, list[P]] = {}
    for file in files:
        by_drive.setdefault(file.parents[-1], []).append(file)
    return {
        next(top for top in some[0].parents if all(top in file.parents for file in some)): some
        for some in by_drive.values()
    }


def places_apart(files: Sequence[P]) -> dict[P, PurePath]:
    """Short relative paths that do not collide, as week1/lab.ipynb and week2/lab.ipynb would."""
    folders = by_common_folder(files)
    return {
        file: PurePath(
            re.sub(r"\W", "", top.drive) * (len(folders) > 1), *file.relative_to(top).parts
        )
        for top, some in folders.items()
        for file in some
    }


def _notebooks_at(path: Path) -> list[Path]:
    if not path.exists():
        raise BadInput(f"There is no file or folder {path}.")
    if not path.is_dir():
        if path.suffix != ".ipynb":
            raise BadInput(f"{path} is not a notebook: its name does not end in .ipynb.")
        return [path]
    found = [p for p in sorted(path.rglob("*.ipynb")) if not _is_hidden(p.relative_to(path))]
    if not found:
        raise BadInput(f"There are no notebooks in {path}.")
    return found


def _is_hidden(path: Path) -> bool:
    """Jupyter's checkpoints are, and so are the packages in an environment."""
    return any(part.startswith(".") or part == "site-packages" for part in path.parts)


def read(path: Path) -> NotebookNode:
    try:
        notebook: NotebookNode = nbformat.reads(path.read_text(encoding="utf-8"), as_version=4)
        nbformat.validate(notebook)
    except (ValueError, AttributeError, nbformat.ValidationError) as error:
        # For broken JSON, it is the cause that gives the line.
        reason = str(error.__cause__ or error).partition("\n")[0]
        raise BadInput(f"{path} is not a notebook that Jupyter can read: {reason}") from None
    return notebook
