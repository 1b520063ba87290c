"""A model's graph at the level of layers: a block for each layer, and one for the loss."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from tapelab.analysis.graph.blocks import Block, in_groups
from tapelab.analysis.graph.expressions import by_expression
from tapelab.analysis.graph.folding import Folding, Path, Unit
from tapelab.analysis.graph.scene import Vertex
from tapelab.common.label import Label
from tapelab.common.traits import Trait
from tapelab.trace.facts import VariableInfo

_MOST_WITH_INNER_MODELS = 20  # about as many as fit in a laptop's window
_TO_PROBABILITIES = {Trait.SQUASHES, Trait.NORMALISES}


class Layers:
    def __init__(self, folding: Folding) -> None:
        self._folding, self._scene = folding, folding.scene
        self._trace = folding.scene.context.trace
        targets = map(self._scene.value_of, (x.id for x in self._scene.context.call.targets))
        self._targets = [target for target in targets if target]

    def whole(self) -> list[Unit] | None:
        """None unless a layer has weights: without one, the operations say more."""
        return self._level(list(self._scene.values.values()), 0, is_whole=True)

    def inside(self, block: Block) -> list[Unit]:
        """Its own layers if it has any, and else its operations and weights."""
        if block.holds in ("group", "rest"):
            return block.parts or []
        if block.layer and not block.layer.loops:
            if layers := self._level(block.values, block.depth, is_whole=False):
                return layers
        leaves = [Unit([value]) for value in block.values if value.record is None]
        ops = sorted((value for value in block.values if value.record), key=_number)
        return leaves + self._folding.inside(Unit(ops, block.depth, parts=block.parts))

    def name_for(self, weight: Vertex) -> str:
        """The name of the layer that holds a weight. Empty for any other value."""
        users = self._users[weight] if weight in self.weights else []
        for user in users:
            labels = list(_layers_in(self._folding.path.get(user, ())))
            if labels:  # a recurrent layer stands for its cell
                return next((label for label in labels if label.loops), labels[-1])
        return self._layer_path(weight).rpartition("/")[2]

    @cached_property
    def weights(self) -> set[Vertex]:
        """Keras's variables, and the plain ones that a layer holds."""
        labels = {part for path in self._folding.path.values() for part in _layers_in(path)}
        untracked = {key for label in labels for key in label.untracked}
        return {
            value
            for value in self._scene.values.values()
            if value.record is None and (self._path_of(value) or value.tensor.id in untracked)
        }

    @cached_property
    def _users(self) -> defaultdict[Vertex, list[Vertex]]:
        users = defaultdict(list)
        for link in self._scene.links:
            users[link.parent].append(link.child)
        return users

    def _level(self, values: list[Vertex], depth: int, is_whole: bool) -> list[Unit] | None:
        ops = sorted((value for value in values if value.record), key=_number)
        units = self._with_models_open(list(self._split(ops, depth)))
        blocks = [unit for unit in units if isinstance(unit, Block)]
        if not any(block.weights for block in blocks):
            return None
        self._name(blocks)
        others = [unit for unit in units if not isinstance(unit, Block)]
        if is_whole and (parts := self._after(blocks, others)):
            blocks.append(self._loss(parts))
            others = [unit for unit in others if unit not in parts]
        leaves = [Unit([value]) for value in values if value.record is None]
        left = self._hand_over([*leaves, *others], blocks)
        units = [*blocks, *self._with_unused_layers(left, blocks)]
        units = by_expression(self._folding, units)
        return in_groups(
            self._scene, self._with_the_rest_as_one(units) if is_whole else units, self.weights
        )

    def _with_the_rest_as_one(self, units: list[Unit]) -> list[Unit]:
        """A tape also records what its target does not use: metrics, or a GAN's other loss."""
        leading, sources = self._leading, {x.id for x in self._scene.context.call.sources}
        # A model is shown whole, even if the loss reaches behind its last layer.
        used = {self._model_call(value) for value in leading} - {()}
        rest = [
            unit
            for unit in units
            if leading.isdisjoint(unit.values)
            and self._model_call(unit.values[-1]) not in used
            and not any(value.mark or value.tensor.id in sources for value in unit.values)
        ]
        values = sorted((value for unit in rest for value in unit.values), key=_number)
        if len(rest) < 2 or not leading or not any(value.record for value in values):
            return units
        values.sort(key=lambda value: value.record is not None)
        block = Block(values, 0, True, parts=rest, name="the rest", holds="rest")
        return [*(unit for unit in units if unit not in rest), block]

    def _model_call(self, value: Vertex) -> Path:
        """Its path as far as the outermost layer. Empty outside any."""
        path = self._folding.path.get(value, ())
        return next(
            (path[: i + 1] for i in range(len(path)) if any(_layers_in(path[i : i + 1]))), ()
        )

    @cached_property
    def _leading(self) -> set[Vertex]:
        """All that the targets were computed from."""
        return self._ancestors(self._targets)

    def _split(self, ops: Sequence[Vertex], depth: int) -> Iterator[Unit]:
        """Every call that holds a layer is opened, down to the outermost layers."""
        paths = self._folding.path
        for unit in self._folding.group(ops, depth):
            if label := next(_layers_in(paths[unit.values[0]][depth : depth + 1]), None):
                yield self._layer(unit, label)
            elif any(any(_layers_in(paths[value][unit.depth :])) for value in unit.values):
                yield from self._split(unit.values, unit.depth)
            else:
                yield unit

    def _with_models_open(self, units: list[Unit], most: float = float("inf")) -> list[Unit]:
        """The outermost models always, and the models inside them where there is room."""
        done: list[Unit] = []
        were_opened = False
        for i, unit in enumerate(units):
            is_model = isinstance(unit, Block) and unit.layer and unit.layer.is_model
            ops = sorted(unit.values, key=_number) if is_model else []
            inner = list(self._split(ops, unit.depth))
            has_room = bool(inner) and len(done) + len(inner) + len(units[i + 1 :]) <= most
            done += inner if has_room else [unit]
            were_opened |= has_room
        return self._with_models_open(done, _MOST_WITH_INNER_MODELS) if were_opened else done

    def _layer(self, unit: Unit, label: Label) -> Block:
        output = self._output(unit.values)
        values = [*(value for value in unit.values if value is not output), output]
        return Block(values, unit.depth, True, layer=label, weights=self._weights_for(values))

    def _weights_for(self, values: list[Vertex]) -> list[Vertex]:
        parents = (link.parent for link in self._scene.links_into(values))
        return [parent for parent in dict.fromkeys(parents) if parent in self.weights]

    def _output(self, values: list[Vertex]) -> Vertex:
        """Not always the last value: a layer may go on to update its statistics."""
        inside = set(values)
        floats = [value for value in values if value.tensor.dtype.kind != "b"] or values
        given = [v for v in floats if v in self._targets or not inside.issuperset(self._users[v])]
        if not given:
            return max(reversed(floats), key=lambda value: value.tensor.size)
        # Keras's losses reach behind a probability for its logits.
        after = [user for user in self._users[given[-1]] if user in inside and user.record]
        squashed = (v for v in after if v.record and v.record.op.traits & _TO_PROBABILITIES)
        return next((v for v in squashed if not self._users[v]), given[-1])

    def _name(self, blocks: list[Block]) -> None:
        """With its model's name where there are several, as in `encoder/dense`."""
        paths = [[*_layers_in(self._folding.path[b.values[-1]][: b.depth])] for b in blocks]
        while all(len(path) > 1 and path[0] == paths[0][0] for path in paths):
            paths = [path[1:] for path in paths]
        for block, path in zip(blocks, paths, strict=True):
            block.name = "/".join(path)

    def _after(self, blocks: list[Block], others: list[Unit]) -> list[Unit]:
        """What leads to the target, and to no layer."""
        before = self._ancestors(value for block in blocks for value in block.values)
        return [
            unit
            for unit in others
            if before.isdisjoint(unit.values) and not self._leading.isdisjoint(unit.values)
        ]

    def _ancestors(self, values: Iterable[Vertex]) -> set[Vertex]:
        found = newest = set(values)
        while newest := {link.parent for link in self._scene.links_into(newest)} - found:
            found |= newest
        return found

    def _loss(self, parts: list[Unit]) -> Block:
        values = [value for unit in parts for value in unit.values]
        values.sort(key=lambda value: (value in self._targets, value.number))
        name, weights = self._folding.labels[values[-1]], self._weights_for(values)
        depth, inner = (parts[0].depth, None) if len(parts) == 1 else (0, parts)
        return Block(values, depth, True, parts=inner, name=name, holds="loss", penalised=weights)

    def _hand_over(self, units: list[Unit], blocks: list[Block]) -> list[Unit]:
        """Weights, and what Keras does between layers, join the block that first uses them.

        Returns the units that are left.
        """
        owner = {value: block for block in blocks for value in block.values}
        left = []
        for unit in sorted(units, key=lambda unit: -unit.values[-1].number):
            value = unit.values[-1]
            users = [owner[user] for user in self._users[value] if user in owner]
            if value in self.weights:
                users = [block for block in users if block.layer]
            if users and (value in self.weights or self._is_keras_own(value)):
                users[0].take(unit)
                owner |= dict.fromkeys(unit.values, users[0])
            else:
                left.append(unit)
        return left[::-1]

    def _is_keras_own(self, value: Vertex) -> bool:
        """Such as a model's cast of its input, or the random numbers of a dropout layer."""
        if value.record is not None:
            return isinstance(next(reversed(self._folding.path[value]), None), Label)
        variable = self._variable(value)
        if variable and not variable.trainable and value.role == "constant":  # such as a seed
            return all(self._is_keras_own(user) for user in self._users[value] if user.record)
        made_in = self._trace.program.stack(self._trace.origin(value.tensor)).path
        return any(not label.is_model for label in _layers_in(made_in))

    def _with_unused_layers(self, units: list[Unit], blocks: list[Block]) -> list[Unit]:
        """A weight that nothing used joins its layer, which may not have been called at all."""
        by_path = {self._layer_path(w): b for b in reversed(blocks) for w in b.weights}
        kept: list[Unit] = []
        for unit in units:
            weight = unit.values[-1]
            path = self._layer_path(weight) if weight in self.weights else ""
            if not path or self._users[weight]:
                kept.append(unit)
                continue
            if path not in by_path:
                by_path[path] = Block([], 0, True, name=path.rpartition("/")[2])
                kept.append(by_path[path])
            by_path[path].take(unit)
            by_path[path].weights.append(weight)
        return kept

    def _variable(self, value: Vertex) -> VariableInfo | None:
        tensor = value.version.variable if value.version else value.tensor
        return self._trace.variables.get(tensor.id)

    def _path_of(self, value: Vertex) -> str:
        variable = self._variable(value)
        return variable.path if variable else ""

    def _layer_path(self, weight: Vertex) -> str:
        return self._path_of(weight).rpartition("/")[0]


def _layers_in(path: Iterable[object]) -> Iterator[Label]:
    return (part for part in path if isinstance(part, Label) and part.is_layer)


def _number(value: Vertex) -> int:
    return value.number
