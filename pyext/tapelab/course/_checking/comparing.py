"""What a check is written with: a comparison, and slopes that are measured with no tape."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tapelab.backends.registry import unobserved
from tapelab.course._checking.feedback import about_the_numbers, about_the_shape, agrees
from tapelab.course._checking.trial import current_trial
from tapelab.engine.tensor import Operand
from tapelab.trace.numbers import listed

_MOST_SHOWN = 12
_NUDGE = 1e-5


class Blank(NotImplementedError):
    """An answer that is still `...`."""


class Mismatch(AssertionError):
    """A failed `expect`."""

    def __init__(self, message: str, what: str) -> None:
        super().__init__(message)
        self.what = what


@dataclass(frozen=True)
class Standard:
    tolerance: float | None
    absolute: float
    terms: Mapping[str, Any]

    def slack(self, wanted: NDArray[np.float64]) -> Any:
        scale = np.max(np.abs(wanted), where=np.isfinite(wanted), initial=0)
        if self.tolerance is not None:
            return self.tolerance * (scale or 1e-3) + self.absolute
        # About what a few dozen float32 operations lose.
        own = 1e-5 * np.abs(np.nan_to_num(wanted, posinf=0, neginf=0))
        return own + (2e-6 * scale or 1e-6) + self.absolute


@dataclass(frozen=True)
class Comparison:
    got: Any
    wanted: Any
    what: str
    standard: Standard

    def run(self) -> None:
        try:
            _expect(self.got, self.wanted, self.what, self.standard)
        except AssertionError as failure:
            raise Mismatch(str(failure), self.what) from None


def expect(
    got: Any,
    wanted: Any,
    what: str = "Your answer",
    *,
    tolerance: float | None = None,
    absolute: float = 0.0,
    terms: Mapping[str, Any] | None = None,
) -> None:
    """Fail the check unless `got` is `wanted`, saying how it is wrong but not what is right.

    Both may be numbers, arrays, tensors, None, strings, or lists and dicts of those. Shapes
    must be equal. Numbers may differ by float32's rounding, or else by `tolerance` times the
    largest wanted one; `absolute` is allowed on top. `terms` names the parts that `wanted` is
    the sum of, so that an answer can be told which it lacks.
    """
    standard = Standard(tolerance, absolute, terms or {})
    current_trial().compare(Comparison(got, wanted, what, standard))


def _expect(got: Any, wanted: Any, what: str, standard: Standard) -> None:
    if got is ...:
        raise Blank
    if isinstance(wanted, Mapping):
        _expect_items(got, wanted, what, standard)
    elif _is_in_parts(got, wanted):
        _expect_parts(got, wanted, what, standard)
    elif wanted is None or isinstance(wanted, str):
        if not isinstance(got, type(wanted)) or got != wanted:
            raise AssertionError(f"{what} is {_shown(got)}, which is not right.")
    else:
        _expect_numbers(got, as_numbers(wanted), what, standard)


def numeric_gradient(function: Callable[[Any], Any], x: ArrayLike) -> NDArray[np.float64]:
    """The derivative of `function` at `x` by central differences.

    `function` is given a float64 array. If it returns an array, the result is the Jacobian,
    with the output's axes first.
    """
    point = as_numbers(x)
    nudges = _NUDGE * np.eye(point.size).reshape(point.size, *point.shape)
    with unobserved():
        rises = [as_numbers(function(point + h)) - as_numbers(function(point - h)) for h in nudges]
    return np.stack(rises, axis=-1).reshape(rises[0].shape + point.shape) / (2 * _NUDGE)


def _expect_items(got: Any, wanted: Mapping[Any, Any], what: str, standard: Standard) -> None:
    if not isinstance(got, Mapping) or set(got) != set(wanted):
        raise AssertionError(f"{what} should be a dict with the keys {list(wanted)}.")
    for key, item in wanted.items():
        _expect(got[key], item, f"{what} for {key!r}", standard)


def _expect_parts(got: Any, wanted: Any, what: str, standard: Standard) -> None:
    if not isinstance(got, (list, tuple)) or len(got) != len(wanted):
        raise AssertionError(f"{what} is {_shown(got)}, but should be a list of {len(wanted)}.")
    for i, (part, wanted_part) in enumerate(zip(got, wanted, strict=True)):
        _expect(part, wanted_part, f"{what}, at index {i},", standard)


def _expect_numbers(got: Any, wanted: NDArray[np.float64], what: str, standard: Standard) -> None:
    if not is_numeric(got):
        kind = "a number" if wanted.ndim == 0 else f"numbers in the shape {wanted.shape}"
        raise AssertionError(f"{what} is {_shown(got)}, but should be {kind}.")
    numbers = as_numbers(got)
    slack = standard.slack(wanted)
    if numbers.shape != wanted.shape:
        said = f"{what} has shape {numbers.shape}, but should have {wanted.shape}."
        raise AssertionError(f"{said} {about_the_shape(numbers, wanted, slack)}".strip())
    if not agrees(numbers, wanted, slack):
        terms = {name: as_numbers(term) for name, term in standard.terms.items()}
        how = about_the_numbers(numbers, wanted, slack, terms)
        raise AssertionError(f"{what} is {_shown(got)}, which is not right. {how}".strip())


def _is_in_parts(got: Any, wanted: Any) -> bool:
    """Whether to compare part by part. A list of numbers can also stand for one array."""
    if isinstance(wanted, (list, tuple)):
        return isinstance(got, (list, tuple)) or not is_numeric(wanted)
    has_rows = is_numeric(wanted) and _array(wanted).ndim > 0
    return has_rows and isinstance(got, (list, tuple)) and not is_numeric(got)


def is_numeric(x: Any) -> bool:
    try:
        return _array(x).dtype.kind in "fiub"
    except ValueError:  # ragged
        return False


def _array(x: Any) -> NDArray[Any]:
    # Unseen, or a finding would say that the student's tensor left for numpy here.
    with unobserved():
        return np.asarray(x.numpy() if isinstance(x, Operand) else x)


def as_numbers(x: Any) -> NDArray[np.float64]:
    return _array(x).astype(np.float64)


def _shown(x: Any) -> str:
    if x is None or isinstance(x, str):
        return repr(x)
    if not is_numeric(x):
        return f"a {type(x).__name__}"
    array = _array(x)
    return listed(array) if array.size <= _MOST_SHOWN else f"an array of shape {array.shape}"
