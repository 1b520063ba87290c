"""What a check is written with: a comparison, and slopes that are measured with no tape."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tapelab.backends.registry import unseen
from tapelab.engine.tensor import Operand
from tapelab.trace.numbers import listed

_MOST_SHOWN = 12
_NUDGE = 1e-5


def expect(got: Any, wanted: Any, what: str = "Your answer", *, tolerance: float = 1e-3) -> None:
    """Fail the check unless `got` is `wanted`, saying what is wrong but not what is right.

    Both may be numbers, arrays, tensors, None, strings, or lists and dicts of those. Shapes
    must be equal, and numbers may differ by `tolerance` times the largest wanted one.
    """
    if got is ...:
        raise NotImplementedError
    if isinstance(wanted, Mapping):
        _expect_items(got, wanted, what, tolerance)
    elif _is_in_parts(got, wanted):
        _expect_parts(got, wanted, what, tolerance)
    elif wanted is None or isinstance(wanted, str):
        if not isinstance(got, type(wanted)) or got != wanted:
            raise AssertionError(f"{what} is {_shown(got)}, which is not right.")
    else:
        _expect_numbers(got, _numbers(wanted), what, tolerance)


def numeric_gradient(function: Callable[[Any], Any], x: ArrayLike) -> NDArray[np.float64]:
    """The derivative of `function` at `x` by central differences.

    `function` is given a float64 array. If it returns an array, the result is the Jacobian,
    with the output's axes first.
    """
    point = _numbers(x)
    nudges = _NUDGE * np.eye(point.size).reshape(point.size, *point.shape)
    with unseen():
        rises = [_numbers(function(point + h)) - _numbers(function(point - h)) for h in nudges]
    return np.stack(rises, axis=-1).reshape(rises[0].shape + point.shape) / (2 * _NUDGE)


def _expect_items(got: Any, wanted: Mapping[Any, Any], what: str, tolerance: float) -> None:
    if not isinstance(got, Mapping) or set(got) != set(wanted):
        raise AssertionError(f"{what} should be a dict with the keys {list(wanted)}.")
    for key, item in wanted.items():
        expect(got[key], item, f"{what} for {key!r}", tolerance=tolerance)


def _expect_parts(got: Any, wanted: Any, what: str, tolerance: float) -> None:
    if not isinstance(got, (list, tuple)) or len(got) != len(wanted):
        raise AssertionError(f"{what} is {_shown(got)}, but should be a list of {len(wanted)}.")
    for i, (part, wanted_part) in enumerate(zip(got, wanted, strict=True)):
        expect(part, wanted_part, f"{what}, at index {i},", tolerance=tolerance)


def _expect_numbers(got: Any, wanted: NDArray[np.float64], what: str, tolerance: float) -> None:
    if not _is_numeric(got):
        kind = "a number" if wanted.ndim == 0 else f"numbers in the shape {wanted.shape}"
        raise AssertionError(f"{what} is {_shown(got)}, but should be {kind}.")
    numbers = _numbers(got)
    if numbers.shape != wanted.shape:
        raise AssertionError(f"{what} has shape {numbers.shape}, but should have {wanted.shape}.")
    scale = np.max(np.abs(wanted), where=np.isfinite(wanted), initial=0) or 1e-3
    if not np.allclose(numbers, wanted, rtol=0, atol=tolerance * scale, equal_nan=True):
        raise AssertionError(f"{what} is {_shown(got)}, which is not right.")


def _is_in_parts(got: Any, wanted: Any) -> bool:
    """Whether to compare part by part. A list of numbers can also stand for one array."""
    if isinstance(wanted, (list, tuple)):
        return isinstance(got, (list, tuple)) or not _is_numeric(wanted)
    has_rows = _is_numeric(wanted) and _array(wanted).ndim > 0
    return has_rows and isinstance(got, (list, tuple)) and not _is_numeric(got)


def _is_numeric(x: Any) -> bool:
    try:
        return _array(x).dtype.kind in "fiub"
    except ValueError:  # ragged
        return False


def _array(x: Any) -> NDArray[Any]:
    # Unseen, or a finding would say that the student's tensor left for numpy here.
    with unseen():
        return np.asarray(x.numpy() if isinstance(x, Operand) else x)


def _numbers(x: Any) -> NDArray[np.float64]:
    return _array(x).astype(np.float64)


def _shown(x: Any) -> str:
    if x is None or isinstance(x, str):
        return repr(x)
    if not _is_numeric(x):
        return f"a {type(x).__name__}"
    array = _array(x)
    return listed(array) if array.size <= _MOST_SHOWN else f"an array of shape {array.shape}"
