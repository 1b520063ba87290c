"""Nested lists, tuples and dicts: taking the leaves out and putting them back."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, KeysView, Mapping, ValuesView
from typing import Any

_SEQUENCES = (list, tuple, KeysView, ValuesView)


def flatten(structure: Any) -> list[Any]:
    """The leaves of a structure. A dict's come in the order of its sorted keys."""
    if isinstance(structure, Mapping):
        structure = [structure[key] for key in sorted(structure)]
    elif not isinstance(structure, _SEQUENCES):
        return [structure]
    return [leaf for item in structure for leaf in flatten(item)]


def pack_as(structure: Any, leaves: Iterable[Any]) -> Any:
    """A copy of the structure that holds the given leaves instead of its own."""
    return _refill(structure, iter(leaves))


def _refill(structure: Any, leaves: Iterator[Any]) -> Any:
    kind: Any = type(structure)
    if isinstance(structure, Mapping):
        filled = {key: _refill(structure[key], leaves) for key in sorted(structure)}
        pairs = {key: filled[key] for key in structure}
        if isinstance(structure, defaultdict):
            return kind(structure.default_factory, pairs)
        return kind(pairs)
    if not isinstance(structure, _SEQUENCES):
        return next(leaves)
    items = [_refill(item, leaves) for item in structure]
    if hasattr(structure, "_fields"):
        return kind(*items)
    return tuple(items) if isinstance(structure, tuple) else items
