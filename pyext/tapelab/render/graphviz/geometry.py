"""Where Graphviz put things, as plain numbers with y running down."""

import json
from dataclasses import dataclass, field
from typing import Any

_MARGIN = 8
Box = list[float]  # left, top, width, height


@dataclass
class Geometry:
    width: float
    height: float
    boxes: dict[str, Box] = field(default_factory=dict)  # of nodes and frames, by DOT name
    # By edge id: a spline's points, x and y in turn, and last the arrow's tip.
    paths: dict[str, list[float]] = field(default_factory=dict)
    labels: dict[str, list[float]] = field(default_factory=dict)


def geometry_of(json0: bytes) -> Geometry:
    graph = json.loads(json0)
    _, _, width, height = _numbers(graph["bb"])

    def point(text: str) -> list[float]:
        x, y = _numbers(text)
        return [round(x + _MARGIN, 1), round(height - y + _MARGIN, 1)]

    geometry = Geometry(width + 2 * _MARGIN, height + 2 * _MARGIN)
    for thing in graph.get("objects", []):
        centre, size = _centre_and_size(thing)
        x, y = point(centre)
        box = [x - size[0] / 2, y - size[1] / 2, *size]
        geometry.boxes[thing["name"]] = [round(number, 1) for number in box]
    for edge in graph.get("edges", []):
        tip, *spline = edge["pos"].removeprefix("e,").split()
        geometry.paths[edge["id"]] = [number for text in (*spline, tip) for number in point(text)]
        if "lp" in edge:
            geometry.labels[edge["id"]] = point(edge["lp"])
    return geometry


def _centre_and_size(thing: dict[str, Any]) -> tuple[str, list[float]]:
    if "pos" in thing:
        return thing["pos"], [72 * float(thing["width"]), 72 * float(thing["height"])]
    left, bottom, right, top = _numbers(thing["bb"])
    return f"{(left + right) / 2},{(bottom + top) / 2}", [right - left, top - bottom]


def _numbers(text: str) -> list[float]:
    return [float(part) for part in text.split(",")]
