"""What each of the two processes is given: a folder, the files that it sees, and an environment."""

import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import tapelab
from tapelab.common.bad_input import BadInput
from tapelab.course._homework import Homework
from tapelab.course._withholding import modules_without_checks
from tapelab.sandbox.view import Installation, View, site_folders

_MOST_COPIED = (
    64 * 2**20
)  # bytes of data. More is given read-only, as a copy for each would be slow
_WITH_ANSWERS = ("notebooks", "course/_checks", "course/translations")
_SETTINGS = {
    "LANG": "C.UTF-8",
    "PYTHONUTF8": "1",
    "USER": "student",
    "PYTHONHASHSEED": "0",
    "MPLBACKEND": "agg",
    "TF_CPP_MIN_LOG_LEVEL": "3",
    # A submission has one core.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "TF_NUM_INTRAOP_THREADS": "1",
    "TF_NUM_INTEROP_THREADS": "2",
}
_PASSED_ON = ("LD_LIBRARY_PATH", "TF_USE_LEGACY_KERAS")  # which say how the installed packages run


@dataclass(frozen=True)
class Workplace:
    folder: Path
    view: View
    environment: Mapping[str, str]


def workplaces(
    homework: Homework, data: Sequence[Path], private: Sequence[Path], scratch: Path
) -> tuple[Workplace, Workplace]:
    """The student's and the judge's."""
    teachers = homework.path.parent.resolve()
    secrets = [homework.path, *homework.checkers(), *private]
    for path in data:
        path.stat()  # a missing one is reported now, and not for every student
        if inside := [x for x in secrets if x.resolve().is_relative_to(path.resolve())]:
            raise BadInput(f"--data {path} would let every submission read {inside[0]}.")
    installation = Installation.here()
    environment = _environment(installation)

    students = scratch / "student"
    linked = _give(data, students, modules_without_checks(homework))
    packages = [Path(tapelab.__file__).parent, *(folder / "tapelab" for folder in site_folders())]
    lessons = [package / name for package in packages for name in _WITH_ANSWERS]
    hidden = [teachers, *secrets, *homework.modules, *lessons]
    students_view = View([*installation.files, *linked], hidden)

    judges = scratch / "judge"
    modules = {x.relative_to(homework.path.parent): x.read_bytes() for x in homework.modules}
    linked = _give(data, judges, modules)
    if teachers not in (Path("/"), Path("/tmp")):  # a check may read a file that lies beside it
        linked.append(teachers)
        for entry in (x for x in teachers.iterdir() if not os.path.lexists(judges / x.name)):
            (judges / entry.name).symlink_to(entry)
    judges_view = View([*installation.files, *linked])
    return Workplace(students, students_view, environment), Workplace(
        judges, judges_view, environment
    )


def _give(data: Sequence[Path], folder: Path, modules: Mapping[Path, bytes]) -> list[Path]:
    """Returns those of the data that were linked, and not copied."""
    folder.mkdir()
    files = (file for path in data for file in (path, *path.rglob("*")) if file.is_file())
    is_large = sum(file.stat().st_size for file in files) > _MOST_COPIED
    for path in data:
        place = folder / Path(os.path.abspath(path)).name
        if os.path.lexists(place):
            raise BadInput(f"--data has two things called {place.name}.")
        if is_large:
            place.symlink_to(path.resolve())
        else:
            (shutil.copytree if path.is_dir() else shutil.copy)(path, place)
    for name, content in modules.items():
        if not (folder / name.parts[0]).is_symlink():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
    return [path.resolve() for path in data if is_large]


def _environment(installation: Installation) -> dict[str, str]:
    return {
        **_SETTINGS,
        **{name: os.environ[name] for name in _PASSED_ON if name in os.environ},
        "PATH": os.pathsep.join([os.path.dirname(sys.executable), os.defpath]),
        "PYTHONPATH": os.pathsep.join(map(str, installation.import_path)),
    }
