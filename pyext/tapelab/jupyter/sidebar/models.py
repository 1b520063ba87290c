"""Which model and which layer each weight belongs to."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from tapelab.backends.registry import backends
from tapelab.trace.facts import VariableInfo


class Owner(NamedTuple):
    model: str  # the user's name for it
    layer: str  # its own name, after those of the layers around it. Empty for the model's own
    kind: str = ""  # the layer's class


class LayerFinder:
    """It makes a search for names stop at layers, in place of variables."""

    def __init__(self) -> None:
        self.found: dict[int, Any] = {}

    def id_of(self, thing: object) -> int | None:
        if backends.layer_parts(thing) is None:
            return None
        self.found[id(thing)] = thing
        return id(thing)

    def parts(self, holder: object) -> Iterable[tuple[str, Any]] | None:
        return backends.parts(holder)


def owners(models: Mapping[str, Any]) -> dict[int, Owner]:
    """By a weight's id. One that several models share goes to the nearest, as in a GAN."""
    found = [(depth, key, owner) for item in models.items() for depth, key, owner in _walk(*item)]
    # A layer that has a name of its own is still part of its model.
    found.sort(key=lambda item: (item[0] == 0, item[0]))
    return {key: owner for _, key, owner in reversed(found)}


def owner_by_path(variable: VariableInfo | None) -> Owner | None:
    """For a model that has no name, such as a running function's own."""
    names = (variable.path or variable.name).split("/")[:-1] if variable else []
    return Owner(f"({names[0]})", "/".join(names[1:])) if names else None


def _walk(name: str, model: Any) -> Iterator[tuple[int, int, Owner]]:
    queue, seen = deque([(model, tuple[str, ...]())]), {id(model)}
    while queue:
        layer, path = queue.popleft()
        parts = backends.layer_parts(layer)
        if parts is None:  # its constructor has yet to finish
            continue
        path = (*path, parts.name)
        for key in parts.weights:
            yield len(path) - 1, key, Owner(name, "/".join(path[1:]), type(layer).__name__)
        queue += [(inner, path) for inner in parts.layers if id(inner) not in seen]
        seen.update(map(id, parts.layers))
