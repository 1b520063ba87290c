"""Inputs for checks: the same ones in every student's kernel, and others when marks are given."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

_seed: ContextVar[int] = ContextVar("seed", default=0)
_generator: ContextVar[np.random.Generator | None] = ContextVar("generator", default=None)


def generic_inputs(*shapes: Any, count: int = 3, low: float = 0.3, high: float = 1.9) -> list[Any]:
    """`count` inputs with nothing special about them: no 0, no 1, and none the size of another.

    With no shape each is a float, with one a nested list, and with several a tuple of those.
    Sizes lie between `low` and `high`, and signs are mixed.
    """
    generator = _generator.get() or np.random.default_rng(_seed.get())
    sizes = np.setdiff1d(np.linspace(low, high, 321).round(3), [0, 0.5, 1, 2])
    counts = [int(np.prod(shape)) for shape in shapes or [()]]

    def one() -> Any:
        drawn = generator.choice(sizes, sum(counts), replace=sum(counts) > len(sizes))
        signed = drawn * generator.permutation(np.resize([1, -1], len(drawn) + 1))[1:]
        parts = np.split(signed, np.cumsum(counts)[:-1])
        values = [x.reshape(shape).tolist() for x, shape in zip(parts, shapes or [()], strict=True)]
        return tuple(values) if len(values) > 1 else values[0]

    return [one() for _ in range(count)]


@contextmanager
def unseen_inputs(seed: int) -> Iterator[None]:
    """In the block, `generic_inputs` gives other numbers than students get."""
    token = _seed.set(seed)
    try:
        yield
    finally:
        _seed.reset(token)


@contextmanager
def inputs_of(exercise: str) -> Iterator[None]:
    """Each run of a check starts its inputs afresh, whatever has run before it."""
    token = _generator.set(np.random.default_rng([_seed.get(), zlib.crc32(exercise.encode())]))
    try:
        yield
    finally:
        _generator.reset(token)
