"""Answering the browser's questions about a view: another target or value, or an exercise."""

import math

from tapelab.experiments import what_if
from tapelab.render.graphviz.layout import LayoutError
from tapelab.render.practice.worksheet import worksheet
from tapelab.render.tensor_json import Json
from tapelab.render.view import View
from tapelab.trace.values import CannotReplay

_NOT_UNDERSTOOD = {"refusal": "The kernel does not understand this question."}


def answer(view: View, request: Json) -> Json:
    """`request` has a scene's number. It may have a `target`, a `source` with its `to`, and pairs
    of those for the sources that are `held` where they were moved before."""
    if "practice" in request:
        return _for_practice(view, request)
    try:
        views = view.all_views[request["scene"]]
        values = list(views.scene.values.values())
        target = None if request.get("target") is None else values[request["target"]].tensor
        moves = list(request.get("held", ()))
        moves += [] if request.get("source") is None else [(request["source"], request["to"])]
        nudges = [what_if.Nudge(values[source].tensor, float(to)) for source, to in moves]
    except (LookupError, TypeError, ValueError):
        return _NOT_UNDERSTOOD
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


def _for_practice(view: View, request: Json) -> Json:
    """All the exercises in full; or one of them with other numbers, or as a page for print."""
    practice, wanted = view.whole_practice, request["practice"]
    if wanted == "whole":
        return {"whole": practice.json | {"opens": view.in_practice}}
    try:
        scene, position = request["scene"], request["exercise"]
        call = practice.json["calls"][scene]
        exercise, seed = call["exercises"][position], abs(int(request.get("seed") or 0))
    except (LookupError, TypeError, ValueError, OverflowError):
        return _NOT_UNDERSTOOD
    if wanted not in ("again", "worksheet", "key"):
        return _NOT_UNDERSTOOD
    try:
        if wanted == "again" or request.get("seed") is not None:
            exercise = practice.again(scene, position, seed, view.listing)
        if wanted == "again":
            return {"exercise": exercise}
        sheet = call | {"exercises": [exercise]}
        return {"page": worksheet([sheet], view.listing.json(), is_key=wanted == "key")}
    except (CannotReplay, LayoutError) as reason:
        return {"refusal": str(reason)}


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None
