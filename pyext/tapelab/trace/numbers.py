"""Numbers and tensors as short text, the same on every machine."""

import math

import numpy as np

from tapelab.engine.tensor import Array

# float32 has seven digits, and the last two or three depend on the machine.
DIGITS = 4
_NOISE = 1e-6


def number(value: float, digits: int = DIGITS) -> str:
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else str(value)
    if 10 ** (digits - 1) <= abs(value) < 1e6:
        return f"{value:.0f}"
    return f"{value + 0.0:.{digits}g}".replace("e+0", "e").replace("e+", "e").replace("e-0", "e-")


def brief(array: Array, most: int = 6) -> str:
    """The numbers if there are few, and else the shape."""
    return listed(array) if array.size <= most else f"[{'×'.join(map(str, array.shape))}]"


def listed(array: Array) -> str:
    """Every element. One that rounding could have made, beside the largest, is `~0`."""
    if array.dtype.kind != "f":
        return str(array.tolist())
    return _listed(array.tolist(), _NOISE * largest(array))


def _listed(value: list[object] | float, noise: float) -> str:
    if isinstance(value, list):
        return f"[{', '.join(_listed(item, noise) for item in value)}]"  # type: ignore[arg-type]
    return "~0" if 0 < abs(value) < noise else number(value)


def finite(array: Array) -> Array:
    flat = np.ravel(array)
    is_finite = np.isfinite(flat)
    return flat if is_finite.all() else flat[is_finite]


def largest(array: Array) -> float:
    """The greatest size of any finite element."""
    return float(np.abs(finite(array)).max(initial=0))


def span(array: Array) -> str:
    """The range of the elements, and whether any is NaN or infinite."""
    numbers = finite(array)
    parts = []
    if numbers.size:
        low, high = number(float(numbers.min()), 3), number(float(numbers.max()), 3)
        parts.append(
            f"all {low}" if low == high and numbers.size == array.size else f"{low} … {high}"
        )
    if numbers.size < array.size:
        counts = {"NaN": np.isnan(array).sum(), "inf": np.isinf(array).sum()}
        parts += [f"{count} {kind}" for kind, count in counts.items() if count]
    return ", ".join(parts)


def byte_count(nbytes: int) -> str:
    for unit, size in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if nbytes >= size:
            return f"{number(nbytes / size, 3)} {unit}"
    return f"{nbytes} B"


def shorten(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"
