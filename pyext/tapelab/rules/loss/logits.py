"""Probabilities and logits taken for each other, and outputs that are squashed twice."""

from collections.abc import Iterator

import numpy as np

from tapelab.analysis.training.losses import CrossEntropy, axes_adding_to_one
from tapelab.analysis.training.network import SQUASHING, Network
from tapelab.analysis.training.training_loop import TrainingLoop
from tapelab.common.traits import Trait
from tapelab.rules.cause import Cause, at
from tapelab.trace.facts import OpRecord
from tapelab.trace.numbers import between, number
from tapelab.trace.values import Value

_SLACK = 1e-3


def squashed_twice(loop: TrainingLoop) -> Iterator[Cause]:
    network = loop.first
    for second in _last_squashes(network):
        first = network.maker(network.behind(second.inputs[0]), *SQUASHING)
        if first is None or not network.layer_making(first.inputs[0]):
            continue
        site, earlier = network.index.designed_at(second), network.index.designed_at(first)
        if second.outputs[0].size > 1 and not _weighs_something(network, second):
            yield Cause(
                "squashed-twice",
                site,
                f"the {_name(second)} on {at(site)} is applied to probabilities: the "
                f"{_name(first)} on {at(earlier)} made them already. Its results can never be near "
                f"0 or 1 (here {between(second.outputs[0].numbers)}), so the loss stalls.",
                "Remove one of the two.",
                culprit=second.outputs[0].id,
            )


def _last_squashes(network: Network) -> list[OpRecord]:
    """Of the output. Keras's losses skip the last one, which then leads to nothing."""
    traits = {*SQUASHING, Trait.LOG_NORMALISES}
    records = network.once_each([record for record in network.heard if record.op.traits & traits])
    return [
        record
        for record in records
        if record.outputs[0].id not in network.before_a_layer
        and (record.outputs[0].id in network.upstream or is_skipped_by_keras(network, record))
    ]


def is_skipped_by_keras(network: Network, record: OpRecord) -> bool:
    """Whether it is the model's last activation, whose logits the loss took in its place."""
    logits = network.behind(record.inputs[0])
    is_the_output = logits.id in network.upstream and logits.id not in network.before_a_layer
    if record.outputs[0].id in network.upstream or not is_the_output:
        return False
    # In a compiled step Keras also sees through a softmax of the user's.
    losses = (network.loss_of(s) for s in network.users_onwards(logits))
    return bool(network.layers_of(record)) or any(loss and not loss.takes_logits for loss in losses)


def _weighs_something(network: Network, record: OpRecord) -> bool:
    """As a gate or attention does. Then it is no prediction."""
    users = network.users_onwards(record.outputs[0])
    products = [s for s in users if s.op.traits & {Trait.MULTIPLIES, Trait.CONTRACTS}]
    return any(
        len({network.behind(x).id for x in s.inputs if network.learns(x)}) > 1 for s in products
    )


def probabilities_as_logits(loop: TrainingLoop) -> Iterator[Cause]:
    network = loop.first
    for loss in loop.entropies:
        is_computed = network.behind(loss.scores).id in network.trace.made_by
        if loss.takes != "logits" or not network.learns(loss.scores) or not is_computed:
            continue
        scores = network.behind(_without_temperature(network, loss.scores))
        is_squashed, label = network.maker(scores, *SQUASHING), network.loss_of(loss.record)
        if skipped := _skipped_squash(network, scores):
            if not is_squashed and label and label.takes_logits:  # twice is another finding
                yield _rescued(network, loss, skipped)
        elif is_squashed or _are_distributions(scores := network.behind(loss.scores)):
            yield _given_probabilities(network, loss.record, network.trace.made_by[scores.id])
    if not loop.entropies:
        yield from _in_a_formula_for_logits(loop)


def _in_a_formula_for_logits(loop: TrainingLoop) -> Iterator[Cause]:
    """A weighted or a focal loss is recognised by the softplus or the log-sum-exp in it."""
    network = loop.first
    for squash in _last_squashes(network):
        p = squash.outputs[0]
        reached = network.flow.descendants([p.id], lambda e: e.child in network.upstream)
        z = p.array.ravel()
        telltales = [np.logaddexp(0, z), np.logaddexp(0, -z)]
        if Trait.NORMALISES in squash.op:
            telltales = [np.log(np.exp(p.array).sum(-1)).ravel()]
        for record in filter(None, map(network.trace.made_by.get, sorted(reached - {p.id}))):
            y = record.outputs[0]
            if y.size > 1 and any(
                y.size == t.size and np.allclose(y.array.ravel(), t, 1e-4, 0) for t in telltales
            ):
                yield _given_probabilities(network, record, squash)
                return


def _without_temperature(network: Network, scores: Value) -> Value:
    record = network.maker(network.behind(scores), Trait.DIVIDES)
    is_scaled = record is not None and record.inputs[1].size == 1
    return record.inputs[0] if record and is_scaled else scores


def _skipped_squash(network: Network, logits: Value) -> OpRecord | None:
    users = network.users_onwards(logits)
    squashes = [record for record in users if record.op.traits & SQUASHING]
    return next((record for record in squashes if is_skipped_by_keras(network, record)), None)


def _are_distributions(scores: Value) -> bool:
    """However they were made, as by averaging several models."""
    is_varied = len(scores.shape) > 1 and scores.shape[0] > 1 and np.ptp(scores.array, axis=0).any()
    return bool(is_varied) and len(scores.shape) - 1 in axes_adding_to_one(scores.array)


def _given_probabilities(network: Network, loss: OpRecord, maker: OpRecord) -> Cause:
    site, made = network.index.designed_at(loss), network.index.designed_at(maker)
    what = f"the {_name(maker)}" if maker.op.traits & SQUASHING else "the step"
    return Cause(
        "probabilities-as-logits",
        site,
        f"the loss on {at(site)} takes logits, and squashes them itself. It is given probabilities "
        f"({between(maker.outputs[0].numbers)}) from {what} on {at(made)}, so the model can never "
        "look sure to it, and the gradients stay small.",
        f"Give the loss the values from before {what}, or use a loss that takes probabilities.",
        culprit=maker.outputs[0].id,
    )


def _rescued(network: Network, loss: CrossEntropy, squash: OpRecord) -> Cause:
    site, made = network.index.designed_at(loss.record), network.index.designed_at(squash)
    return Cause(
        "probabilities-as-logits",
        site,
        f"the loss on {at(site)} has `from_logits=True`, but the model ends in a {_name(squash)} "
        f"({at(made)}). This time Keras found the logits behind it. After a reshape or a cast it "
        "cannot, and the loss is then wrong.",
        f"Remove the {_name(squash)}, or leave out `from_logits=True`.",
        "note",
    )


def logits_as_probabilities(loop: TrainingLoop) -> Iterator[Cause]:
    network = loop.first
    for loss in loop.entropies:
        if loss.takes != "probabilities" or not network.learns(loss.scores):
            continue
        raw, bounds = _before_the_clip(network, loss.scores)
        if bounds and _are_no_probabilities(network, raw, max(bounds)):
            site = network.index.designed_at(loss.record)
            made = network.index.designed_at(network.trace.made_by[raw.id])
            outside = float(np.mean((raw.array <= 0) | (raw.array >= 1)))
            clipped = f" {number(100 * outside, 2)}% of them are clipped, and get no gradient."
            yield Cause(
                "logits-as-probabilities",
                site,
                f"the loss on {at(site)} takes probabilities, but is given raw scores "
                f"({between(raw.numbers)}) from {at(made)}, which no softmax or sigmoid has "
                f"squashed.{clipped * bool(outside)}",
                "End the model with a softmax or a sigmoid, or use a loss that takes logits, as "
                "Keras's do with `from_logits=True`.",
                culprit=raw.id,
            )


def _before_the_clip(network: Network, scores: Value) -> tuple[Value, list[float]]:
    """Also before Keras divides them by their sum."""
    bounds: list[float] = []
    while record := network.trace.made_by.get(scores.id):
        if Trait.BOUNDS in record.op and min(x.size for x in record.inputs) == 1:
            bound, inner = sorted(record.inputs, key=lambda x: (x.size, network.learns(x)))
            if bound.array.item() == 0:  # no guard for a logarithm, but a hard sigmoid or a ReLU
                break
            bounds.append(bound.array.item())
        elif Trait.DIVIDES in record.op and _is_the_total_of(network, *record.inputs[::-1]):
            inner = record.inputs[0]
        elif record.is_read or (passed := network.passed_on(record, scores)) is None:
            break
        else:
            inner = passed
        scores = inner
    return scores, bounds if scores.id in network.trace.made_by else []


def _is_the_total_of(network: Network, total: Value, terms: Value) -> bool:
    record = network.maker(network.behind(total), Trait.TOTALS)
    return record is not None and record.inputs[0].id == terms.id


def _are_no_probabilities(network: Network, raw: Value, ceiling: float) -> bool:
    relu = network.maker(raw, Trait.RECTIFIES)
    is_a_layers = network.layer_making(relu.inputs[0] if relu else raw) is not None
    is_meant_below_one = 0.9 < ceiling <= 1
    if raw.array.min() < -_SLACK:
        return is_a_layers or is_meant_below_one
    return is_meant_below_one and is_a_layers and not _are_distributions(raw)


def _name(record: OpRecord) -> str:
    return "sigmoid" if Trait.SQUASHES in record.op else "softmax"
