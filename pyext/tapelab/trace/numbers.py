"""Numbers and tensors as short text, the same on every machine."""

import math

import numpy as np

from tapelab.common.arrays import Array, pieces
from tapelab.trace.values import Numbers, Summary, norm, summarise

# float32 has seven digits, and the last two or three depend on the machine.
DIGITS = 4
# A slope below this is lost beside the ordinary numbers of a float32 computation.
TINY = 1e-6
_NOISE = 1e-6
_ROUNDING = 2e-3


def number(value: float, digits: int = DIGITS) -> str:
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else str(value)
    if 10 ** (digits - 1) <= abs(value) < 1e6:
        return f"{value:.0f}"
    return f"{value + 0.0:.{digits}g}".replace("e+0", "e").replace("e+", "e").replace("e-0", "e-")


def figure(loss: float) -> str:
    """Two digits of an experiment's result, since the rest differ from machine to machine."""
    return number(float(f"{loss:.2g}"), 2) if math.isfinite(loss) else "NaN"


def is_few(numbers: Numbers, most: int) -> bool:
    """Whether its elements are at hand, and no more than this many."""
    return numbers.size <= most and not isinstance(numbers, Summary)


def brief(numbers: Numbers, most: int = 6) -> str:
    """The numbers if there are few, and else the shape. `[32]` would read as one number."""
    if is_few(numbers, most):
        return listed(numbers)
    if numbers.ndim < 2:
        return f"[{numbers.size} value{'s' * (numbers.size != 1)}]"
    return f"[{'×'.join(map(str, numbers.shape))}]"


def listed(array: Array) -> str:
    """Every element. One that rounding could have made, beside the largest, is `~0`."""
    if array.dtype.kind != "f":
        return str(array.tolist())
    return _listed(array.tolist(), _NOISE * largest(array) if array.size > 1 else 0)


def _listed(value: list[object] | float, noise: float) -> str:
    if isinstance(value, list):
        return f"[{', '.join(_listed(item, noise) for item in value)}]"  # type: ignore[arg-type]
    return "~0" if 0 < abs(value) < noise else number(value)


def largest(numbers: Numbers) -> float:
    """The greatest size of any finite element."""
    if isinstance(numbers, Summary):
        return max(0.0, numbers.high, -numbers.low)
    return max(_largest(piece) for (piece,) in pieces(numbers))


def _largest(array: Array) -> float:
    sizes = np.abs(array)
    if sizes.size and math.isfinite(top := float(sizes.max())):
        return top
    return float(np.max(sizes, where=np.isfinite(sizes), initial=0))


def is_finite(numbers: Numbers) -> bool:
    if isinstance(numbers, Summary):
        return not (numbers.nans or numbers.infs)
    return all(np.isfinite(piece).all() for (piece,) in pieces(numbers))


def is_zero(numbers: Numbers) -> bool:
    return numbers.norm == 0 if isinstance(numbers, Summary) else not numbers.any()


@np.errstate(all="ignore")
def are_close(a: Numbers, b: Numbers) -> bool:
    """Up to what adding in another order does. Where a NaN spreads to depends on that too."""
    if a.shape != b.shape or not (is_finite(a) and is_finite(b)):
        return a.shape == b.shape and is_finite(a) == is_finite(b)
    if a.dtype.kind not in "fc":
        return bool(np.array_equal(a, b))
    slack = max(_ROUNDING, 20 * float(np.finfo(a.dtype).eps)) * max(largest(a), largest(b)) + 1e-5
    if isinstance(a, Summary) or isinstance(b, Summary):
        return abs(norm(a) - norm(b)) <= slack * math.sqrt(a.size)
    return all(np.all(np.abs(x - y) <= slack) for x, y in pieces(a, b))


def span(numbers: Numbers) -> str:
    """The range of the elements, and whether any is NaN or infinite."""
    summary, parts = _ends_only(numbers) or summarise(numbers), []
    if summary.low <= summary.high:
        low, high = number(summary.low, 3), number(summary.high, 3)
        parts.append(f"all {low}" if low == high and is_finite(summary) else f"{low} … {high}")
    counts = {"NaN": summary.nans, "inf": summary.infs}
    return ", ".join(parts + [f"{count} {kind}" for kind, count in counts.items() if count])


def between(numbers: Numbers) -> str:
    """The same, for a sentence."""
    return span(numbers).replace(" … ", " to ")


def _ends_only(numbers: Numbers) -> Summary | None:
    """Quicker than a whole summary, for real numbers that are all finite."""
    if isinstance(numbers, Summary) or not numbers.size or numbers.dtype.kind == "c":
        return None
    low, high = float(numbers.min()), float(numbers.max())
    return Summary(numbers.shape, numbers.dtype, low, high) if math.isfinite(high - low) else None


def byte_count(nbytes: int) -> str:
    for unit, size in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if nbytes >= size:
            return f"{number(nbytes / size, 3)} {unit}"
    return f"{nbytes} B"


def shorten(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"
