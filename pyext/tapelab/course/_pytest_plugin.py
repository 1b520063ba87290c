"""Makes nbval compare an inspector by its text, as its pictures vary with fonts and Graphviz.

Every run of pytest loads this file wherever tapelab is installed. So it imports nothing, and
touches only a notebook's cells that have an inspector stored.
"""

from typing import Any

_TEXT, _OURS = "text/plain", "application/vnd.tapelab."


def pytest_itemcollected(item: Any) -> None:
    if type(item).__module__ != "nbval.plugin" or not any(map(_is_an_inspector, item.cell.outputs)):
        return
    compare = item.compare_outputs

    # nbval's own `skip_compare` goes by mime type, and would skip a teacher's HTML too.
    def compare_without_pictures(new: list[Any], stored: list[Any], *rest: Any) -> Any:
        return compare(_without_pictures(new), _without_pictures(stored), *rest)

    item.compare_outputs = compare_without_pictures


def _is_an_inspector(output: Any) -> bool:
    return any(kind.startswith(_OURS) for kind in output.get("data", {}))


def _without_pictures(outputs: list[Any]) -> list[Any]:
    """Also without the unseen widget that follows an inspector in VS Code."""
    return [
        type(one)(one, data={_TEXT: one["data"].get(_TEXT, "")}) if _is_an_inspector(one) else one
        for one in outputs
        if "tapelab" not in one.get("metadata", {})
    ]
