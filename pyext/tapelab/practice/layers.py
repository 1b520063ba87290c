"""Cutting a backward pass that is too large to practise into layers."""

import functools
from collections.abc import Hashable
from dataclasses import dataclass, field

from tapelab.analysis.graph.folding import Folding
from tapelab.analysis.graph.layers.parts import layers_in
from tapelab.analysis.graph.scene import Vertex
from tapelab.common.traits import Trait
from tapelab.source.program import Site

_MOST_OPERATIONS = 8


@dataclass(eq=False)
class Layer:
    """A run of one of Keras's layers, or else a few statements with at most one matrix product."""

    name: str  # Keras's for it, if any
    values: list[Vertex] = field(default_factory=list)
    sites: list[Site] = field(default_factory=list)

    @property
    def contracts(self) -> bool:
        return any(v.record and Trait.CONTRACTS in v.record.op for v in self.values)


def layers(folding: Folding, values: list[Vertex]) -> list[Layer]:
    """`values` are in the order in which they were computed, and so are the layers."""
    found: list[Layer] = []
    for statement in _statements(folding, values):
        if found and _continues(folding, found[-1], statement):
            found[-1].values += statement.values
            found[-1].sites += statement.sites
        else:
            found.append(statement)
    return found


def title(folding: Folding, layer: Layer) -> str:
    lines = sorted(layer.sites, key=lambda site: site.line)
    place = str(lines[-1]) if lines else "operations that Keras ran"
    if lines and lines[0].line < lines[-1].line and lines[0].file is lines[-1].file:
        place = f"lines {lines[0].line} to {place.removeprefix('line ')}"
    iteration = folding.round_of(layer.values[-1])
    which = f", iteration {iteration[0]} of {iteration[1]}" if iteration else ""
    return (f"The layer {layer.name}" if layer.name else place[0].upper() + place[1:]) + which


def _statements(folding: Folding, values: list[Vertex]) -> list[Layer]:
    found: list[Layer] = []
    before: Hashable = None
    layers_of = functools.cache(layers_in)
    for value in values:
        assert value.record is not None
        stack = folding.scene.context.names.stack(value.record)
        labels, site = layers_of(stack.path), stack.site
        place = labels[-1] if labels else site and (site.file, site.line)
        is_same_op = bool(found) and found[-1].values[-1].record is value.record
        if not is_same_op and (
            not found or place != before or not _fits(folding, found[-1], [value])
        ):
            found.append(Layer(str(labels[-1]) if labels else "", [], [site] if site else []))
        found[-1].values.append(value)
        before = place
    return found


def _continues(folding: Folding, layer: Layer, statement: Layer) -> bool:
    if layer.name or statement.name or statement.contracts:
        return False
    return _fits(folding, layer, statement.values)


def _fits(folding: Folding, layer: Layer, more: list[Vertex]) -> bool:
    """Whether they are few enough, and not the same operations in the next iteration."""
    slot_of = folding.slot.__getitem__
    is_new = set(map(slot_of, layer.values)).isdisjoint(map(slot_of, more))
    return is_new and len(layer.values) + len(more) <= _MOST_OPERATIONS
