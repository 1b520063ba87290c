"""The validation data of a `fit` was not prepared as the training data was.

It is reported if shifting and scaling the validation inputs to match the training inputs brings
their loss down to near the training loss, or if the two differ 20 times in size. It is also
reported if most of the validation examples are of classes that training never shows, as happens
when `validation_split` takes the end of sorted data.

Faulty:
    x = np.random.default_rng(0).uniform(0, 255, (200, 4)).astype("float32")
    y = x[:, :1] / 255
    model = tf.keras.Sequential([tf.keras.layers.Dense(1)])
    model.compile(tf.keras.optimizers.Adam(0.05), "mse")
    model.fit(x[50:] / 255, y[50:], validation_data=(x[:50], y[:50]), epochs=20, verbose=0)  # <-

Sound:
    x = np.random.default_rng(0).uniform(0, 255, (200, 4)).astype("float32")
    y = x[:, :1] / 255
    model = tf.keras.Sequential([tf.keras.layers.Dense(1)])
    model.compile(tf.keras.optimizers.Adam(0.05), "mse")
    model.fit(x[50:] / 255, y[50:], validation_data=(x[:50] / 255, y[:50]), epochs=20, verbose=0)
"""

from collections.abc import Iterator, Sequence

import numpy as np

from tapelab.common.arrays import Array
from tapelab.experiments.plots.histograms import classes_of_both, inputs_of_both
from tapelab.experiments.step.examples import training_batches, validation_batches
from tapelab.experiments.step.step_copy import Arrays
from tapelab.rules import Finding, StepCopy, at, rule
from tapelab.rules.advice.fixes.data.shuffling import shuffled_once
from tapelab.rules.advice.fixes.data.validation import like_the_training_inputs
from tapelab.trace.numbers import between, figure, is_finite

_UNLIKE = 1.0  # standard deviations between the means, or doublings between the spreads
_GROSS = 20  # times in size, which no drift over time comes near
_JUDGED = 4  # batches
_EXAMPLES_OF_EACH = 10  # with fewer for each class, one may be missing by chance


@rule("validation-differs")
def check(copy: StepCopy) -> Iterator[Finding]:
    parts = copy.parts
    if not copy.loop.history.validation or not (validation := validation_batches(copy)):
        return
    training = training_batches(copy)
    found = [
        _other_scale(copy, i, training, validation)
        if x in parts.inputs
        else _other_classes(copy, i, training, validation)
        for i, x in enumerate(parts.data)
        if x.is_float or x in parts.labels
    ]
    if not any(found):
        copy.checks_passed.append("the validation data looks like the training data")
    yield from [*filter(None, found)][:1]


def _column(batches: Sequence[Arrays], i: int) -> Array:
    return np.concatenate([batch[i] for batch in batches]).astype(float)


def _other_scale(
    copy: StepCopy, i: int, training: Sequence[Arrays], validation: Sequence[Arrays]
) -> Finding | None:
    ours, theirs = _column(training, i), _column(validation, i)
    if not (is_finite(ours) and is_finite(theirs) and ours.std() and theirs.std()):
        return None
    copy.plots.append(inputs_of_both(ours, theirs))
    shift, doublings = (
        (theirs.mean() - ours.mean()) / ours.std(),
        np.log2(theirs.std() / ours.std()),
    )
    if max(abs(shift), abs(doublings)) < _UNLIKE:
        return None
    effect = _effect_of_matching(copy, i, ours, theirs, training, validation)
    sizes = sorted(np.sqrt(np.mean(x * x)) for x in (ours, theirs))
    if not effect and sizes[1] < _GROSS * sizes[0]:
        return None
    site = copy.site_of(copy.parts.data[i])
    return Finding.at(
        site,
        f"the validation inputs on {at(site)} are {between(theirs)}, but the training inputs are "
        f"{between(ours)}.{effect}",
        "Prepare both in the same way, with the training set's figures.",
    ).offering(like_the_training_inputs(copy, copy.parts.data[i], ours, theirs))


def _effect_of_matching(
    copy: StepCopy,
    i: int,
    ours: Array,
    theirs: Array,
    training: Sequence[Arrays],
    validation: Sequence[Arrays],
) -> str:
    """A sentence, if giving them the training inputs' mean and spread closes most of the gap."""
    axes = tuple(range(max(1, ours.ndim - 1)))
    factor = ours.std(axes) / np.where(theirs.std(axes) > 0, theirs.std(axes), 1)
    shift = ours.mean(axes) - factor * theirs.mean(axes)
    matched = [
        [*b[:i], (b[i] * factor + shift).astype(b[i].dtype), *b[i + 1 :]] for b in validation
    ]
    trained, before, after = (
        copy.losses(copy.last_weights, batches[:_JUDGED]).sum()
        for batches in (training, validation, matched)
    )
    if not (before > trained + abs(trained) and after - trained < (before - trained) / 4):
        return ""
    return (
        f" The loss is {figure(trained)} on training batches and {figure(before)} on validation "
        f"batches. Shifted and scaled to match, those get {figure(after)}."
    )


def _other_classes(
    copy: StepCopy, i: int, training: Sequence[Arrays], validation: Sequence[Arrays]
) -> Finding | None:
    ours, theirs = (_classes(_column(batches, i)) for batches in (training, validation))
    if ours is None or theirs is None or len(ours) < _EXAMPLES_OF_EACH * len({*ours, *theirs}):
        return None
    copy.plots.append(classes_of_both(ours, theirs))
    share = float(np.mean(~np.isin(theirs, ours)))
    if share < 0.5:
        return None
    site, missing = copy.site_of(copy.parts.data[i]), np.setdiff1d(theirs, ours)
    return Finding.at(
        site,
        f"{share:.0%} of the first validation examples on {at(site)} have a label that is in none "
        f"of {len(training)} training batches from all over the run, such as {missing[0]:g}.",
        "Shuffle the examples before you split them. `validation_split` takes the last rows.",
    ).offering(shuffled_once(copy))


def _classes(labels: Array) -> Array | None:
    """Each example's, if the labels are whole numbers or one-hot."""
    labels = labels.reshape(len(labels), -1)
    if (labels != labels.round()).any():
        return None
    if labels.shape[1] == 1:
        return labels[:, 0]
    return labels.argmax(1) if (labels.sum(1) == 1).all() else None
