"""The nodes of a picture of layers, and how a deep model's are gathered into groups."""

import math
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Literal

from tapelab.analysis.graph.folding import Unit
from tapelab.analysis.graph.scene import Scene, Vertex
from tapelab.common.label import Label

MOST_LAYERS = 28  # in one picture. They are then legible on a laptop, with nothing cut off
_SMALLEST_GROUP, _MOST_GROUPS = 8, 20


@dataclass(eq=False)
class Block(Unit):
    """A layer with its weights, a group of layers, the loss, or what the loss does not use.

    Its last value is its output.
    """

    name: str = ""
    holds: Literal["layer", "group", "loss", "rest"] = "layer"
    layer: Label | None = None
    weights: list[Vertex] = field(default_factory=list)  # also those that it shares

    def take(self, unit: Unit) -> None:
        self.values = [*unit.values, *self.values]
        if self.parts is not None and unit.values[-1].record:
            self.parts = [unit, *self.parts]


def in_groups(scene: Scene, units: list[Unit], weights: Container[Vertex]) -> list[Unit]:
    """If there are too many for one picture, consecutive layers become groups."""
    body = sorted(filter(_is_in_the_body, units), key=lambda unit: unit.values[-1].number)
    if len(body) <= MOST_LAYERS:
        return units
    names = [unit.name for unit in body if isinstance(unit, Block)]
    runs = _runs(body, _narrow_places(scene, body, weights))
    groups = [unit for run in runs for unit in _as_one(run, names)]
    return [*(unit for unit in units if not _is_in_the_body(unit)), *groups]


def _is_in_the_body(unit: Unit) -> bool:
    """Inputs and the loss stay in view."""
    return bool(unit.layer if isinstance(unit, Block) else unit.values[-1].record)


def _narrow_places(scene: Scene, body: list[Unit], weights: Container[Vertex]) -> set[int]:
    """The units that no arrow passes over, such as the end of a residual block."""
    position = {value: i for i, unit in enumerate(body) for value in unit.values}
    links = [x for x in scene.links_into(position) if x.parent in position]
    spans = {(position[x.parent], position[x.child]) for x in links if x.parent not in weights}
    return set(range(len(body))) - {i for start, end in spans for i in range(start + 1, end)}


def _runs(body: list[Unit], narrow: set[int]) -> Iterator[list[Unit]]:
    least, start = max(_SMALLEST_GROUP, math.ceil(len(body) / _MOST_GROUPS)), 0
    while start < len(body):
        first = start + least - 1
        ends = [i for i in range(first, first + least) if i in narrow] or [first]
        # A residual block ends with its sum and an activation, and both places are narrow.
        end = ends[0] + (ends[0] + 1 in narrow and ends[0] - 1 not in narrow)
        yield body[start : end + 1]
        start = end + 1


def _as_one(run: list[Unit], all_names: list[str]) -> list[Unit]:
    layers = [unit for unit in run if isinstance(unit, Block)]
    if len(layers) < 2:
        return run
    values = [value for unit in run for value in unit.values]
    weights = list(dict.fromkeys(weight for layer in layers for weight in layer.weights))
    name = _group_name([layer.name for layer in layers], all_names)
    return [Block(values, 0, True, parts=run, name=name, weights=weights, holds="group")]


def _group_name(names: list[str], all_names: list[str]) -> str:
    """`conv2_block1_*`, if just these layers are called so."""
    shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    prefix = "".join(letters[0] for letters in shared)
    is_theirs = prefix and sum(name.startswith(prefix) for name in all_names) == len(names)
    return f"{prefix}*" if is_theirs else f"{names[0]} … {names[-1]}"
