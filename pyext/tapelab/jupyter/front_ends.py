"""Who sent the running cell, and how to talk to them, on old kernels and new."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from IPython.core.interactiveshell import InteractiveShell
from IPython.display import JSON

from tapelab.jupyter.lite import IS_LITE
from tapelab.render.tensor_json import Json

FrontEnd = Literal["colab", "vscode", "lite", "lab extension", "jupyter"]
_WITH_EXTENSION = "tapelab: clients with the lab extension"


def front_end(shell: InteractiveShell) -> FrontEnd:
    """By the request, as a JupyterLab that VS Code started has VS Code's environment too."""
    if IS_LITE:
        return "lite"
    metadata = _metadata(shell)
    if "colab" in metadata or type(shell).__module__.startswith("google.colab"):
        return "colab"
    if str(metadata.get("cellId")).startswith("vscode-"):
        return "vscode"
    has_extension = client_of(shell) in shell.meta.get(_WITH_EXTENSION, ())
    return "lab extension" if has_extension else "jupyter"


def may_have_lab_extension(shell: InteractiveShell) -> bool:
    """JupyterLab and Notebook 7 name the cell in each request. nbconvert and nbval do not."""
    return front_end(shell) not in ("colab", "vscode") and cell_id(shell) is not None


def note_lab_extension(shell: InteractiveShell, message: Json) -> None:
    """It sent this. Another client of the same kernel may still lack it."""
    shell.meta.setdefault(_WITH_EXTENSION, set()).add(message["header"]["session"])


def client_of(shell: InteractiveShell) -> str | None:
    session: str | None = _request(shell).get("header", {}).get("session")
    return session


def cell_id(shell: InteractiveShell) -> str | None:
    metadata = _metadata(shell)
    found: str | None = metadata.get("cellId") or metadata.get("colab", {}).get("cell_id")
    return found


def _metadata(shell: InteractiveShell) -> Json:
    metadata: Json | None = _request(shell).get("metadata")
    return metadata or {}


def _request(shell: InteractiveShell) -> Json:
    return vars(shell)["kernel"].get_parent() if IS_LITE else getattr(shell, "parent_header", {})


def cell_label(shell: InteractiveShell, filename: str) -> str:
    """`cell [3]` for a cell's code, and for a module the name of its file."""
    if hasattr(shell.compile, "format_code_name"):
        cell = shell.compile.format_code_name(filename)
        return f"cell {cell[1].removeprefix('In').strip()}" if cell else Path(filename).name
    # IPython 7 does not remember, but a cell's text decides its file name.
    history = shell.history_manager.input_hist_raw if shell.history_manager else []
    for number, text in reversed(list(enumerate(history))):
        names = (shell.compile.get_code_name(t, t, number) for t in (text, f"{text}\n"))
        if filename in names or filename.startswith(f"<ipython-input-{number}-"):
            return f"cell [{number}]"
    return Path(filename).name if Path(filename).exists() else "an earlier cell"


def unannounced_comm(kernel: Any, target: str) -> Any:
    """Before ipykernel 6.18 comms were its own, and the `comm` package is not connected to it."""
    package = sys.modules.get("comm")
    if package is not None and package.get_comm_manager() is kernel.comm_manager:
        return package.create_comm(target_name=target, primary=False)
    return sys.modules["ipykernel.comm"].Comm(target_name=target, primary=False)


def answer_in_colab(name: str, answer: Callable[[Json], Json]) -> None:
    """A script in one of Colab's outputs may call only the functions that are registered so."""
    if (output := sys.modules.get("google.colab.output")) is not None:
        output.register_callback(name, lambda request: JSON(answer(request)))
