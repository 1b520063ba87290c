"""A few numbers for each large gradient that change if its elements move. nbval compares them."""

import numpy as np

from tapelab.analysis.gradient_calls import returned
from tapelab.common.arrays import Array
from tapelab.render import captions
from tapelab.render.text import MOST_LISTED
from tapelab.report import Report
from tapelab.trace.values import norm

_MOST = 200
# Position i has the weights of i modulo a prime, which no layer's width is a multiple of.
_PERIOD = 1009
_WEIGHTS = np.sin(np.outer([1.0, 2.3, 3.7, 5.9], np.arange(_PERIOD) ** 2 % 10007))


def fingerprints(report: Report) -> dict[str, list[float]]:
    """By the gradient's name. Saved notebooks hold them, so their weights never change."""
    large = [
        (f"Gradient call {number}'s answer for {name}", result)
        for number, context in enumerate(report.calls.listed, 1)
        if context.call.error is None
        for name, result in zip(captions.source_names(context), returned(context), strict=True)
        if result is not None and result.is_kept and result.is_float and result.size > MOST_LISTED
    ]
    return {name: _projections(result.array) for name, result in large[:_MOST]}


@np.errstate(all="ignore")
def _projections(gradient: Array) -> list[float]:
    flat = np.ravel(gradient)
    whole = len(flat) // _PERIOD * _PERIOD
    folded = flat[:whole].reshape(-1, _PERIOD).sum(0, np.float64)
    folded[: len(flat) - whole] += flat[whole:]
    projections = _WEIGHTS @ folded / norm(gradient)
    return [round(float(x), 4) + 0.0 for x in np.nan_to_num(projections, posinf=0, neginf=0)]
