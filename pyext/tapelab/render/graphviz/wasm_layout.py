"""Graphviz built for WebAssembly, for a Python that runs in a browser and can start no process."""

import asyncio
import importlib
from importlib.resources import files
from typing import Any

# Nothing can stop it once it runs. Pictures have few nodes, so it is their arrows that cost.
_MOST_ARROWS = 300
_instance: Any = None  # a promise


class Refused(Exception):
    """The message says why there is no picture."""


def start() -> None:
    global _instance
    if _instance is None:
        source = files("tapelab").joinpath("static", "viz.js").read_text(encoding="utf-8")
        run_js = importlib.import_module("pyodide.code").run_js
        _instance = asyncio.ensure_future(run_js(f"{source};Viz.instance()"))


async def ready() -> None:
    """A failure is reported where a picture is wanted."""
    await asyncio.wait([_instance])


def draw(dot: str, form: str) -> bytes:
    start()
    if not _instance.done():
        raise Refused("Graphviz is still loading. Run the cell again.")
    if form == "png":
        raise Refused(
            "In a browser, save the picture as .svg, or take a PNG from the Download menu."
        )
    if (arrows := dot.count(" [id=e")) > _MOST_ARROWS:
        raise Refused(f"With {arrows} arrows, this graph would take a browser too long to lay out.")
    try:
        drawn: str = _instance.result().renderString(dot, format=form)
    except Exception as error:  # whatever JavaScript throws
        raise Refused(f"Graphviz failed on this graph: {error}") from None
    return drawn.encode()
