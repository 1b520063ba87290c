"""The loss does not measure how wrong the predictions are.

It stays the same whatever the model predicts, it does not depend on the labels, it is a
cross-entropy of labels that are not probabilities, or it rates wrong predictions above perfect
ones. Soft labels are fine, and so are losses that are rightly negative, such as a density's.

Faulty:
    x = tf.random.normal([64, 3], seed=0)
    y = tf.cast(tf.argmax(x, 1), tf.float32)[:, None]
    model = tf.keras.Sequential([tf.keras.layers.Dense(1, "sigmoid")])
    model.compile("adam", "binary_crossentropy")  # <-
    model.fit(x, y, verbose=0)

Sound:
    x = tf.random.normal([64, 3], seed=0)
    y = tf.sigmoid(x[:, :1])
    model = tf.keras.Sequential([tf.keras.layers.Dense(1, "sigmoid")])
    model.compile("adam", "binary_crossentropy")
    model.fit(x, y, verbose=0)
"""

from collections.abc import Iterator

import numpy as np

from tapelab.analysis.step.predictions import Comparison
from tapelab.analysis.training.losses import are_hard
from tapelab.experiments.step.examples import training_batches
from tapelab.experiments.step.free_outputs import FreeOutputs, free_outputs
from tapelab.experiments.step.step_copy import Arrays
from tapelab.rules import Finding, OpRecord, Site, StepCopy, Trait, at, rule
from tapelab.rules.advice.fixes.losses import Head
from tapelab.trace.numbers import between, figure, is_finite

_FOR_A_NUMBER = "To predict a number, use a squared error and no last activation."
_ROUNDING = 1e-5
_SLACK = 0.05  # beyond 0 and 1, as noise or smoothing may put a label


@rule("wrong-loss")
def check(copy: StepCopy) -> Iterator[Finding]:
    parts = copy.parts
    if not (parts.outputs and parts.labels and all(x.size and is_finite(x) for x in copy.batch)):
        return
    free = free_outputs(copy)
    found = [
        _ignores_the_outputs(copy, free) or _ignores_the_labels(copy, free),
        _rounds_its_labels(copy),
        _rewards_a_constant(copy, free),
    ]
    found += [
        _not_probabilities(copy, one) or _rewards_errors(copy, one) for one in copy.comparisons
    ]
    yield from [*filter(None, found)][:1]


def _site(copy: StepCopy, record: OpRecord) -> Site | None:
    """In a loss function of the user's, its own line. Otherwise where the loss was chosen."""
    stack = copy.index.names.stack(record)
    kinds = [getattr(part, "kind", "") for part in stack.path]
    inside = stack.path[kinds.index("loss") :] if "loss" in kinds else ()
    return next((x for x in inside if isinstance(x, Site)), copy.index.designed_at(record))


def _meeting(copy: StepCopy) -> OpRecord:
    """The first op that has both the labels and the outputs behind it."""
    parts = copy.parts
    ours, theirs = parts.after(parts.outputs), parts.after(parts.labels)
    return next(
        (
            r
            for r in parts.records
            if {x.id for x in r.inputs} & (theirs - ours) and r.outputs[0].id in ours
        ),
        parts.records[-1],
    )


def _ignores_the_outputs(copy: StepCopy, free: FreeOutputs) -> Finding | None:
    parts, site = copy.parts, _site(copy, _meeting(copy))
    # A hinge is flat on one side, and huge targets hide small changes, so some probes go far out.
    probes = [[(y - 0.5) * size for y in free.random_outputs(1)] for size in (2, 50, -50, 1e9)]

    def is_flat(batch: Arrays) -> bool:
        loss = free.losses(free.random_outputs(0), batch).sum()
        return all(_is_the_same(loss, free.losses(y, batch).sum()) for y in probes)

    # One batch may well be all padding.
    if is_flat(copy.batch) and all(map(is_flat, training_batches(copy))):
        loss = free.losses(probes[0], copy.batch).sum()
        has_one_unit = all(y.shape[-1] == 1 for y in parts.outputs) and bool(copy.loop.entropies)
        return Finding.at(
            site,
            f"the loss on {at(site)} is {figure(loss)} whatever the model predicts."
            + " The model has one output, and this loss needs one for each class." * has_one_unit,
            "For two classes, use a binary cross-entropy. For a number, use a squared error."
            if has_one_unit
            else "Check that the loss compares the predictions with the labels.",
        ).offering(Head.before(copy.network, _meeting(copy)).for_labels(parts.labels[0].array))
    return None


def _ignores_the_labels(copy: StepCopy, free: FreeOutputs) -> Finding | None:
    parts = copy.parts
    if parts.batch_size < 8 or any((x.array == x.array[:1]).all() for x in parts.labels):
        return None
    if any(
        r.outputs[0].shape[:2] == (parts.batch_size,) * 2 and r.outputs[0].id not in parts.hidden
        for r in parts.records
    ):
        return None  # it may compare the two as sets, through all their pairs
    orders = [np.random.default_rng(seed).permutation(parts.batch_size) for seed in range(3)]
    shuffled = [[x.array[o] if x in parts.labels else x.array for x in parts.data] for o in orders]
    largest = max(float(abs(x.array.astype(float)).max()) for x in parts.labels)
    for size in (1, 4 * largest):  # beside huge targets, small outputs would make no difference
        outputs = [(y - 0.5) * size for y in free.random_outputs(0)]
        loss, *others = (free.losses(outputs, batch).sum() for batch in (copy.batch, *shuffled))
        if not all(_is_the_same(loss, other) for other in others):
            copy.checks_passed.append("the loss depends on the labels")
            return None
    site = _site(copy, _meeting(copy))
    return Finding.at(
        site,
        f"the loss on {at(site)} stays the same when a batch's labels are shuffled, so it cannot "
        "teach the model which label belongs to which input.",
        "Compare each prediction with its own label, and take the mean after that.",
        is_note=True,  # only their distributions may be meant to match
    )


def _rewards_a_constant(copy: StepCopy, free: FreeOutputs) -> Finding | None:
    """As half a cross-entropy does, `-y * log(p)` of a sigmoid: it is lowest where every p is 1."""
    halves = [one for one in copy.loop.entropies if one.log and are_hard(one.labels)]
    if len(halves) != 1 or copy.comparisons or len(copy.parts.labels) > 1:
        return None
    labels, first = halves[0].labels.array, copy.loop.losses[0]
    bounds = free.bounds([copy.batch]) if (labels != labels[:1]).any() else None
    if bounds is None or bounds.floor is None:
        return None
    if not (bounds.constant - bounds.floor).sum() < 0.001 * (first - bounds.floor.sum()):
        return None
    site = _site(copy, halves[0].record)
    return Finding.at(
        site,
        f"the loss on {at(site)} is as low for one constant prediction as for perfect ones, though "
        "the labels differ. It counts only where a label is 1.",
        "Add the other half, `(1 - y) * log(1 - p)`, or use a library's binary cross-entropy.",
    )


def _is_the_same(a: float, b: float) -> bool:
    return bool(abs(a - b) <= _ROUNDING * max(abs(a), 0.1))


def _rounds_its_labels(copy: StepCopy) -> Finding | None:
    """A sparse cross-entropy takes each label for the number of a class."""
    for entropy in copy.loop.entropies:
        labels = copy.network.behind(entropy.labels)
        is_sparse = not entropy.labels.is_float and copy.network.loss_of(entropy.record)
        if is_sparse and labels.is_float and np.mean(labels.array % 1 != 0) > 0.5:
            site = _site(copy, entropy.record)
            return Finding.at(
                site,
                f"the loss on {at(site)} takes each label for the number of a class, but the "
                f"labels are fractions ({between(labels.numbers)}), which it rounds down.",
                _FOR_A_NUMBER,
            ).offering(Head.before(copy.network, entropy.record).for_labels(labels.array))
    return None


def _not_probabilities(copy: StepCopy, comparison: Comparison) -> Finding | None:
    labels = comparison.targets.array
    if comparison.by == "distance" or not labels.ndim:
        return None
    if comparison.by == "binary cross-entropy":
        is_wrong = labels.min() < -_SLACK or labels.max() > 1 + _SLACK
        need, given = "labels from 0 to 1", f"they are {between(labels)}"
        fix = _FOR_A_NUMBER
        if (labels % 1 == 0).all():
            fix = "For several classes, use a softmax over them and a sparse categorical loss."
    else:  # one class in each row with any weight is how a policy gradient is often written
        sums, has_several = labels.sum(-1), np.count_nonzero(labels, axis=-1) > 1
        is_wrong = np.mean(has_several & (abs(sums - 1) > 0.5)) > 0.2 and not _is_weighted(
            copy, comparison
        )
        need, given = "each example's labels to add up to 1", f"they add up to {between(sums)}"
        fix = _FOR_A_NUMBER
        if np.isin(labels, (0, 1)).all():
            fix = (
                "If an example can have several classes, use a sigmoid and a binary cross-entropy."
            )
    if not is_wrong:
        return None
    site = _site(copy, comparison.record)
    because = f"the {comparison.by} on {at(site)} needs {need}, but {given}.{_fall(copy)}"
    fixes = Head.before(copy.network, comparison.record).for_labels(labels)
    return Finding.at(site, because, fix, culprit=comparison.targets.id).offering(fixes)


def _is_weighted(copy: StepCopy, comparison: Comparison) -> bool:
    """By a factor of the user's, such as a class weight or a reward."""
    return bool(
        copy.network.maker(comparison.targets, Trait.MULTIPLIES)
    ) or not copy.network.loss_of(comparison.record)


def _fall(copy: StepCopy) -> str:
    first, last = copy.loop.losses
    return f" So it has no floor, and has fallen to {figure(last)}." if last < min(0, first) else ""


def _rewards_errors(copy: StepCopy, comparison: Comparison) -> Finding | None:
    """The run has found predictions that the loss likes far better than the targets themselves."""
    first, last = copy.loop.losses
    is_plain = comparison.by == "distance" and len(copy.terms) == len(copy.parts.outputs) == 1
    # Both whole, as they were before the loss took them apart.
    prediction, targets = map(copy.network.behind, (comparison.prediction, comparison.targets))
    if not is_plain or last >= min(0, first) or prediction.shape != targets.shape:
        return None
    function = copy.function([prediction], [copy.parts.loss])
    perfect, swapped = (
        float(function.values([y.astype(prediction.dtype)])[0].sum())
        for y in (targets.array, np.roll(targets.array, 1, axis=0))
    )
    if not (last < perfect - abs(swapped - perfect) and copy.has_a_fixed_goal()):
        return None
    site = _site(copy, comparison.record)
    return Finding.at(
        site,
        f"the loss on {at(site)} rewards wrong predictions. Predicting the targets exactly would "
        f"give {figure(perfect)}, but the run has driven it down to {figure(last)}.",
        "Make sure that a perfect prediction has the lowest loss. Look for a wrong sign, or for "
        "labels and predictions in each other's place.",
    )
