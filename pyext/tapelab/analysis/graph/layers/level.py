"""Gathering a scene's values into blocks, and what each block opens to."""

import math
from collections.abc import Iterable, Iterator

from tapelab.analysis.graph.expressions import by_expression
from tapelab.analysis.graph.folding import Folding, Unit
from tapelab.analysis.graph.layers.blocks import Block, in_groups
from tapelab.analysis.graph.layers.parts import ModelParts, layers_in
from tapelab.analysis.graph.scene import Vertex
from tapelab.common.label import Label

_MOST_WITH_INNER_MODELS = 20  # about as many as fit in a laptop's window


class LayerLevel:
    def __init__(self, folding: Folding, parts: ModelParts) -> None:
        self._folding, self._scene, self._parts = folding, folding.scene, parts

    def whole(self) -> list[Unit]:
        """Empty unless it is a model with weights. Of anything less, the values say more."""
        values = list(self._scene.values.values())
        units = self._layers_among(values, 0) if self._parts.is_a_model else []
        if not units:
            return []
        units = self._with_the_rest_as_one(self._with_leaves(self._with_the_loss(units), values))
        return in_groups(self._scene, units, self._parts.weights)

    def inside(self, block: Block) -> list[Unit]:
        """Its own layers if it has any, and else its operations and weights."""
        if block.holds in ("group", "rest"):
            return block.parts or []
        may_have_layers = block.layer and not block.layer.loops
        if may_have_layers and (units := self._layers_among(block.values, block.depth)):
            return in_groups(
                self._scene, self._with_leaves(units, block.values), self._parts.weights
            )
        leaves = [Unit([value]) for value in block.values if value.record is None]
        ops = Unit(_computed(block.values), block.depth, parts=block.parts)
        return leaves + self._folding.inside(ops)

    def _layers_among(self, values: list[Vertex], depth: int) -> list[Unit]:
        """And the operations between them. Empty if none has weights."""
        units = self._with_models_open(list(self._split(values, depth)))
        layers = [unit for unit in units if isinstance(unit, Block)]
        if not any(layer.weights for layer in layers):
            return []
        # A layer goes with its model's name where there are several, as in `encoder/dense`.
        paths = [layers_in(self._folding.path[x.values[-1]][: x.depth]) for x in layers]
        while all(len(path) > 1 and path[0] == paths[0][0] for path in paths):
            paths = [path[1:] for path in paths]
        for layer, path in zip(layers, paths, strict=True):
            layer.name = "/".join(path)
        return units

    def _split(self, values: list[Vertex], depth: int) -> Iterator[Unit]:
        """Every call that holds a layer is opened, down to the outermost layers."""
        paths = self._folding.path
        for unit in self._folding.group(_computed(values), depth):
            if labels := layers_in(paths[unit.values[0]][depth : depth + 1]):
                yield self._layer(unit, labels[0])
            elif any(layers_in(paths[value][unit.depth :]) for value in unit.values):
                yield from self._split(unit.values, unit.depth)
            else:
                yield unit

    def _layer(self, unit: Unit, label: Label) -> Block:
        output = self._parts.output_among(unit.values)
        values = [*(value for value in unit.values if value is not output), output]
        weights = self._parts.weights_used_by(values)
        return Block(values, unit.depth, True, layer=label, weights=weights)

    def _with_models_open(self, units: list[Unit], most: float = math.inf) -> list[Unit]:
        """The outermost models always, and the models inside them where there is room."""
        done: list[Unit] = []
        for i, unit in enumerate(units):
            is_model = isinstance(unit, Block) and unit.layer and unit.layer.is_model
            inner = list(self._split(unit.values, unit.depth)) if is_model else []
            has_room = len(done) + len(inner) + len(units[i + 1 :]) <= most
            done += inner if inner and has_room else [unit]
        return done if done == units else self._with_models_open(done, _MOST_WITH_INNER_MODELS)

    def _with_the_loss(self, units: list[Unit]) -> list[Unit]:
        """The loss is all that leads to the target, and to no layer."""
        parts = self._parts
        before = parts.ancestors(
            v for unit in units if isinstance(unit, Block) for v in unit.values
        )
        after = parts.leading_to_targets - before
        inner = [u for u in units if before.isdisjoint(u.values) and not after.isdisjoint(u.values)]
        if not inner:
            return units
        values = [value for unit in inner for value in unit.values]
        values.sort(key=lambda value: (value in parts.targets, value.number))
        loss = Block(values, inner[0].depth, True, parts=inner if inner[1:] else None, holds="loss")
        loss.name = self._folding.labels[values[-1]]
        return [*(unit for unit in units if unit not in inner), loss]

    def _with_leaves(self, units: list[Unit], values: list[Vertex]) -> list[Unit]:
        """Inputs get nodes. A layer's state, and Keras's bookkeeping, join their first user."""
        parts, blocks = self._parts, [unit for unit in units if isinstance(unit, Block)]
        others = [unit for unit in units if unit not in blocks]
        others += [Unit([value]) for value in values if value.record is None]
        owner = {value: block for block in blocks for value in block.values}
        left: list[Unit] = []
        for unit in sorted(others, key=lambda unit: -unit.values[-1].number):
            value = unit.values[-1]
            users = [owner[user] for user in parts.users[value] if user in owner]
            users = [block for block in users if block.layer or value not in parts.weights]
            if users and (parts.is_state(value) or parts.is_bookkeeping(value)):
                users[0].take(unit)
                owner |= dict.fromkeys(unit.values, users[0])
            else:
                left.insert(0, unit)
        return by_expression(self._folding, [*blocks, *self._with_unused_layers(left, blocks)])

    def _with_unused_layers(self, units: list[Unit], blocks: list[Block]) -> list[Unit]:
        """A weight that nothing used joins its layer, which may not have been called at all."""
        parts = self._parts
        by_path = {parts.layer_path(w): block for block in reversed(blocks) for w in block.weights}
        kept: list[Unit] = []
        for unit in units:
            weight = unit.values[-1]
            path = parts.layer_path(weight) if weight in parts.weights else ""
            if not path or parts.users[weight]:
                kept.append(unit)
                continue
            if path not in by_path:
                by_path[path] = Block([], 0, True, name=parts.layer_holding(weight))
                kept.append(by_path[path])
            by_path[path].take(unit)
            by_path[path].weights.append(weight)
        return kept

    def _with_the_rest_as_one(self, units: list[Unit]) -> list[Unit]:
        """A tape also records what its target does not use: metrics, or a GAN's other loss."""
        parts, wanted = self._parts, self._wanted()
        rest = [unit for unit in units if wanted.isdisjoint(unit.values)]
        leaves = [value for unit in rest for value in unit.values if value.record is None]
        ops = _computed(value for unit in rest for value in unit.values)
        if len(rest) < 2 or not ops or not parts.targets:
            return units
        name = "metrics" if all(map(parts.is_bookkeeping, ops)) else "the rest"
        block = Block([*leaves, *ops], 0, True, parts=rest, name=name, holds="rest")
        return [*(unit for unit in units if unit not in rest), block]

    def _wanted(self) -> set[Vertex]:
        parts = self._parts
        # A model is shown whole, even if the loss reaches behind its last layer.
        used = set(map(parts.model_call, parts.leading_to_targets)) - {()}
        shown = [v for v in self._scene.values.values() if v.mark or parts.model_call(v) in used]
        found = parts.ancestors([*shown, *parts.targets])
        # A layer that is called twice has its weights at the first call, which may be unused.
        return {value for value in found if not parts.is_state(value)} | parts.sources


def _computed(values: Iterable[Vertex]) -> list[Vertex]:
    return sorted((value for value in values if value.record), key=lambda value: value.number)
