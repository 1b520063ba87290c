"""Compressing scenes where the JSON would be too large. The browser's compression.ts undoes it."""

import base64
import json
import zlib

from tapelab.render.tensor_json import Json

MOST_BYTES = 720_000  # the rest of an output's megabyte is for its script and its preview
_INDENT = 16
# What a release that knows nothing of `compressed` shows in place of the scene.
_STAND_IN: Json = {
    "pictures": [{"title": "", "dot": "", "problem": "Upgrade tapelab to see this graph."}],
    "content": {"target": "", "gradientLabel": "", "rowsLeftOut": 0, "values": {}}
    | {"targets": [], "steps": [], "rows": [], "members": [[]], "series": [[]]},
}


def as_stored(data: Json) -> Json:
    """As it is if it fits. The scene that the inspector opens on is the last to be compressed."""
    scenes, selected = list(data["scenes"]), data["selected"]
    for which in ([i for i in range(len(scenes)) if i != selected], [selected]):
        if size_of(data) <= MOST_BYTES or not scenes:
            break
        for i in which:
            bulk = compressed({key: scenes[i][key] for key in _STAND_IN})
            scenes[i] = scenes[i] | _STAND_IN | {"compressed": bulk}
        data = data | {"scenes": scenes}
    return data


def compressed(data: object) -> str:
    return base64.b64encode(zlib.compress(json.dumps(data).encode())).decode()


def size_of(data: Json) -> int:
    """Generously, as a notebook's file holds it: with each item on an indented line.

    In Colab and VS Code, the output's HTML has a compressed copy as well.
    """
    text = json.dumps(data, separators=(",", ":"))
    lines = text.count(",") + text.count("[") + text.count("{")
    return len(text) + _INDENT * lines + len(compressed(data))
