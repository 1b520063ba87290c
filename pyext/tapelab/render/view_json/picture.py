"""A picture with the positions that Graphviz gave it, as JSON. Its y runs down, as in SVG."""

import json

from tapelab.analysis.graph.pictures import Picture
from tapelab.render.pictures.drawing import Drawing
from tapelab.render.tensor_json import Json, packed

_MARGIN = 8


def laid_out(picture: Picture, drawing: Drawing, json0: bytes) -> Json:
    layout = json.loads(json0)
    _, _, width, height = _numbers(layout["bb"])
    boxes = {thing["name"]: _box(thing, height) for thing in layout.get("objects", [])}
    routes = {edge["id"]: _route(edge, height) for edge in layout.get("edges", [])}
    nodes = [
        {
            "box": boxes[f"n{i}"],
            "title": card.title,
            "role": card.role,
            "value": node.value.number,
            "repeats": node.repeats,
            "holds": len(node.unit.values) if node.unit.is_box else 0,
            "opens": node.opens,
            "mark": node.mark,
        }
        for i, (node, card) in enumerate(zip(picture.nodes, drawing.cards, strict=True))
    ]
    arrows = [
        {"ends": [e.tail, e.head], "slot": arrow.link.slot, "style": e.style, "label": e.label}
        | routes[f"e{i}"]
        for i, (arrow, e) in enumerate(zip(picture.arrows, drawing.edges, strict=True))
    ]
    frames = [
        {"box": boxes[f"cluster{i}"], "title": f.title, "loop": f.is_loop, "opens": f.opens}
        for i, f in enumerate(picture.frames)
    ]
    size = [width + 2 * _MARGIN, height + 2 * _MARGIN]
    return {"size": size, "nodes": nodes, "arrows": arrows, "frames": frames}


def _box(thing: Json, height: float) -> list[float]:
    """Left, top, width and height. Graphviz gives a node's centre, and a frame's corners."""
    if "pos" in thing:
        centre, size = _numbers(thing["pos"]), [72 * float(thing[k]) for k in ("width", "height")]
    else:
        left, bottom, right, top = _numbers(thing["bb"])
        centre, size = [(left + right) / 2, (bottom + top) / 2], [right - left, top - bottom]
    x, y = _point(centre, height)
    return [round(number, 1) for number in (x - size[0] / 2, y - size[1] / 2, *size)]


def _route(edge: Json, height: float) -> Json:
    tip, *spline = edge["pos"].removeprefix("e,").split()
    path = [number for text in (*spline, tip) for number in _point(_numbers(text), height)]
    label = _point(_numbers(edge["lp"]), height) if "lp" in edge else None
    return {"path": packed(path, 6), "labelAt": label}


def _point(xy: list[float], height: float) -> list[float]:
    return [round(xy[0] + _MARGIN, 1), round(height - xy[1] + _MARGIN, 1)]


def _numbers(text: str) -> list[float]:
    return [float(part) for part in text.split(",")]
