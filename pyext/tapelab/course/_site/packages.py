"""The Python packages of a site: ours go in, and those that no notebook imports go out."""

import hashlib
import importlib.metadata
import io
import json
import re
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import comm

import tapelab

_LOCK = "pyodide-lock.json"
_ALWAYS = ("micropip", "ipython", "jedi", "numpy", "matplotlib")
_IMPORT = re.compile(rb"\b(?:import|from) +(\w+)")
# Of our package, what only a server or a teacher's command uses.
_NOT_FOR_A_BROWSER = {"__pycache__", "labextension", "notebooks", "mathjax.js", "widget.js"}


def select_packages(pyodide: Path, contents: Mapping[Path, bytes]) -> None:
    """The whole of Pyodide is several hundred MB, which many hosts would refuse."""
    lock = json.loads((pyodide / _LOCK).read_text(encoding="utf-8"))
    offered = lock["packages"]
    imported = {name.decode() for text in contents.values() for name in _IMPORT.findall(text)}
    wanted = [name for name, about in offered.items() if imported.intersection(about["imports"])]
    kept = _with_dependencies([*wanted, *(name for name in _ALWAYS if name in offered)], offered)
    files = {about["file_name"] for about in kept.values()}
    for file in pyodide.iterdir():
        if file.is_file() and not (file.name in files or _is_of_the_runtime(file)):
            file.unlink()
    # The kernel needs `comm`, and would ask PyPI for it.
    ours = {"comm": _add(pyodide, comm, []), "tapelab": _add(pyodide, tapelab, ["numpy"])}
    (pyodide / _LOCK).write_text(json.dumps(lock | {"packages": kept | ours}), encoding="utf-8")


def startup_file(pyodide: Path) -> str:
    """Its path inside the browser."""
    python = json.loads((pyodide / _LOCK).read_text(encoding="utf-8"))["info"]["python"]
    return f"/lib/python{python.rpartition('.')[0]}/site-packages/tapelab/jupyter/lite_startup.py"


def _is_of_the_runtime(file: Path) -> bool:
    return file.name in (_LOCK, "python_stdlib.zip") or file.name.startswith("pyodide.")


def _with_dependencies(names: Iterable[str], offered: Mapping[str, Any]) -> dict[str, Any]:
    kept: dict[str, Any] = {}
    waiting = list(names)
    while waiting:
        if (name := waiting.pop().lower().replace("_", "-")) not in kept:
            kept[name] = offered[name]
            waiting += offered[name]["depends"]
    return kept


def _add(pyodide: Path, package: Any, depends: list[str]) -> dict[str, Any]:
    """An installed package, as a wheel again. Returns its entry in the lock file."""
    name, version = package.__name__, importlib.metadata.version(package.__name__)
    wheel = _wheel(Path(package.__file__).parent, version)
    digest = hashlib.sha256(wheel).hexdigest()
    # With the digest as a build tag, no browser's cache can hold an older one by this name.
    file = f"{name}-{version}-0{digest[:8]}-py3-none-any.whl"
    (pyodide / file).write_bytes(wheel)
    about = {"name": name, "version": version, "file_name": file, "sha256": digest}
    return about | {
        "install_dir": "site",
        "package_type": "package",
        "imports": [name],
        "depends": depends,
    }


def _wheel(folder: Path, version: str) -> bytes:
    buffer, about = io.BytesIO(), f"{folder.name}-{version}.dist-info"
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as wheel:
        for file in sorted(folder.rglob("*")):
            place = file.relative_to(folder.parent)
            if file.is_file() and _NOT_FOR_A_BROWSER.isdisjoint(place.parts):
                wheel.write(file, place)
        metadata = f"Metadata-Version: 2.1\nName: {folder.name}\nVersion: {version}\n"
        wheel.writestr(zipfile.ZipInfo(f"{about}/METADATA"), metadata)
    return buffer.getvalue()
