"""One batch is unlike the rest, and the run does not get over it.

It is reported if the loss jumps or stops being finite at a batch, or right after it, and that
batch holds a NaN or a number 10 times as far out as the other batches do.

Faulty:
    x = np.random.default_rng(0).normal(size=(320, 4)).astype("float32")
    y = x.sum(1, keepdims=True)
    x[200] = -999
    model = tf.keras.Sequential([tf.keras.layers.Dense(1)])
    model.compile(tf.keras.optimizers.SGD(0.1), "mse")
    model.fit(x, y, batch_size=8, shuffle=False, verbose=0)  # <-

Sound:
    x = np.random.default_rng(0).normal(size=(321, 4)).astype("float32")
    y = x.sum(1, keepdims=True) + np.random.default_rng(1).standard_t(3, (321, 1))
    model = tf.keras.Sequential([tf.keras.layers.Dense(1)])
    model.compile(tf.keras.optimizers.SGD(0.05), "mse")
    model.fit(x, y, batch_size=8, epochs=3, shuffle=False, verbose=0)
"""

import math
import statistics
from collections.abc import Iterator, Sequence

import numpy as np

from tapelab.analysis.training.batches import batch_of
from tapelab.common.arrays import Array
from tapelab.rules import Finding, Network, Site, TrainingLoop, Trait, Value, at, rule
from tapelab.rules.advice.fixes.data.missing_values import filled_in
from tapelab.trace.numbers import between, is_finite, number
from tapelab.trace.training.history import History

_UNLIKE = 10  # times as far out, which the largest of a few dozen ordinary numbers never is
_CORRUPT = 100  # so far out that it is worth a note even if the run recovers
_FEWEST_OTHERS = 3
_NEARBY = 5  # steps on either side of a spike, whose median is the level of the loss there


@rule("bad-batch")
def check(loop: TrainingLoop) -> Iterator[Finding]:
    history, by_step = loop.history, {n.context.call.round: n for n in loop.networks}
    failures = [step for step in (*history.spikes, history.first_not_finite) if step is not None]
    # A batch may do its harm through the update, so that only the next loss shows it.
    suspects = [(by_step[s], end) for end in failures for s in (end - 1, end) if s in by_step]
    found = [finding for pair in suspects for finding in _about_batch(loop, *pair)]
    yield from sorted(found, key=lambda finding: finding.severity == "note")[:1]


def _about_batch(loop: TrainingLoop, network: Network, failure: int) -> Iterator[Finding]:
    batch, history = _batch_of(network), loop.history
    others = history.batches or [
        [x.array for x in _batch_of(other)] for other in loop.networks if other is not network
    ]
    others = [other for other in others if len(other) == len(batch)]
    for i, value in enumerate(batch):
        if value.id not in network.upstream or not value.size or value.dtype.kind not in "fiu":
            continue
        usual = _usual([other[i] for other in others])
        times = _times_as_far_out(value.array, usual) if usual.size else 0
        harm = _harm(history, failure)
        if times >= (_UNLIKE if harm else _CORRUPT):
            site, step = _handed_over_at(network, value), network.context.call.round
            yield (
                Finding.at(
                    site,
                    f"{_place(history, step)} on {at(site)} is unlike the rest: its "
                    f"{_role(network, value)} are {between(value.array)}, and those of the other "
                    f"batches are {between(usual)}. {harm or _recovery(history, failure)}",
                    "Find those examples, and correct or drop them. "
                    f"`rec.runs[{network.trace.runs.index(history)}].batch({step})` has the batch.",
                    is_note=not harm,
                    culprit=value.id,
                )
                .beginning_at(step)
                .offering(() if is_finite(value.array) else filled_in(network.context, value))
            )


def _batch_of(network: Network) -> list[Value]:
    return [x for x in batch_of(network) if x.is_kept]


def _usual(arrays: Sequence[Array]) -> Array:
    """Their numbers, but for the widest quarter, as the same examples come round again."""
    finite = [x for x in arrays if x.size and is_finite(x)]
    if len(finite) < max(_FEWEST_OTHERS, len(arrays) / 2):
        return np.empty(0)
    ends = np.array([(x.min(), x.max()) for x in finite], float)
    reach = abs(ends - np.median(ends)).max(1)
    return ends[reach <= 3 * np.quantile(reach, 0.75, method="lower")]


def _times_as_far_out(array: Array, usual: Array) -> float:
    if not is_finite(array):
        return math.inf
    middle, reach = (usual.max() + usual.min()) / 2, (usual.max() - usual.min()) / 2
    distance = max(float(array.max()) - middle, middle - float(array.min()))
    return float(distance / reach) if reach else 0.0


def _levels(history: History, spike: int) -> tuple[float, float, float]:
    """The loss before a spike, at it, and after it."""
    losses = {point.step: point.loss for point in history.points if point.loss is not None}
    before = [loss for step, loss in losses.items() if step < spike][-_NEARBY:]
    after = [loss for step, loss in losses.items() if step > spike][:_NEARBY]
    return statistics.median(before), losses[spike], statistics.median(after or before)


def _harm(history: History, failure: int) -> str:
    """A sentence, if the run was set back."""
    end = history.first_not_finite
    if failure == end:
        return f"From {history.place(end)} on, the training is not finite."
    before, spike, after = _levels(history, failure)
    jump = f"The loss jumps from {number(before, 3)} to {number(spike, 3)}"
    if end is not None and not after <= before + abs(before):
        return f"{jump}, and from {history.place(end)} on the training is not finite."
    is_set_back = after > before + abs(before)
    return f"{jump}, and is about {number(after, 3)} in the next steps." if is_set_back else ""


def _recovery(history: History, spike: int) -> str:
    before, at_it, _ = _levels(history, spike)
    return f"The loss jumps from {number(before, 3)} to {number(at_it, 3)} there."


def _place(history: History, step: int) -> str:
    return history.epoch_and_batch(step) or f"the batch of step {step + 1:,}"


def _role(network: Network, value: Value) -> str:
    layers = network.having(Trait.CONTRACTS)
    if not layers:
        return "numbers"
    return "inputs" if value.id in network.before_a_layer else "labels"


def _handed_over_at(network: Network, value: Value) -> Site | None:
    history, users = network.context.call.history, network.users(value)
    made_at = network.index.site(history.fit_at if history else ()) or network.index.origin(value)
    return made_at or (network.site(users[0]) if users else None)
