"""The results of a run that has not finished, kept on disk so that it can go on."""

import ast
import hashlib
import json
import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path

from tapelab.common.bad_input import BadInput
from tapelab.course._grading.results import Result
from tapelab.course._homework import Homework
from tapelab.recording.safe_write import write_whole

_FOLDER = ".unfinished"


class SavedResults:
    """Each is found by the content of its notebook, so a changed one is marked again."""

    def __init__(self, output: Path, seed: int | None) -> None:
        self._folder = output / _FOLDER
        is_free = not output.exists() or (output.is_dir() and not any(output.iterdir()))
        if not is_free and (not self._folder.is_dir() or (output / "marks.csv").exists()):
            raise BadInput(
                f"{output} is there already, and marks are never overwritten. Use --output."
            )
        self._settings = self._folder / "run.json"
        self._earlier = json.loads(self._settings.read_bytes()) if self._settings.exists() else {}
        self.seed: int = self._earlier.get("seed") or seed or 1 + secrets.randbits(32)
        if seed not in (None, self.seed):
            raise BadInput(
                f"{output} holds an unfinished run with --seed {self.seed}. "
                "Go on with that seed, or use --output."
            )

    def begin(self, conditions: str) -> str:
        """Returns what to tell the teacher of an earlier run, if there was one."""
        self._folder.mkdir(parents=True, exist_ok=True)
        saved, news = list(self._folder.glob("*.result")), ""
        if saved and self._earlier.get("conditions") == conditions:
            news = "Going on with the unfinished run. New and changed notebooks are marked."
        elif saved:
            news = "The checks, the data or the time limit have changed, so all are marked again."
            for file in saved:
                file.unlink()
        settings = {"seed": self.seed, "conditions": conditions}
        write_whole({self._settings: json.dumps(settings).encode()})
        return news

    def get(self, notebook: bytes) -> Result | None:
        file = self._file_of(notebook)
        return Result.from_json(json.loads(file.read_bytes())) if file.exists() else None

    def put(self, notebook: bytes, result: Result) -> None:
        write_whole({self._file_of(notebook): json.dumps(result.to_json()).encode()})

    def remove(self) -> None:
        shutil.rmtree(self._folder)

    def _file_of(self, notebook: bytes) -> Path:
        return self._folder / f"{hashlib.sha256(notebook).hexdigest()}.result"


def conditions_of(homework: Homework, seconds: float, data: Sequence[Path]) -> str:
    """A digest of all that decides a mark, apart from the submission and the seed."""
    code = [cell.source for cell in homework.notebook.cells if cell.cell_type == "code"]
    digest = hashlib.sha256(json.dumps([version("tapelab"), seconds, code]).encode())
    course = sorted(Path(__file__).parent.parent.glob("_check*/**/*.py"))
    for file in (*homework.modules, *_named_by_checks(homework), *course, *_files_in(data)):
        with file.open("rb") as content:
            digest.update(ascii(file.name).encode())
            digest.update(hashlib.file_digest(content, "sha256").digest())
    return digest.hexdigest()


def _named_by_checks(homework: Homework) -> Iterator[Path]:
    """A check may read its answers from a file that lies beside it."""
    for module in homework.modules:
        for node in ast.walk(ast.parse(module.read_bytes())):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield from filter(os.path.isfile, [homework.path.parent / node.value])


def _files_in(paths: Sequence[Path]) -> Iterator[Path]:
    for path in paths:
        yield from filter(Path.is_file, [path, *sorted(path.rglob("*"))])
