"""JupyterLite, whose kernel is Pyodide in a worker of the browser."""

import importlib
import json
import sys
from typing import Any

from IPython.core.getipython import get_ipython

from tapelab.render.graphviz import wasm_layout

IS_LITE = sys.platform == "emscripten"


def prepare() -> None:
    shell = get_ipython()
    assert shell is not None
    _start_graphviz(shell)
    _announce_the_end_of_awaiting_cells(shell)


def _start_graphviz(shell: Any) -> None:
    """Graphviz can only be waited for between cells, where the kernel awaits its transformers."""

    async def once_graphviz_is_ready(lines: list[str]) -> list[str]:
        await wasm_layout.ready()
        return lines

    shell.kernel.lite_transform_manager.line_transforms.append(once_graphviz_is_ready)
    wasm_layout.start()


def _announce_the_end_of_awaiting_cells(shell: Any) -> None:
    """IPython leaves that to the kernel. ipykernel does it, and JupyterLite's does not."""
    run_cell_async = shell.run_cell_async

    async def run_and_announce(raw_cell: str, *args: Any, **options: Any) -> Any:
        awaits = shell.should_run_async(raw_cell, transformed_cell=options["transformed_cell"])
        result = await run_cell_async(raw_cell, *args, **options)
        if awaits:  # any other cell came through run_cell, which announces it
            shell.events.trigger("post_execute")
            shell.events.trigger("post_run_cell", result)
        return result

    shell.run_cell_async = run_and_announce


def for_the_browser(data: Any) -> Any:
    """JupyterLite would turn each None into `undefined`, which is not JSON's null."""
    return importlib.import_module("js").JSON.parse(json.dumps(data)) if IS_LITE else data
