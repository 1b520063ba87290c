"""Recognising a cross-entropy, whether a library or the user wrote it out."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from tapelab.analysis.training.network import Network
from tapelab.common.arrays import Array
from tapelab.common.traits import Trait
from tapelab.trace.facts import OpRecord
from tapelab.trace.values import Value

LOGS = (Trait.TAKES_LOG, Trait.LOG_NORMALISES)


@dataclass(frozen=True)
class CrossEntropy:
    """Where labels meet scores."""

    record: OpRecord
    labels: Value
    scores: Value
    takes: Literal["logits", "probabilities", "log probabilities"]
    error: Value | None = None  # for each example, where there is such a value
    log: Value | None = None  # of the probabilities, where the user took it


def cross_entropies(network: Network) -> list[CrossEntropy]:
    records = network.once_each(
        network.having(Trait.MEASURES_ERROR, Trait.MULTIPLIES, Trait.SUBTRACTS, Trait.TAKES_APART)
    )
    readers = (_of_a_kernel, _written_from_logits, _written_with_a_log, _by_index, _against_one_hot)
    found = (
        read(network, record) for record in records if len(record.inputs) == 2 for read in readers
    )
    return list(filter(None, found))


def _of_a_kernel(network: Network, record: OpRecord) -> CrossEntropy | None:
    if "logits" not in record.op.inputs:
        return None
    given = dict(zip(record.op.inputs, record.inputs, strict=True))
    labels, logits, error = given["labels"], given["logits"], record.outputs[0]
    log = network.maker(network.behind(logits), Trait.TAKES_LOG)
    if log is not None and not record.op.elementwise:  # as Keras does with probabilities
        return CrossEntropy(record, labels, log.inputs[0], "probabilities", error)
    return CrossEntropy(record, labels, logits, "logits", error)


def _written_from_logits(network: Network, record: OpRecord) -> CrossEntropy | None:
    """TensorFlow has no kernel for a sigmoid's: it is softplus(z) - z * t, in several ops."""
    if Trait.MULTIPLIES not in record.op or record.inputs[0].shape != record.inputs[1].shape:
        return None
    differences = [
        s.outputs[0] for s in network.users(record.outputs[0]) if Trait.SUBTRACTS in s.op
    ]
    sums = [s.outputs[0] for y in differences for s in network.users(y) if Trait.ADDS in s.op]
    for error in (y for y in differences + sums if y.shape == record.outputs[0].shape):
        for z, t in (record.inputs, record.inputs[::-1]):
            softplus = np.logaddexp(z.array, 0)
            # Far from 0 a softplus is the identity, and then any `a - a * b` would fit.
            is_bent = not np.allclose(softplus, z.array, 1e-3, 0) or network.loss_of(record)
            if is_bent and np.allclose(error.array, softplus - z.array * t.array, 1e-3, 1e-5):
                return CrossEntropy(record, t, z, "logits", error)
    return None


def _written_with_a_log(network: Network, record: OpRecord) -> CrossEntropy | None:
    """`labels * log(p)`, or the divergence `labels * log(labels / p)`."""
    if Trait.MULTIPLIES not in record.op or min(x.size for x in record.inputs) < 2:
        return None
    for factor, labels in (record.inputs, record.inputs[::-1]):
        labels, log = _unsigned(network, labels), network.maker(_unsigned(network, factor), *LOGS)
        if log is not None and Trait.LOG_NORMALISES in log.op:
            return CrossEntropy(
                record, labels, log.outputs[0], "log probabilities", log=log.outputs[0]
            )
        ratio = log and network.maker(log.inputs[0], Trait.DIVIDES)
        if ratio and network.behind(ratio.inputs[0]).id == network.behind(labels).id:
            return CrossEntropy(record, labels, ratio.inputs[1], "probabilities")
        if log is not None:
            return CrossEntropy(record, labels, log.inputs[0], "probabilities", log=log.outputs[0])
    return None


def _by_index(network: Network, record: OpRecord) -> CrossEntropy | None:
    """Each example's own class, gathered from a softmax or its logarithm."""
    scores, labels = record.inputs
    if Trait.TAKES_APART not in record.op or record.outputs[0].shape != scores.shape[:-1]:
        return None
    origin = network.behind(scores)
    if log := network.maker(origin, Trait.TAKES_LOG):
        return CrossEntropy(record, labels, log.inputs[0], "probabilities")
    if network.maker(origin, Trait.LOG_NORMALISES):
        return CrossEntropy(record, labels, scores, "log probabilities")
    is_a_softmax = network.maker(origin, Trait.NORMALISES)
    return CrossEntropy(record, labels, scores, "probabilities") if is_a_softmax else None


def _against_one_hot(network: Network, record: OpRecord) -> CrossEntropy | None:
    """A softmax that meets one-hot labels in any other way, as in a squared error."""
    for scores, labels in (record.inputs, record.inputs[::-1]):
        is_a_softmax = network.maker(network.behind(scores), Trait.NORMALISES)
        if is_a_softmax and labels.shape == scores.shape and are_hard(labels):
            return CrossEntropy(record, labels, scores, "probabilities")
    return None


def _unsigned(network: Network, value: Value) -> Value:
    """Without a minus, or a constant factor."""
    while record := network.maker(value, Trait.LINEAR):
        arrays = [x for x in record.inputs if x.size > 1]
        is_scaled = Trait.MULTIPLIES in record.op or len(record.inputs) == 1
        if len(arrays) != 1 or not is_scaled or not record.op.elementwise:
            break
        value = arrays[0]
    return value


def are_hard(labels: Value) -> bool:
    """Whether they are zeros and ones, perhaps clipped or smoothed."""
    levels = np.unique(np.round(labels.array.astype(float), 3))
    is_smoothed = (
        len(levels) == 2 and labels.size > 8 and 0 <= levels[0] < 0.1 < 0.85 < levels[1] <= 1
    )
    return bool(is_smoothed or np.isin(levels, (0, 1)).all())


def axes_adding_to_one(array: Array) -> set[int]:
    if not array.size or array.min() < 0:
        return set()
    return {i for i in range(array.ndim) if np.allclose(array.sum(i), 1, rtol=0, atol=2e-3)}
