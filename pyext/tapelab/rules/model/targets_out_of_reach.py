"""The targets lie where the last activation cannot go.

A sigmoid gives 0 to 1. However long the model trains, it will not predict 250. Nor will a ReLU
predict a negative number, a softmax give two classes at once, or a softmax of one unit give
anything but 1. The line is that of the activation, or that of the data if the labels are classes
that are written as other numbers, such as 0 and 255.

Faulty:
    x = tf.random.normal([64, 3], seed=0)
    model = tf.keras.Sequential([tf.keras.layers.Dense(1, "sigmoid")])  # <-
    model.compile("adam", "mse")
    model.fit(x, 250 + 40 * x[:, :1], verbose=0)

Sound:
    x = tf.random.normal([64, 3], seed=0)
    model = tf.keras.Sequential([tf.keras.layers.Dense(1, "sigmoid")])
    model.compile("adam", "mse")
    model.fit(x, 0.5 + 0.2 * x[:, :1], verbose=0)
"""

import math
from collections.abc import Iterator

import numpy as np

from tapelab.analysis.step.predictions import Comparison
from tapelab.experiments.plots.histograms import targets_beside_the_reach
from tapelab.experiments.step.reach import Reach, reach_of
from tapelab.rules import Finding, StepCopy, at, rule
from tapelab.rules.advice.fixes.data.scaling import into_the_range
from tapelab.rules.advice.fixes.layers import other_activations
from tapelab.rules.advice.fixes.losses import Head
from tapelab.rules.advice.last_layer import for_a_regression
from tapelab.source.edits import Fix
from tapelab.trace.numbers import between, is_finite, number

# Of the targets' own variance, the share that stays out of reach. Noise on the targets of a
# well-chosen activation leaves a few percent.
_TOO_MUCH = 0.15


@rule("targets-out-of-reach")
def check(copy: StepCopy) -> Iterator[Finding]:
    found = [_of_one(copy, one) for one in copy.comparisons if is_finite(one.targets.numbers)]
    if found and not any(found):
        copy.checks_passed.append("the outputs can reach the targets")
    yield from filter(None, found)


def _of_one(copy: StepCopy, comparison: Comparison) -> Finding | None:
    targets, reach = comparison.targets.array.astype(float), reach_of(copy, comparison)
    if reach.low == reach.high and comparison.activation:
        copy.plots.append(targets_beside_the_reach(targets, reach))
        return _always_the_same(copy, comparison, reach)
    if comparison.by == "binary cross-entropy":  # whatever it is given stands for a probability
        reach = Reach(max(reach.low, 0), min(reach.high, 1), reach.adds_up_to_one)
    elif comparison.by != "distance" and (np.count_nonzero(targets, axis=-1) <= 1).all():
        return None  # one class in each row, with a weight, as in a policy gradient
    is_as_wide = targets.shape[-1:] == comparison.prediction.shape[-1:]
    reach = reach if is_as_wide else Reach(reach.low, reach.high)
    beyond = np.mean((targets - reach.nearest(targets)) ** 2)
    is_within = beyond <= _TOO_MUCH * targets.var() + 1e-3
    # Labels of 0 and 1 beside probabilities, or any targets beside no limit, would show nothing.
    if reach.is_limited and (comparison.by == "distance" or not is_within):
        copy.plots.append(targets_beside_the_reach(targets, reach))
    if is_within:
        return None
    if _are_written_wrongly(copy, comparison, reach):
        return _in_the_data(copy, comparison, reach)
    is_a_matter_of_range = bool(((targets < reach.low) | (targets > reach.high)).any())
    if comparison.activation is None or (comparison.by != "distance" and is_a_matter_of_range):
        return None  # no activation would do for this loss
    return _in_the_activation(copy, comparison, reach, is_a_matter_of_range)


def _are_written_wrongly(copy: StepCopy, comparison: Comparison, reach: Reach) -> bool:
    """Two classes as other numbers than the activation's two ends, or images as 0 to 255."""
    targets = comparison.targets.array
    if (
        not math.isfinite(reach.high - reach.low)
        or reach.low <= targets.min() <= targets.max() <= reach.high
    ):
        return False
    is_an_input = not copy.parts.before([comparison.targets]).isdisjoint(
        x.id for x in copy.parts.inputs
    )
    is_an_image = (is_an_input or targets.ndim > 2) and targets.max() > 10 * reach.high
    return bool(is_an_image) or (len(np.unique(targets)) == 2 and targets.size >= 8)


def _activation(copy: StepCopy, comparison: Comparison) -> str:
    record = comparison.activation
    assert record is not None
    return f"the {record.op.name.lower()} on {at(copy.index.designed_at(record))}"


def _always_the_same(copy: StepCopy, comparison: Comparison, reach: Reach) -> Finding:
    assert comparison.activation is not None
    return Finding.at(
        copy.index.designed_at(comparison.activation),
        f"{_activation(copy, comparison)} gives {number(reach.low)} whatever its input, since the "
        f"layer has one unit. The targets are {between(comparison.targets.numbers)}.",
        for_a_regression(comparison.targets, comparison.prediction)
        or "For a single probability, use a sigmoid.",
        culprit=comparison.prediction.id,
    ).offering(_other_heads(copy, comparison))


def _in_the_data(copy: StepCopy, comparison: Comparison, reach: Reach) -> Finding:
    site = copy.site_of(comparison.targets)
    limit = (
        "a cross-entropy takes"
        if comparison.by != "distance"
        else f"{_activation(copy, comparison)} gives"
    )
    return Finding.at(
        site,
        f"the targets from {at(site)} are {between(comparison.targets.numbers)}, but {limit} only "
        f"{reach.in_words}.",
        f"Scale the targets to {reach.in_words}.",
        culprit=comparison.targets.id,
    ).offering(into_the_range(copy, comparison.targets, reach.low, reach.high))


def _in_the_activation(
    copy: StepCopy, comparison: Comparison, reach: Reach, is_a_matter_of_range: bool
) -> Finding:
    assert comparison.activation is not None
    targets, activation = comparison.targets.array, _activation(copy, comparison)
    if is_a_matter_of_range:
        outside = np.mean((targets < reach.low) | (targets > reach.high))
        because = (
            f"{activation} gives only {reach.in_words}, but the targets are {between(targets)}. "
            f"No training can reach {outside:.0%} of them."
        )
        fix = "Leave out the last activation, or scale the targets into its range."
    else:
        because = (
            f"the outputs of {activation} always add up to 1, but an example's targets add up to "
            f"as much as {number(float(targets.sum(-1).max()), 3)}."
        )
        fix = "If an example can have several classes, use a sigmoid and a binary cross-entropy."
    site = copy.index.designed_at(comparison.activation)
    return Finding.at(site, because, fix, culprit=comparison.prediction.id).offering(
        _other_heads(copy, comparison)
    )


def _other_heads(copy: StepCopy, comparison: Comparison) -> Iterator[Fix]:
    targets, activation = comparison.targets.array, comparison.activation
    if activation and comparison.by == "distance":
        are_shares = 0 <= targets.min() <= targets.max() <= 1
        yield from other_activations(
            copy.index, [activation], *["sigmoid"] * bool(are_shares), None
        )
    yield from Head.before(copy.network, comparison.record).for_labels(targets)
