"""A hidden layer in which nearly every unit is off, or saturated."""

from collections.abc import Iterator

import numpy as np

from tapelab.analysis.training.depth import dead_share
from tapelab.analysis.training.network import Network
from tapelab.analysis.training.training_loop import TrainingLoop
from tapelab.common.traits import Trait
from tapelab.rules.cause import Cause, at
from tapelab.source.program import Site
from tapelab.trace.facts import OpRecord
from tapelab.trace.numbers import between, number
from tapelab.trace.values import Value, norm

# On inputs of one sign, half of a sound ReLU layer is off; deep in a narrow one, more.
_DEAD, _SATURATED, _ALIVE = 0.9, 0.8, 0.7
_FEWEST_UNITS, _UNSCALED = 8, 10


def dead_layer(loop: TrainingLoop) -> Iterator[Cause]:
    first = _shares(loop.first)
    last = first if loop.last is loop.first else _shares(loop.last)
    for key, (record, share) in last.items():
        if share >= (_DEAD if Trait.RECTIFIES in record.op else _SATURATED):
            was, earlier = first.get(key, (record, share))
            if earlier < _ALIVE:
                yield _killed(loop, record, earlier, share)
            else:
                yield _from_the_start(loop.first, was, earlier)
            return  # the layers after it are starved by it


def _shares(network: Network) -> dict[int, tuple[OpRecord, float]]:
    """By its weights, each hidden layer's activation and dead share: of a loop, the last."""
    shares = {}
    for record in network.having(Trait.RECTIFIES, Trait.SATURATES):
        product = network.layer_making(record.inputs[0])
        weights = network.weights_of(product) if product else None
        share = dead_share(record) if weights and _is_hidden(network, record.outputs[0]) else None
        if weights is not None and share is not None:
            shares[weights.id] = record, share
    return shares


def _is_hidden(network: Network, y: Value) -> bool:
    is_wide = bool(y.shape) and y.shape[-1] >= _FEWEST_UNITS
    is_inside = y.id in network.before_a_layer and network.learns(y)
    return is_wide and is_inside and not _is_a_gate(network, y)


def _is_a_gate(network: Network, value: Value) -> bool:
    """One that is shut or wide open does its job."""
    products = [record for record in network.users(value) if Trait.MULTIPLIES in record.op]
    return any(all(map(network.learns, record.inputs)) for record in products)


def _symptom(network: Network, record: OpRecord, share: float) -> str:
    site, units = network.index.designed_at(record), record.outputs[0].shape[-1]
    labels = network.context.names.stack(record).labels
    layer = f"`{labels[-1]}` ({at(site)})" if labels else f"the layer on {at(site)}"
    if Trait.RECTIFIES in record.op:
        return f"{round(share * units)} of the {units} units of {layer} are off for every example"
    return f"the {record.op.name.lower()} of {layer} is saturated for {share:.0%} of its inputs"


def _from_the_start(network: Network, record: OpRecord, share: float) -> Cause:
    site, reason, fix = _reason(network, record)
    because = (
        f"{_symptom(network, record, share)}, so almost no gradient gets through. What goes into "
        f"the activation is {between(record.inputs[0].numbers)}. {reason}"
    )
    return Cause("dead-layer", site, because, fix, culprit=record.outputs[0].id)


def _reason(network: Network, record: OpRecord) -> tuple[Site | None, str, str]:
    """The bias, the data or the weights: its line, why, and the fix."""
    product = network.layer_making(record.inputs[0])
    assert product is not None
    weights, data = sorted(product.inputs[:2], key=lambda x: network.variable_in(x) is None)
    bias = network.bias_of(network.trace.made_by[network.behind(record.inputs[0]).id])
    if bias is not None and _typical(bias) > _typical(product.outputs[0]):
        site = network.where_initialised(product, bias, "bias")
        mean = number(float(np.mean(bias.array)), 2)
        return site, f"The bias from {at(site)} is about {mean}.", "Start the bias at 0."
    if _typical(data) > _UNSCALED and not network.learns(data):
        reason = f"The layer's own inputs are {between(data.numbers)}."
        return network.index.designed_at(record), reason, "Scale the inputs to about -1 to 1."
    site = network.where_initialised(product, network.behind(weights), "kernel")
    reason = f"The weights from {at(site)} are {between(weights.numbers)}."
    return site, reason, "Start the weights small and around 0, as Glorot and He do."


def _typical(value: Value) -> float:
    return norm(value.numbers) / float(np.sqrt(value.size))


def _killed(loop: TrainingLoop, record: OpRecord, before: float, share: float) -> Cause:
    network, updates = loop.last, loop.own_updates
    call_stacks = [
        m.optimizer_call.optimizer.made_at if m.optimizer_call else m.assignment.call_stack
        for m in updates
    ]
    site = (
        network.index.site(call_stacks[0]) if call_stacks else None
    ) or network.index.designed_at(record)
    is_a_relu = Trait.RECTIFIES in record.op
    # A tanh that has learnt an easy task may end up saturated, and be none the worse.
    has_learnt = network.target.array.sum() < loop.first.target.array.sum() / 2
    return Cause(
        "dead-layer",
        site,
        f"by round {network.context.call.round + 1:,}, {_symptom(network, record, share)}. In the "
        f"first round that share was {before:.0%}, so the updates ({at(site)}) drove it there.",
        "Lower the learning rate." + " A leaky ReLU can also recover." * is_a_relu,
        "note" if has_learnt and not is_a_relu else "problem",
        culprit=record.outputs[0].id,
    )
