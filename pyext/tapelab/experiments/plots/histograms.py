"""Where the targets lie beside what the output can reach, and validation beside training data."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from tapelab.common.arrays import Array
from tapelab.experiments.plots.plot import Band, Histogram
from tapelab.experiments.step.reach import Reach
from tapelab.trace.numbers import between

_BINS = 24
_VALIDATION = ["validation-differs"]


def targets_beside_the_reach(targets: Array, reach: Reach) -> Histogram:
    title, kinds = "Can the output reach the targets?", ["targets-out-of-reach"]
    outside = float(np.mean((targets < reach.low) | (targets > reach.high)))
    if reach.adds_up_to_one and not outside and reach.low < reach.high:
        sums, band = targets.sum(-1), Band("the outputs' sum", 1, 1)
        caption = (
            f"An example's outputs always add up to 1. In the first batch, its targets add up to "
            f"{between(sums)}."
        )
        edges, shares = _counted({"targets": sums}, [1])
        return Histogram(title, caption, kinds, "sum of targets", "examples", edges, shares, band)
    caption = (
        f"The output can only be {reach.in_words}. The targets of the first batch are "
        f"{between(targets)}, and {_share_in_words(outside)} of them are out of reach."
    )
    edges, shares = _counted({"targets": targets}, [reach.low, reach.high])
    band = Band(f"in reach: {reach.in_words}", reach.low, reach.high)
    return Histogram(title, caption, kinds, "target", "targets", edges, shares, band)


def inputs_of_both(training: Array, validation: Array) -> Histogram:
    caption = (
        f"In the batches that were kept, the training inputs are {between(training)} and the "
        f"validation inputs are {between(validation)}."
    )
    edges, shares = _counted({"training": training, "validation": validation})
    title = "Training and validation inputs"
    return Histogram(title, caption, _VALIDATION, "input value", "values", edges, shares)


def classes_of_both(training: Array, validation: Array) -> Histogram:
    unknown = float(np.mean(~np.isin(validation, training)))
    caption = (
        f"In the batches that were kept, {_share_in_words(unknown)} of the validation examples "
        "are of a class that no training example has."
    )
    edges, shares = _counted({"training": training, "validation": validation})
    title = "Training and validation classes"
    return Histogram(title, caption, _VALIDATION, "class", "examples", edges, shares)


def _share_in_words(share: float) -> str:
    """Rounding must not turn a few into none, or most into all."""
    return "none" if share == 0 else "all" if share == 1 else f"{min(max(share, 0.01), 0.99):.0%}"


def _counted(
    groups: Mapping[str, Array], also: Sequence[float] = ()
) -> tuple[list[float], dict[str, list[float]]]:
    """The edges of bins that cover the groups and `also`, and each group's share in each bin."""
    ends = [float(end) for x in groups.values() for end in (x.min(), x.max())]
    ends += filter(math.isfinite, also)
    low, high = min(ends), max(ends)
    if high - low < _BINS and all((x == x.round()).all() for x in groups.values()):
        edges = np.arange(math.floor(low), math.ceil(high) + 2) - 0.5  # a bin for each number
    else:
        edges = np.histogram_bin_edges([low, high], _BINS)
    shares = {name: (np.histogram(x, edges)[0] / x.size).tolist() for name, x in groups.items()}
    return edges.tolist(), shares
