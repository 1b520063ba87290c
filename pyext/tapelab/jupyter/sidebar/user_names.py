"""What the user's names lead to. Being alive is not enough: a tape or a recording may hold it."""

import ast
import functools
import gc
import sys
from collections import deque
from collections.abc import Iterable
from types import CellType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from IPython.core.interactiveshell import InteractiveShell

from tapelab.backends.registry import backends
from tapelab.jupyter.sidebar.models import LayerFinder
from tapelab.source.call_stacks import is_users
from tapelab.source.namespace import find_names

_MOST_OBJECTS = 50_000
_MODEL_LIBRARIES = (
    "tapelab.tf",
    "tapelab.engine.tensor",
    "keras.",
    "tf_keras.",
    "tensorflow.python.trackable",
    "tensorflow.python.module",
    "tensorflow.python.ops.ragged",
    "tensorflow.python.ops.linalg",
    "tensorflow.python.framework.sparse_tensor",
    "tensorflow.python.framework.indexed_slices",
)
_CONTAINERS = (
    *(dict, list, tuple, set, frozenset, deque, SimpleNamespace),
    *(CellType, MethodType, functools.partial),
)


class UserNames(ast.NodeTransformer):
    """It is also an AST transformer that changes nothing, to learn which names are loops'."""

    def __init__(self, shell: InteractiveShell) -> None:
        self._shell = shell
        self._loop_names: set[str] = set()

    def visit_Module(self, node: ast.Module) -> ast.Module:
        for statement in node.body:
            if isinstance(statement, ast.Assign):
                self._loop_names -= _names_in(statement.targets)
            elif not isinstance(statement, (ast.FunctionDef, ast.ClassDef)):
                loops = [part for part in ast.walk(statement) if isinstance(part, ast.For)]
                self._loop_names |= _names_in(loop.target for loop in loops)
        return node

    def paths(self) -> dict[int, str]:
        """By id, what to call each variable, tensor and tape."""
        return find_names(self._namespace(), backends, self._loop_names)

    def models(self) -> dict[str, Any]:
        """By what to call it, each model or layer that is reached through no other."""
        finder = LayerFinder()
        paths = find_names(self._namespace(), finder, self._loop_names)
        return {path: finder.found[key] for key, path in paths.items()}

    def paths_in_outputs(self) -> dict[int, str]:
        """IPython keeps whatever a cell displayed, also after `del`."""
        return find_names({"Out": self._shell.user_ns.get("Out")}, backends)

    def reachable(self) -> tuple[dict[int, Any], bool]:
        """Also what has no path to show, as in a closure; and whether the search was complete."""
        found: dict[int, Any] = {}
        queue = deque(self._namespace().values())
        seen = {id(self._shell.user_ns)}
        for _ in range(_MOST_OBJECTS):
            if not queue:
                break
            value = queue.popleft()
            if (key := backends.id_of(value)) is not None:
                found[key] = value
            elif id(value) not in seen:
                seen.add(id(value))
                queue.extend(filter(gc.is_tracked, _contents(value)[:_MOST_OBJECTS]))
        return found, not queue

    def _namespace(self) -> dict[str, Any]:
        """Without IPython's own names, such as `Out` and `_`."""
        hidden = self._shell.user_ns_hidden
        return {
            name: value
            for name, value in self._shell.user_ns.copy().items()
            if isinstance(name, str) and (name not in hidden or hidden[name] is not value)
            if name.strip("_") and not name.startswith("__")
        }


def _names_in(targets: Iterable[ast.expr]) -> set[str]:
    return {node.id for t in targets for node in ast.walk(t) if isinstance(node, ast.Name)}


def _contents(value: Any) -> list[Any]:
    """It asks the garbage collector, so none of the user's code runs."""
    kind = type(value)
    if kind is FunctionType:
        return [value.__closure__, value.__defaults__, value.__kwdefaults__]
    if kind is ModuleType:
        is_searched = is_users(vars(value).get("__file__") or "<frozen>")
    else:
        owner = value if issubclass(kind, type) else kind
        is_searched = issubclass(kind, _CONTAINERS) or _holds_models(str(owner.__module__))
    return gc.get_referents(value) if is_searched else []


@functools.cache
def _holds_models(module: str) -> bool:
    filename = getattr(sys.modules.get(module), "__file__", None)
    is_theirs = module == "__main__" or (filename is not None and is_users(filename))
    return is_theirs or module.startswith(_MODEL_LIBRARIES)
