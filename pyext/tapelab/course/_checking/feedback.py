"""Saying how an answer differs from the right one, without giving that away."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tapelab.common.arrays import Array

_LARGEST_FACTOR = 64


@np.errstate(all="ignore")
def _matches(got: Array, wanted: Array, slack: Any) -> Array:
    return (got == wanted) | (np.isnan(got) & np.isnan(wanted)) | (abs(got - wanted) <= slack)


def agrees(got: Array, wanted: Array, slack: Any) -> bool:
    return bool(_matches(got, wanted, slack).all())


def about_the_shape(got: Array, wanted: Array, slack: Any) -> str:
    if got.T.shape == wanted.shape and agrees(got.T, wanted, slack):
        return "It is the transpose of the right answer."
    if got.size == wanted.size and agrees(got.reshape(wanted.shape), wanted, slack):
        return "Its numbers are right."
    for axis in range(got.ndim):
        total = got.sum(axis)
        if total.shape == wanted.shape and agrees(total, wanted, slack):
            return f"Summed over axis {axis}, it would be right."
    return ""


@np.errstate(all="ignore")
def about_the_numbers(got: Array, wanted: Array, slack: Any, terms: Mapping[str, Array]) -> str:
    if agrees(-got, wanted, slack):
        return "Only its sign is wrong."
    if got.ndim == 2 and got.T.shape == wanted.shape and agrees(got.T, wanted, slack):
        return "It is the transpose of the right answer."
    for name, term in terms.items():
        if agrees(got + term, wanted, slack):
            return f"It lacks {name}."
        if agrees(got + 2 * term, wanted, slack):
            return f"It has the wrong sign on {name}."
    return _about_a_factor(got, wanted, slack) or _about_the_elements(got, wanted, slack)


def _about_a_factor(got: Array, wanted: Array, slack: Any) -> str:
    """Any number is some multiple of another, so for one number only a whole factor is news."""
    factor = np.sum(got * wanted) / np.sum(wanted * wanted)
    if not (np.isfinite(factor) and factor and agrees(got / factor, wanted, slack)):
        return ""
    times, way = (abs(factor), "large") if abs(factor) > 1 else (1 / abs(factor), "small")
    sign = ", and its sign is wrong" * bool(factor < 0)
    if 2 <= round(times) <= _LARGEST_FACTOR and abs(times - round(times)) < 1e-4 * times:
        return f"It is {round(times)} times too {way}{sign}."
    is_a_pattern = len(np.unique(wanted[wanted != 0])) > 1
    return f"Every element is too {way} by the same factor{sign}." * is_a_pattern


def _about_the_elements(got: Array, wanted: Array, slack: Any) -> str:
    gaps = got - wanted
    if got.size == 1:
        return f"It is too {'high' if gaps.item() > 0 else 'low'}." * bool(np.isfinite(gaps).all())
    if len(np.unique(wanted)) > 1 and agrees(got - gaps.mean(), wanted, slack):
        return "Every element is off by the same amount, as if a term were missing."
    is_same = _matches(got, wanted, slack)
    sizes = np.where(is_same, 0, np.nan_to_num(abs(gaps), nan=np.inf, posinf=np.inf))
    worst = [int(i) for i in np.unravel_index(sizes.argmax(), got.shape)]
    count = int((~is_same).sum())
    if count == 1:
        return f"Only the element at {worst} is off."
    zeros = ", and all of those are 0, as if a term were missing" * (not got[~is_same].any())
    return f"Of its {got.size} elements {count} are off{zeros}. The furthest is at {worst}."
