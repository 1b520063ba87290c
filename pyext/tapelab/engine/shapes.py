"""The object behind `tensor.shape`."""

import math
import operator
from collections.abc import Iterable, Iterator
from typing import Any


class Dimension(int):
    """A size as TensorFlow 1 code reads it, in `shape.dims[0].value`."""

    @property
    def value(self) -> int:
        return int(self)


class TensorShape:
    """A tuple of sizes. In a graph, a size or the whole shape may be None: unknown."""

    def __init__(self, dims: Any) -> None:
        self._dims: tuple[int | None, ...] | None
        if isinstance(dims, TensorShape):
            self._dims = dims._dims
        elif dims is None:
            self._dims = None
        else:
            sizes = dims if isinstance(dims, Iterable) else [dims]
            self._dims = tuple(None if n is None else operator.index(n) for n in sizes)

    @property
    def rank(self) -> int | None:
        return None if self._dims is None else len(self._dims)

    ndims = rank

    @property
    def dims(self) -> list[Dimension | None] | None:
        return [None if n is None else Dimension(n) for n in self] if self else None

    def as_list(self) -> list[Any]:
        if self._dims is None:
            raise ValueError("This shape is unknown, so its sizes cannot be listed.")
        return list(self._dims)

    def is_fully_defined(self) -> bool:
        return self._dims is not None and None not in self._dims

    def is_compatible_with(self, other: Any) -> bool:
        """Whether some tensor could have both shapes."""
        ours, theirs = self._dims, TensorShape(other)._dims
        if ours is None or theirs is None:
            return True
        pairs = zip(ours, theirs, strict=False)
        return len(ours) == len(theirs) and all(a == b or None in (a, b) for a, b in pairs)

    def merge_with(self, other: Any) -> "TensorShape":
        """All that the two shapes say between them."""
        other = TensorShape(other)
        if not self.is_compatible_with(other):
            raise ValueError(f"The shapes {self} and {other} contradict each other.")
        if not (self and other):
            return self or other
        return TensorShape([b if a is None else a for a, b in zip(self, other, strict=True)])

    def num_elements(self) -> int | None:
        return math.prod(self.as_list()) if self.is_fully_defined() else None

    def __len__(self) -> int:
        return len(self.as_list())

    def __bool__(self) -> bool:
        return self._dims is not None

    def __iter__(self) -> Iterator[Any]:
        return iter(self.as_list())

    def __getitem__(self, key: int | slice) -> Any:
        picked = None if self._dims is None else self._dims[key]
        return TensorShape(picked) if isinstance(key, slice) else picked

    def __add__(self, other: Any) -> "TensorShape":
        return TensorShape([*self, *TensorShape(other)])

    concatenate = __add__

    def __radd__(self, other: Any) -> "TensorShape":
        return TensorShape(other) + self

    def __eq__(self, other: object) -> bool:
        try:
            return self._dims == TensorShape(other)._dims
        except TypeError:
            return False

    def __hash__(self) -> int:
        return hash(self._dims)

    def __repr__(self) -> str:
        return f"TensorShape({None if self._dims is None else list(self._dims)})"

    def __str__(self) -> str:
        return "<unknown>" if self._dims is None else str(self._dims)
