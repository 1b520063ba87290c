"""Notebooks on disk: finding, reading and writing them."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any, TypeVar

import nbformat
from nbformat import NotebookNode

from tapelab.common.bad_input import BadInput

P = TypeVar("P", bound=PurePath)

_MALFORMED = (
    ValueError, AttributeError, LookupError, TypeError, RecursionError, nbformat.ValidationError
)  # fmt: skip


def lessons() -> list[Path]:
    """The course's notebooks in order: inside the package, or at the top of a checkout."""
    package = Path(__file__).resolve().parent.parent
    shipped = package / "notebooks"
    folder = shipped if shipped.is_dir() else package.parent.parent / "notebooks"
    return sorted(folder.glob("*.ipynb"))


def not_yet_run(notebook: NotebookNode) -> NotebookNode:
    """Stored outputs would give away every prediction."""
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None
    return notebook


def is_a_solution(cell: NotebookNode) -> bool:
    return "solution" in (cell.metadata.get("tags") or ())


def as_bytes(notebook: NotebookNode) -> bytes:
    return f"{nbformat.v4.writes(notebook)}\n".encode()


def write_new(files: Mapping[Path, bytes]) -> None:
    """Write them all, or none: a file that is there and differs is somebody's work."""
    for path, content in files.items():
        if path.exists() and (path.is_dir() or path.read_bytes() != content):
            raise BadInput(f"{path} is there already, and differs. Move it, or use --output.")
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def find(paths: Sequence[Path]) -> list[Path]:
    """The notebooks among these files and under these folders, each once."""
    found = {notebook.resolve(): notebook for path in paths for notebook in _notebooks_at(path)}
    return list(found.values())


def placed(paths: Sequence[Path], but: Path | None = None) -> dict[Path, PurePath]:
    """Each notebook, and where it goes inside an output folder. Those in `but` are left out."""
    found = [p for p in find(paths) if not (but and but.resolve() in p.resolve().parents)]
    if not found:
        raise BadInput(f"The notebooks are in {but} already. Give another --output.")
    places = places_apart([notebook.resolve() for notebook in found])
    return {notebook: places[notebook.resolve()] for notebook in found}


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
    found = [p for p in sorted(path.rglob("*.ipynb")) if not is_hidden(p.relative_to(path))]
    if not found:
        raise BadInput(f"There are no notebooks in {path}.")
    return found


def is_hidden(path: Path) -> bool:
    """Jupyter's checkpoints are, and so are the packages in an environment."""
    return any(part.startswith(".") or part in ("site-packages", "__MACOSX") for part in path.parts)


def read(path: Path) -> NotebookNode:
    """Whatever JupyterLab opens, brought up to the schema that the other tools insist on."""
    try:
        stored = nbformat.reader.parse_json(path.read_text(encoding="utf-8-sig"))
        for part in (stored, *stored.get("cells", ())):
            part.setdefault("metadata", {})
        reader = nbformat.versions[stored["nbformat"]]
        notebook: NotebookNode = nbformat.convert(reader.to_notebook_json(stored), 4)
        notebook.cells = [_completed(cell, i) for i, cell in enumerate(notebook.cells)]
    except _MALFORMED as error:
        # For broken JSON, it is the cause that gives the line.
        is_json = not isinstance(error, ValueError)
        reason = "its cells are missing or malformed" if is_json else str(error.__cause__ or error)
        raise BadInput(
            f"{path} is not a notebook that Jupyter can read: {reason.splitlines()[0]}"
        ) from None
    notebook.nbformat_minor = max(5, notebook.get("nbformat_minor", 0))  # whose cells have ids
    return notebook


def _completed(cell: NotebookNode, position: int) -> NotebookNode:
    defaults: dict[str, Any] = {"source": "", "id": f"cell-{position}"}
    if cell.cell_type == "code":
        defaults |= {"outputs": [], "execution_count": None}
    completed: NotebookNode = nbformat.from_dict(defaults | cell)
    if not isinstance(completed.source, str):
        raise TypeError
    return completed
