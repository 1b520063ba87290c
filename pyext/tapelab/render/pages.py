"""HTML that carries the inspector's script: a page of its own, or part of a cell's output."""

import json
from importlib.resources import files

from tapelab.render.tensor_json import Json
from tapelab.render.view_json.compression import compressed


def built(name: str) -> str:
    """A file that the TypeScript build made."""
    return files("tapelab").joinpath("static", name).read_text(encoding="utf-8")


def offline_page(data: Json) -> str:
    # Inside a script element, only a "<" can end the data early.
    return built("page.html").replace("TAPELAB_DATA", json.dumps(data).replace("<", "\\u003c"), 1)


def with_inspector(preview: str, data: Json) -> str:
    """The preview, with a script that puts the whole inspector in its place."""
    packed = compressed(data)
    return (
        f'<div class="tl-embedded" data-view="{packed}">{preview}</div>'
        f"<style>{built('inspector.css')}</style><script>{built('embedded.js')}</script>"
    )
