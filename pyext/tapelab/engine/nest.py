"""Nested lists, tuples and dicts: taking the leaves out and putting them back."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, KeysView, Mapping, ValuesView
from typing import Any


@functools.lru_cache(maxsize=256)  # abstract classes are slow to answer
def _nesting(kind: type) -> str | None:
    if issubclass(kind, Mapping):
        return "mapping"
    return "sequence" if issubclass(kind, (list, tuple, KeysView, ValuesView)) else None


def flatten(structure: Any, expand_composites: bool = False) -> list[Any]:
    """The leaves of a structure. A dict's come in the order of its sorted keys."""
    nesting = _nesting(structure.__class__)
    if nesting == "mapping":
        structure = [structure[key] for key in sorted(structure)]
    elif not nesting:
        return [structure]
    leaves = []
    for item in structure:
        leaves += flatten(item) if _nesting(item.__class__) else [item]
    return leaves


def pack_as(structure: Any, leaves: Iterable[Any]) -> Any:
    """A copy of the structure that holds the given leaves instead of its own."""
    return _refill(structure, iter(leaves))


def _refill(structure: Any, leaves: Iterator[Any]) -> Any:
    kind: Any = type(structure)
    nesting = _nesting(kind)
    if not nesting:
        return next(leaves)
    if nesting == "mapping":
        filled = {key: _refill(structure[key], leaves) for key in sorted(structure)}
        pairs = {key: filled[key] for key in structure}
        if isinstance(structure, defaultdict):
            return kind(structure.default_factory, pairs)
        return kind(pairs)
    items = [_refill(x, leaves) if _nesting(x.__class__) else next(leaves) for x in structure]
    if hasattr(structure, "_fields"):
        return kind(*items)
    return tuple(items) if isinstance(structure, tuple) else items


def pack_sequence_as(structure: Any, flat_sequence: Any) -> Any:
    """Like pack_as, for a list that must have exactly as many leaves as the structure."""
    count = len(flatten(structure))
    if count != len(flat_sequence):
        raise ValueError(f"The structure has {count} leaves, but {len(flat_sequence)} were given.")
    return pack_as(structure, flat_sequence)


def map_structure(
    func: Callable[..., Any],
    *structure: Any,
    check_types: bool = True,
    expand_composites: bool = False,
) -> Any:
    """Call a function on the matching leaves of structures that are nested alike."""
    first, *others = structure
    for other in others:
        if _outline(other) != _outline(first):
            raise ValueError(f"The structures differ: {_outline(first)} and {_outline(other)}.")
        if check_types and isinstance(first, list) != isinstance(other, list):
            raise TypeError("The structures differ: only one of them is a list.")
    return pack_as(first, map(func, *map(flatten, structure)))


def _outline(structure: Any) -> Any:
    if isinstance(structure, Mapping):
        return {key: _outline(item) for key, item in structure.items()}
    return [*map(_outline, structure)] if _nesting(structure.__class__) else "."
