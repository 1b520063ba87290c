"""Makes nbval compare an inspector by its text, as its pictures vary with fonts and Graphviz.

Every run of pytest loads this file wherever tapelab is installed, so it imports nothing heavy.
"""

from typing import Any

_TEXT = "text/plain"


def pytest_itemcollected(item: Any) -> None:
    if type(item).__module__ != "nbval.plugin":
        return
    compare = item.compare_outputs

    # nbval's own `skip_compare` goes by mime type, and would skip a teacher's HTML too.
    def compare_without_pictures(new: list[Any], stored: list[Any], *rest: Any) -> Any:
        return compare([*map(_without_pictures, new)], [*map(_without_pictures, stored)], *rest)

    item.compare_outputs = compare_without_pictures


def _without_pictures(output: Any) -> Any:
    from tapelab.render.view import MIME_TYPE

    data = output.get("data", {})
    if MIME_TYPE not in data:
        return output
    return type(output)(output, data={_TEXT: data.get(_TEXT, "")})
