"""JupyterLite, whose kernel is Pyodide in a worker of the browser."""

import importlib
import json
import sys
from typing import Any

from IPython.core.getipython import get_ipython

from tapelab.render import wasm_layout

IS_LITE = sys.platform == "emscripten"


def prepare() -> None:
    """Graphviz can only be waited for between cells, where the kernel awaits its transformers."""

    async def once_graphviz_is_ready(lines: list[str]) -> list[str]:
        await wasm_layout.ready()
        return lines

    kernel = vars(get_ipython())["kernel"]
    kernel.lite_transform_manager.line_transforms.append(once_graphviz_is_ready)
    wasm_layout.start()


def for_the_browser(data: Any) -> Any:
    """JupyterLite would turn each None into `undefined`, which is not JSON's null."""
    return importlib.import_module("js").JSON.parse(json.dumps(data)) if IS_LITE else data
