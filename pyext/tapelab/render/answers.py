"""Answering the browser's questions about a view: another target, or a source moved."""

import math

from tapelab.experiments import what_if
from tapelab.render.tensor_json import Json
from tapelab.render.view import View
from tapelab.trace.values import CannotReplay


def answer(view: View, request: Json) -> Json:
    """`request` has a scene's number. It may have a `target`, a `source` with its `to`, and pairs
    of those for the sources that are `held` where they were moved before."""
    try:
        views = view.all_views[request["scene"]]
        values = list(views.scene.values.values())
        target = None if request.get("target") is None else values[request["target"]].tensor
        moves = list(request.get("held", ()))
        moves += [] if request.get("source") is None else [(request["source"], request["to"])]
        nudges = [what_if.Nudge(values[source].tensor, float(to)) for source, to in moves]
    except (LookupError, TypeError, ValueError):
        return {"refusal": "The kernel does not understand this question."}
    reply: Json = {}
    try:
        if nudges and request.get("curve"):
            points = what_if.curve(views.scene.context, target, nudges)
            reply["curve"] = [[x, _finite(y)] for x, y in points]
        context = what_if.ask(views.scene.context, target, nudges)
    except CannotReplay as reason:
        return reply | {"refusal": str(reason)}
    if nudges:
        slope = context.gradients.get(nudges[-1].source.id)
        reply["height"] = _finite(what_if.height(context.call))
        reply["slope"] = None if slope is None else _finite(float(slope.array.item()))
    return reply | {"content": view.content(views, context)}


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None
