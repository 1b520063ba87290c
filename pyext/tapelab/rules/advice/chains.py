"""What to say of a gradient that changes its size from layer to layer, and which line to blame."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from tapelab.analysis.training.depth import Chain, Stage
from tapelab.rules import Finding, OpRecord, Site, Trait, Value, at
from tapelab.rules.advice.fixes.layers import other_activations
from tapelab.rules.advice.fixes.weights import usual_weights
from tapelab.source.edits import Fix
from tapelab.trace.numbers import number
from tapelab.trace.values import norm

_USUAL = 0.9  # a random matrix of the usual scale may come out a little below 1


def explained(chain: Chain, is_note: bool) -> Finding:
    near, far = (
        f"{number(s.size, 2)}{_after_which(chain, s)}" for s in (chain.stages[0], chain.stages[-1])
    )
    unit = "layer" if chain.has_weights and chain.shared_weights is None else "iteration"
    site, reason, fix = _reason(chain)
    because = (
        f"the gradient {'vanishes' if chain.change < 1 else 'explodes'} on its way back: in "
        f"{chain.length:,} {unit}s its norm goes from {near} to {far}, a factor of "
        f"{number(chain.factor, 2)} per {unit}. {reason}"
    )
    return Finding.at(site, because, fix, is_note=is_note).offering(_fixes(chain))


def _fixes(chain: Chain) -> Iterator[Fix]:
    network, records = chain.network, [stage.record for stage in chain.stages]
    if chain.shared_weights is not None or not chain.has_weights:
        return
    if are_weights_to_blame(chain):
        yield from usual_weights(network, [(r, w) for r in records if (w := network.weights_of(r))])
    elif chain.change < 1:
        activations = filter(None, map(network.activation_after, records))
        hidden = [r for r in activations if r.outputs[0].id in network.before_a_layer]
        if saturating := [r for r in hidden if Trait.SATURATES in r.op]:
            yield from other_activations(network.index, saturating, "relu")


def are_weights_to_blame(chain: Chain) -> bool:
    """Whether they do more of it than the activation, and are not of a usual size."""
    network, record = chain.network, _typical_record(chain)
    weights = chain.shared_weights or network.weights_of(record)
    if weights is None:
        return False
    least, most = _scales(weights)
    if chain.change > 1:
        return least > 1
    activation = network.activation_after(record) if chain.has_weights else record
    return most < _USUAL and not (activation and chain.gain**2 > chain.factor)


def _scales(weights: Value) -> list[float]:
    """What weights multiply a norm by, forwards and backwards. For Glorot's, 1 lies between."""
    *window, inputs, outputs = weights.shape if len(weights.shape) > 1 else (1, 1)
    mean_square = norm(weights.numbers) ** 2 / weights.size
    return sorted(math.sqrt(mean_square * math.prod(window) * n) for n in (inputs, outputs))


def _reason(chain: Chain) -> tuple[Site | None, str, str]:
    """The weights or the activation, whichever does more of it: its line, why, and the fix."""
    network, record, is_in_time = chain.network, _typical_record(chain), bool(chain.shared_weights)
    weights, shrinks = chain.shared_weights or network.weights_of(record), chain.change < 1
    activation = network.activation_after(record) if chain.has_weights else record
    gates = "Use gates, as an LSTM or a GRU does, or a shorter chain."
    if weights is not None and are_weights_to_blame(chain):
        site = network.where_initialised(record, weights, "initializer")
        reason = (
            f"The weights from {at(site)} are too {'small' if shrinks else 'large'}: their own "
            f"factor is {number(chain.gain, 2)}."
        )
        more = f" {gates if shrinks else 'Clip the gradients too.'}" if is_in_time else ""
        return site, reason, f"Start them at the scale of Glorot, He or an orthogonal matrix.{more}"
    site = network.index.designed_at(activation or record)
    fix = "Normalise between the layers, or add skip connections."
    if not (shrinks and activation and chain.gain**2 > chain.factor) and chain.has_weights:
        reason = f"The products on {at(site)} have a factor of {number(chain.gain, 2)}."
    else:
        reason = f"Most of that is the slope of {(activation or record).op.name} on {at(site)}."
        if shrinks and Trait.SATURATES in (activation or record).op:
            fix = f"Use ReLU or a relative of it, {fix[0].lower()}{fix[1:]}"
    return site, reason, (gates if shrinks else "Clip the gradients.") if is_in_time else fix


def _typical_record(chain: Chain) -> OpRecord:
    """From the line that makes most stages. Of lines that make one each, the steepest."""
    site_of = chain.network.index.designed_at
    counts = Counter(site_of(stage.record) for stage in chain.stages)
    steepness = {b.record: abs(math.log(b.size / a.size)) for a, b in pairwise(chain.stages)}
    return max(steepness, key=lambda record: (counts[site_of(record)], steepness[record]))


def _after_which(chain: Chain, stage: Stage) -> str:
    """Steps in time have no names."""
    network = chain.network
    labels, weights = (
        network.context.names.stack(stage.record).labels,
        network.weights_of(stage.record),
    )
    if chain.shared_weights is not None or weights is None:
        return ""
    return f" after `{labels[-1]}`" if labels else f" after {network.index.called(weights.id)}"
