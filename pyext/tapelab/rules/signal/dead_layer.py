"""Nearly every unit of a hidden layer is off, or saturated.

In a layer of 8 units or more, 90% of the ReLUs are off for 8 examples or more, or 80% of the
outputs of a sigmoid or a `tanh` are saturated. The line is that of the bias, the weights, the layer
or the learning rate, whichever did it. Gates and output layers are not reported, and nor is a
model that has learned all the same.

Faulty:
    x, w = tf.random.normal([16, 4], seed=0), tf.Variable(tf.random.normal([4, 16], seed=1))
    b = tf.Variable([-9.0] * 15 + [0.0])  # <-
    loss = tf.reduce_sum(tf.nn.relu(x @ w + b) @ tf.Variable(tf.ones([16, 1])))

Sound:
    x, w = tf.random.normal([16, 4], seed=0), tf.Variable(tf.random.normal([4, 16], seed=1))
    b = tf.Variable([0.0] * 16)
    loss = tf.reduce_sum(tf.nn.relu(x @ w + b) @ tf.Variable(tf.ones([16, 1])))
"""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from tapelab.analysis.training.depth import dead_share
from tapelab.rules import Finding, Network, OpRecord, Site, TrainingLoop, Trait, Value, at, rule
from tapelab.rules.advice.fixes.weights import usual_weights, zero_bias
from tapelab.source.edits import Fix
from tapelab.trace.numbers import between, number
from tapelab.trace.values import norm, summarise

# On inputs of one sign, half of a sound ReLU layer is off; deep in a narrow one, more.
_DEAD, _SATURATED, _ALIVE = 0.9, 0.8, 0.7
_FEWEST_UNITS = 8  # fewer can all be off by chance
_UNSCALED = 10  # times the size of inputs that the usual initialisations are made for


@rule("dead-layer")
def check(loop: TrainingLoop) -> Iterator[Finding]:
    first = _shares(loop.first)
    last = first if loop.last is loop.first else _shares(loop.last)
    for key, (record, share) in last.items():
        if share >= (_DEAD if Trait.RECTIFIES in record.op else _SATURATED):
            was, earlier = first.get(key, (record, share))
            if earlier < _ALIVE:
                finding = _from_the_updates(loop, record, earlier, share)
                yield finding.beginning_at(loop.last.context.call.round)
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
    labels = network.context.names.stack(record).own_labels
    layer = f"`{labels[-1]}` ({at(site)})" if labels else f"the layer on {at(site)}"
    if Trait.RECTIFIES in record.op:
        return f"{round(share * units)} of the {units} units of {layer} are off for every example"
    return f"the {record.op.name.lower()} of {layer} is saturated for {share:.0%} of its inputs"


def _from_the_start(network: Network, record: OpRecord, share: float) -> Finding:
    site, reason, fix, fixes = _reason(network, record)
    because = (
        f"{_symptom(network, record, share)}, so almost no gradient gets through. What goes into "
        f"the activation is {between(record.inputs[0].numbers)}. {reason}"
    )
    return Finding.at(site, because, fix, culprit=record.outputs[0].id).offering(fixes)


def _reason(network: Network, record: OpRecord) -> tuple[Site | None, str, str, Iterable[Fix]]:
    """The bias, the data or the weights: its line, why, and the fix in words and in edits."""
    product = network.layer_making(record.inputs[0])
    assert product is not None
    weights, data = sorted(product.inputs[:2], key=lambda x: network.variable_in(x) is None)
    bias = network.bias_of(network.trace.made_by[network.behind(record.inputs[0]).id])
    if bias is not None and _typical(bias) > max(
        _typical(product.outputs[0]), _typical(record.inputs[0]) / 2
    ):
        site = network.where_initialised(product, bias, "bias")
        mean = number(float(np.mean(bias.array)), 2)
        reason = f"The bias from {at(site)} is about {mean}."
        return site, reason, "Start the bias at 0.", zero_bias(network, product)
    are_inputs_large = _typical(data) > _UNSCALED and not network.learns(data)
    if are_inputs_large or _are_usual(weights):
        reason = f"The layer's own inputs are {between(data.numbers)}."
        fix = "Scale the inputs to about -1 to 1."
        if network.learns(data):
            fix = "Normalise them, or scale down what the earlier layers are given."
        return network.index.designed_at(record), reason, fix, ()
    site = network.where_initialised(product, network.behind(weights), "kernel")
    reason = f"The weights from {at(site)} are {between(weights.numbers)}."
    fixes = usual_weights(network, [(product, network.behind(weights))])
    return site, reason, "Start the weights small and around 0, as Glorot and He do.", fixes


def _are_usual(weights: Value) -> bool:
    """Whether they lie around 0, and are at most twice as large as He's."""
    size, inputs = _typical(weights), weights.size / (weights.shape or (1,))[-1]
    is_centred = abs(summarise(weights.numbers).total) / weights.size < size / 2
    return is_centred and size < 2 * math.sqrt(2 / inputs)


def _typical(value: Value) -> float:
    return norm(value.numbers) / float(np.sqrt(value.size))


def _from_the_updates(loop: TrainingLoop, record: OpRecord, before: float, share: float) -> Finding:
    network, site = loop.last, loop.last.index.designed_at(record)
    for update in loop.own_updates[:1]:
        call = update.optimizer_call
        site = (
            network.index.site(call.optimizer.made_at if call else update.assignment.call_stack)
            or site
        )
    is_a_relu = Trait.RECTIFIES in record.op
    # A tanh that has learnt an easy task may end up saturated, and be none the worse.
    has_learnt = network.target.array.sum() < loop.first.target.array.sum() / 2
    return Finding.at(
        site,
        f"by {network.context.place}, {_symptom(network, record, share)}. At the "
        f"first step that share was {before:.0%}, so the updates ({at(site)}) drove it there.",
        _smaller_updates(loop.first) + " A leaky ReLU can also recover." * is_a_relu,
        is_note=has_learnt and not is_a_relu,
        culprit=record.outputs[0].id,
    )


def _smaller_updates(network: Network) -> str:
    """A first layer's updates grow with its inputs."""
    operands = [x for record in network.having(Trait.CONTRACTS)[:1] for x in record.inputs[:2]]
    for data in operands:
        if not network.learns(data) and _typical(data) > _UNSCALED:
            return f"The inputs are {between(data.numbers)}. Scale them to about -1 to 1."
    return "Make the updates smaller, as with a lower learning rate."
