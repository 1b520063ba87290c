"""A dataset's elements: numpy arrays, alone or in tuples and dicts."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tapelab.engine import nest
from tapelab.engine.errors import InvalidArgumentError
from tapelab.engine.operators.convert import first_operand, to_array, to_tensor
from tapelab.engine.state import unobserved
from tapelab.engine.tensor import Tensor


def as_arrays(data: Any) -> Any:
    """Unlike elsewhere, a list is one tensor and not a structure."""
    if isinstance(data, Mapping):
        return {key: as_arrays(part) for key, part in data.items()}
    if isinstance(data, tuple):
        parts = map(as_arrays, data)
        return type(data)(*parts) if hasattr(data, "_fields") else tuple(parts)
    if first_operand(data) is not None:
        return to_tensor(data)._value
    return to_array(data if isinstance(data, list | int | float) else np.asarray(data))


def slices_of(arrays: Any) -> Iterator[Any]:
    leaves = nest.flatten(arrays)
    return (nest.pack_as(arrays, row) for row in zip(*leaves, strict=True))


def stacked(elements: Sequence[Any]) -> Any:
    columns = zip(*map(nest.flatten, elements), strict=True)
    try:
        return nest.pack_as(elements[0], [np.stack(column) for column in columns])
    except ValueError:
        raise InvalidArgumentError("Elements of different shapes cannot share a batch.") from None


def called_on(function: Callable[..., Any], element: Any) -> Any:
    """A pipeline's own arithmetic is on no tape, and in no recording."""
    tensors = nest.map_structure(Tensor, element)
    with unobserved():
        result = function(*tensors) if type(tensors) is tuple else function(tensors)
        return as_arrays(tuple(result) if isinstance(result, list) else result)


def shuffled(elements: Iterator[Any], size: int, generator: Any) -> Iterator[Any]:
    """Each comes at random out of a buffer of the next few."""
    buffer = []
    for element in elements:
        buffer.append(element)
        if len(buffer) >= size:
            i = generator.integers(len(buffer))
            buffer[i], buffer[-1] = buffer[-1], buffer[i]
            yield buffer.pop()
    yield from (buffer[i] for i in generator.permutation(len(buffer)))
