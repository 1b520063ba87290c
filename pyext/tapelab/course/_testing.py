"""`tapelab test`: strict nbval, with its one blind spot covered."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from nbformat import NotebookNode

from tapelab.course._files import BadInput, read


def run_nbval(notebooks: Sequence[Path]) -> int:
    """Run the notebooks and compare their outputs with the stored ones. Returns the exit code."""
    complaints = [
        f"{path} was saved with code cells that have not run: {', '.join(map(str, cells))}."
        for path in notebooks
        if (cells := never_run(read(path)))
    ]
    if complaints:
        advice = "There is nothing to compare with. Restart the kernel, run all cells and save."
        raise BadInput("\n".join([*complaints, advice]))
    options = ["--nbval", "--nbval-current-env", "-q", "-p", "no:cacheprovider"]
    paths = [str(path.absolute()) for path in notebooks]
    return subprocess.run([sys.executable, "-m", "pytest", *options, *paths]).returncode


def never_run(notebook: NotebookNode) -> list[int]:
    """The code cells that nbval would pass without comparing, counted from 0 as it does."""
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    return [i for i, cell in enumerate(cells) if cell.execution_count is None and _counts(cell)]


def _counts(cell: NotebookNode) -> bool:
    is_skipped = "nbval-skip" in cell.metadata.get("tags", ()) or "NBVAL_SKIP" in cell.source
    return bool(cell.source.strip()) and not is_skipped
