"""Answering the browser's questions about a view: another target, or a source moved."""

import math

from tapelab.explain.experiments import what_if
from tapelab.explain.graph.pictures import Album
from tapelab.render.tensor_json import Json
from tapelab.render.view import View
from tapelab.trace.values import CannotReplay, Value


def answer(view: View, request: Json) -> Json:
    """`request` has a scene's number, and may have a `target`, and a `source` with its `to`."""
    try:
        album = view.albums[request["scene"]]
        target, source = (_tensor(album, request.get(key)) for key in ("target", "source"))
        nudge = None if source is None else what_if.Nudge(source, float(request["to"]))
    except (LookupError, TypeError, ValueError):
        return {"refusal": "The kernel does not understand this question."}
    reply: Json = {}
    try:
        if source is not None and request.get("curve"):
            points = what_if.curve(album.scene.case, target, source)
            reply["curve"] = [[x, _finite(y)] for x, y in points]
        case = what_if.ask(album.scene.case, target, nudge)
    except CannotReplay as reason:
        return reply | {"refusal": str(reason)}
    if source is not None:
        slope = case.gradients.get(source.id)
        reply["height"] = _finite(what_if.height(case.query))
        reply["slope"] = None if slope is None else _finite(float(slope.array.item()))
    return reply | {"content": view.content(album, case)}


def _tensor(album: Album, number: int | None) -> Value | None:
    return None if number is None else list(album.scene.values.values())[number].tensor


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None
