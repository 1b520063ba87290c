"""Numpy arrays, and the memory that they share."""

from typing import Any

# An array, or a numpy scalar where there are no axes: those are much faster.
Array = Any


def memory_owner(array: Array) -> Array:
    """The array whose memory this one uses: itself, unless it is a view."""
    while hasattr(array.base, "nbytes"):
        array = array.base
    return array
