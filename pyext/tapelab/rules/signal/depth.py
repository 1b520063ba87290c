"""A gradient that vanishes or explodes, through layers or through time."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import combinations, pairwise

from tapelab.analysis.training.depth import Chain, Stage
from tapelab.analysis.training.training_loop import TrainingLoop
from tapelab.common.traits import Trait
from tapelab.rules.cause import Cause, Severity, at
from tapelab.source.program import Site
from tapelab.trace import curves
from tapelab.trace.facts import OpRecord
from tapelab.trace.numbers import TINY, are_close, largest, number

_STEEP = 0.4  # a factor per stage that no sound initialisation gives


def vanishing_or_exploding(loop: TrainingLoop) -> Iterator[Cause]:
    """A gradient that has recovered by the last examined round has not vanished."""
    first, last = loop.chains
    if first and last and _vanishes(last) and (severity := _vanishes(first)):
        is_doubtful = _learns_anyway(loop, first)
        yield _explain(first, "vanishing-gradient", "note" if is_doubtful else severity)
    elif first and (severity := _explodes(loop, first)):
        yield _explain(first, "exploding-gradient", severity)


def _vanishes(chain: Chain) -> Severity | None:
    if chain.change > 5e-4 or chain.typical_factor > 0.95:
        return None
    if _is_of_scalars(chain):  # a demonstration, more likely than a model
        return "note" if _starves_a_source(chain) else None
    if not chain.has_weights:
        return "problem" if _starves_a_source(chain) else None
    if chain.shared_weights is not None:
        return _vanishes_through_time(chain)
    if chain.change < 2e-5 and chain.factor < 0.7:
        return "problem"
    return "note" if chain.factor < _STEEP else None


def _vanishes_through_time(chain: Chain) -> Severity | None:
    """A sound recurrent network forgets the distant past too, so it takes much more."""
    if chain.change > 1e-7 or (_is_a_fixed_point(chain) and not _starves_a_source(chain)):
        return None
    if _is_gated(chain):  # an LSTM starts out forgetting, and learns not to
        return "note" if chain.factor < _STEEP else None
    return "problem" if chain.change < 1e-10 else "note"


def _learns_anyway(loop: TrainingLoop, chain: Chain) -> bool:
    """Shared weights learn from the latest steps, and the task may need no others."""
    before, after = loop.losses
    is_falling = after < before - 0.1 * abs(before)
    return chain.shared_weights is not None and is_falling and not _starves_a_source(chain)


def _explodes(loop: TrainingLoop, chain: Chain) -> Severity | None:
    size = curves.norm(chain.network.context.call.results)
    is_large = (chain.change > 1e5 and size > 100) or (chain.change > 300 and size > 1e4)
    if chain.typical_factor < 1.02 or not (is_large or chain.change > 1e4):
        return None
    if _is_of_scalars(chain):  # it may be no more than a power, worked out in a loop
        return "note" if loop.own_updates or chain.change > 1e9 else None
    return "problem" if is_large and not _is_clipped(loop) else "note"


def _starves_a_source(chain: Chain) -> bool:
    return any(g and largest(g.numbers) < TINY for g in chain.network.context.call.results)


def _is_of_scalars(chain: Chain) -> bool:
    return all(stage.record.outputs[0].size == 1 for stage in chain.stages)


def _is_gated(chain: Chain) -> bool:
    network = chain.network
    products = [s for s in network.having(Trait.MULTIPLIES) if all(map(network.learns, s.inputs))]
    return any(network.maker(x, Trait.SQUASHES) for record in products for x in record.inputs)


def _is_a_fixed_point(chain: Chain) -> bool:
    """An iteration that converges, on no new inputs, is meant to forget where it began."""
    began, slices = chain.stages[-1].record.time, chain.network.having(Trait.TAKES_APART)
    if any(len(record.outputs) > 4 or record.time > began for record in slices):
        return False
    latest = [stage.record.outputs[0].numbers for stage in chain.stages[:4]]
    return any(largest(a) > 1e-3 and are_close(a, b) for a, b in combinations(latest, 2))


def _is_clipped(loop: TrainingLoop) -> bool:
    network = loop.first
    for update in loop.updates.by_call[network.context.call]:
        if update.optimizer_call is not None and update.optimizer_call.optimizer.clips:
            return True
        if any(Trait.BOUNDS in record.op for record in loop.updates.records_into(update)):
            return True
    return False


def _explain(chain: Chain, kind: str, severity: Severity) -> Cause:
    near, far = (
        f"{number(s.size, 2)}{_place(chain, s)}" for s in (chain.stages[0], chain.stages[-1])
    )
    unit = "layer" if chain.has_weights and chain.shared_weights is None else "step"
    site, reason, fix = _reason(chain)
    because = (
        f"the gradient {'vanishes' if chain.change < 1 else 'explodes'} on its way back: in "
        f"{chain.length:,} {unit}s its norm goes from {near} to {far}, a factor of "
        f"{number(chain.factor, 2)} per {unit}. {reason}"
    )
    return Cause(kind, site, because, fix, severity)


def _reason(chain: Chain) -> tuple[Site | None, str, str]:
    """The weights or the activation, whichever does more of it: its line, why, and the fix."""
    network, record, is_in_time = chain.network, _typical_record(chain), bool(chain.shared_weights)
    weights, shrinks = chain.shared_weights or network.weights_of(record), chain.change < 1
    activation = network.activation_after(record) if chain.has_weights else record
    gates = "Use gates, as an LSTM or a GRU does, or a shorter chain."
    if weights is not None and not (shrinks and activation and chain.gain**2 > chain.factor):
        site = network.where_initialised(record, weights, "initializer")
        reason = (
            f"The weights from {at(site)} are too {'small' if shrinks else 'large'}: their own "
            f"factor is {number(chain.gain, 2)}."
        )
        more = f" {gates if shrinks else 'Clip the gradients too.'}" if is_in_time else ""
        return site, reason, f"Start them at the scale of Glorot, He or an orthogonal matrix.{more}"
    site = network.index.designed_at(activation or record)
    reason = f"Most of that is the slope of {(activation or record).op.name} on {at(site)}."
    fix = "Use ReLU or a relative of it, normalise between the layers, or add skip connections."
    return site, reason, gates if is_in_time else fix


def _typical_record(chain: Chain) -> OpRecord:
    """From the line that makes most stages. Of lines that make one each, the steepest."""
    site_of = chain.network.index.designed_at
    counts = Counter(site_of(stage.record) for stage in chain.stages)
    steepness = {b.record: abs(math.log(b.size / a.size)) for a, b in pairwise(chain.stages)}
    return max(steepness, key=lambda record: (counts[site_of(record)], steepness[record]))


def _place(chain: Chain, stage: Stage) -> str:
    """Steps in time have no names."""
    network = chain.network
    labels, weights = (
        network.context.names.stack(stage.record).labels,
        network.weights_of(stage.record),
    )
    if chain.shared_weights is not None or weights is None:
        return ""
    return f" after `{labels[-1]}`" if labels else f" after {network.index.called(weights.id)}"
