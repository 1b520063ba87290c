"""How the user's code reaches a tensor or a tape: `w`, `model.layers[0].kernel`."""

import itertools
import sys
from collections import deque
from collections.abc import Container, Iterable, Iterator, Mapping
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any, Protocol

from tapelab.source.call_stacks import is_users

_MOST_OBJECTS = 50_000
_MOST_ITEMS = 5_000
_DEEPEST = 8
_NUMBERS_AND_TEXT = (int, float, str, bytes)


class Engines(Protocol):
    def id_of(self, thing: object) -> int | None:
        """None unless it is a tensor, a variable or a tape."""

    def parts(self, holder: object) -> Iterable[tuple[str, Any]] | None:
        """None unless it is a container that only its engine can look into."""


def find_names(
    namespace: Mapping[str, Any], engines: Engines, passing: Container[str] = ()
) -> dict[int, str]:
    """The shortest path to each tensor, variable and tape, by its id.

    `passing` names, such as a loop's variable, count only where nothing else leads.
    It runs none of the user's code: no property, no `__getattr__`, no `__iter__`.
    """
    roots = [(name, value) for name, value in list(namespace.items()) if not name.startswith("_")]
    lasting = _search([root for root in roots if root[0] not in passing], engines)
    return _search([root for root in roots if root[0] in passing], engines) | lasting


def _search(roots: list[tuple[str, Any]], engines: Engines) -> dict[int, str]:
    names: dict[int, str] = {}
    queue = deque((path, value, 0) for path, value in roots)
    seen: set[int] = set()
    while queue:
        path, value, depth = queue.popleft()
        if (key := engines.id_of(value)) is not None:
            names.setdefault(key, path)
        elif id(value) not in seen and depth < _DEEPEST and len(seen) + len(queue) < _MOST_OBJECTS:
            seen.add(id(value))
            for step, part in itertools.islice(engines.parts(value) or _parts(value), _MOST_ITEMS):
                if type(part) not in _NUMBERS_AND_TEXT:
                    queue.append((path + step, part, depth + 1))
    return names


def _parts(value: Any) -> Iterator[tuple[str, Any]]:
    kind = type(value)
    if issubclass(kind, dict):
        items = list(itertools.islice(dict.items(value), _MOST_ITEMS))
        yield from ((f"[{key!r}]", item) for key, item in items if type(key) in (int, str))
    elif issubclass(kind, tuple) and hasattr(kind, "_fields"):
        yield from zip((f".{name}" for name in kind._fields), value, strict=False)
    elif issubclass(kind, (list, tuple)):
        plain: Any = list if issubclass(kind, list) else tuple
        yield from ((f"[{i}]", item) for i, item in enumerate(plain.__iter__(value)))
    elif _may_hold_variables(kind):
        attributes = list(object.__getattribute__(value, "__dict__").items())
        yield from ((f".{name}", item) for name, item in attributes if not name.startswith("_"))


def _may_hold_variables(kind: type) -> bool:
    """Objects of the user's classes and of ours. Other libraries' are large and hold none."""
    if not kind.__dictoffset__ or issubclass(kind, (type, ModuleType, FunctionType)):
        return False
    filename = getattr(sys.modules.get(kind.__module__), "__file__", None)
    ours = kind.__module__.startswith("tapelab.tf") or kind is SimpleNamespace
    return ours or filename is None or is_users(filename)
