"""What part each value plays in a model: a weight, a layer's output, or Keras's own work."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from tapelab.analysis.graph.folding import Folding, Path
from tapelab.analysis.graph.scene import Link, Vertex
from tapelab.common.label import Label
from tapelab.common.traits import Trait
from tapelab.trace.facts import VariableInfo

_TO_PROBABILITIES = {Trait.SQUASHES, Trait.NORMALISES}


class ModelParts:
    def __init__(self, folding: Folding) -> None:
        self._paths, self._scene = folding.path, folding.scene
        self._trace, call = folding.scene.context.trace, folding.scene.context.call
        self.targets = set(filter(None, (self._scene.value_of(x.id) for x in call.targets)))
        self.sources = set(filter(None, (self._scene.value_of(x.id) for x in call.sources)))

    @property
    def is_a_model(self) -> bool:
        """Whether a Keras model ran, or several layers."""
        one_for_each_path = {path: value for value, path in self._paths.items()}
        names = set(map(self.layer_making, one_for_each_path.values())) - {""}
        return len(names) > 1 or any(x.is_model for p in one_for_each_path for x in layers_in(p))

    @cached_property
    def weights(self) -> set[Vertex]:
        """Keras's variables, and the plain ones that a layer holds."""
        labels = {label for path in set(self._paths.values()) for label in layers_in(path)}
        untracked = {key for label in labels for key in label.untracked}
        return {
            value
            for value in self._scene.values.values()
            if value.record is None and (self._keras_path(value) or value.tensor.id in untracked)
        }

    @cached_property
    def users(self) -> defaultdict[Vertex, list[Vertex]]:
        users = defaultdict(list)
        for link in self._scene.links:
            users[link.parent].append(link.child)
        return users

    @cached_property
    def leading_to_targets(self) -> set[Vertex]:
        return self.ancestors(self.targets)

    def ancestors(self, values: Iterable[Vertex]) -> set[Vertex]:
        """With the values themselves."""
        found = newest = set(values)
        while newest := {link.parent for link in self.links_into(newest)} - found:
            found |= newest
        return found

    def links_into(self, values: Iterable[Vertex]) -> list[Link]:
        """Without those that only update a layer's state."""
        links = self._scene.links_into(values)
        return [link for link in links if link.style == "cut" or not self.is_state(link.child)]

    def weights_used_by(self, values: Iterable[Vertex]) -> list[Vertex]:
        parents = (link.parent for link in self._scene.links_into(values))
        return [parent for parent in dict.fromkeys(parents) if parent in self.weights]

    def output_among(self, values: list[Vertex]) -> Vertex:
        """Not always a layer's last value: it may go on to update its statistics."""
        inside, users = set(values), self.users
        numbers = [value for value in values if value.tensor.dtype.kind != "b"] or values
        given = [v for v in numbers if v in self.targets or not inside.issuperset(users[v])]
        if not given:
            return max(reversed(numbers), key=lambda value: value.tensor.size)
        # Keras's losses reach behind a probability for its logits.
        unused = (user for user in users[given[-1]] if user in inside and not users[user])
        squashed = (v for v in unused if v.record and v.record.op.traits & _TO_PROBABILITIES)
        return next(squashed, given[-1])

    def is_state(self, value: Vertex) -> bool:
        """Whether a layer holds it or made it: a weight, a seed, or dropout's random numbers."""
        if value.record is not None or value in self.weights:
            return value.record is None
        if variable := self._variable(value):
            is_private = not variable.trainable and value not in self.sources
            return is_private and all(
                self._label(user) for user in self.users[value] if user.record
            )
        made_in = self._trace.program.stack(self._trace.origin(value.tensor)).path
        return any(not label.is_model for label in layers_in(made_in))

    def is_bookkeeping(self, value: Vertex) -> bool:
        """Whether Keras computed it between layers, as when a model casts its input."""
        label = self._label(value)
        return label is not None and (label.is_model or label.kind == "keras step")

    def model_call(self, value: Vertex) -> Path:
        """Its path as far as the outermost layer. Empty outside any."""
        path = self._paths.get(value, ())
        return next((path[: i + 1] for i, part in enumerate(path) if layers_in([part])), ())

    def layer_making(self, value: Vertex) -> str:
        """The innermost, if any. A recurrent layer stands for its cell."""
        labels = layers_in(self._paths.get(value, ()))
        return next((label for label in labels if label.loops), labels[-1] if labels else "")

    def layer_holding(self, value: Vertex) -> str:
        """Empty unless the value is a weight."""
        users = self.users[value] if value in self.weights else []
        unused = self.layer_path(value).rpartition("/")[2]
        return next(filter(None, map(self.layer_making, users)), unused)

    def layer_path(self, weight: Vertex) -> str:
        """Such as `sequential/dense`, for its kernel."""
        return self._keras_path(weight).rpartition("/")[0]

    def _keras_path(self, value: Vertex) -> str:
        variable = self._variable(value)
        return variable.path if variable else ""

    def _variable(self, value: Vertex) -> VariableInfo | None:
        tensor = value.version.variable if value.version else value.tensor
        return self._trace.variables.get(tensor.id)

    def _label(self, value: Vertex) -> Label | None:
        """Of the library's call that computed it, with no code of the user's between."""
        last = next(reversed(self._paths.get(value, ())), None)
        return last if isinstance(last, Label) else None


def layers_in(path: Iterable[object]) -> list[Label]:
    return [part for part in path if isinstance(part, Label) and part.is_layer]
