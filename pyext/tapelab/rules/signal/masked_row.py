"""A mask hides a whole row of a softmax.

That row becomes NaN, or spreads its weight over the hidden elements. Leave one element of each row
visible. Rows that the loss leaves out, and Keras's own padding masks, are not reported.

Faulty:
    scores = tf.Variable([[1.0, 2.0], [3.0, 0.5]]) * 2
    masked = tf.where([[True, True], [False, False]], scores, -1e9)  # <-
    loss = tf.reduce_sum(tf.nn.softmax(masked) * tf.eye(2))

Sound:
    scores = tf.Variable([[1.0, 2.0], [3.0, 0.5]]) * 2
    masked = tf.where([[True, True], [False, True]], scores, -1e9)
    loss = tf.reduce_sum(tf.nn.softmax(masked) * tf.eye(2))
"""

from collections.abc import Iterator

import numpy as np

from tapelab.rules import Finding, Network, OpRecord, Site, TrainingLoop, Trait, at, rule
from tapelab.trace.numbers import is_finite, number

_MASKED = -9_000  # people mask with -1e4, -1e9 or -inf


@rule("masked-row")
def check(loop: TrainingLoop) -> Iterator[Finding]:
    """A later batch may be the first to have such a row."""
    for network in loop.networks:
        for record in network.once_each(network.having(Trait.NORMALISES, Trait.LOG_NORMALISES)):
            if finding := _in_softmax(network, record):
                yield finding
                return


def _in_softmax(network: Network, record: OpRecord) -> Finding | None:
    scores, axis = record.inputs[0].array, record.attrs.get("axis", -1)
    empty = scores.max(axis) <= _MASKED
    arriving = network.context.gradients.get(record.outputs[0].id)
    if not empty.any() or arriving is None or (masking := _masking(network, record)) is None:
        return None
    is_nan = not is_finite(record.outputs[0].numbers)
    results = [network.target, *filter(None, network.context.call.results)]
    if is_nan and all(is_finite(result.numbers) for result in results):
        return None
    if not is_nan and not arriving.array.any(axis)[empty].any():
        return None  # padding, which the loss leaves out
    site, first = network.site(masking), np.argwhere(empty)[0].tolist()
    if network.is_in_the_library(masking) and not _passes_a_mask(site):
        if not is_nan:
            return None  # Keras hands on a padding mask by itself, and leaves such rows
        site = network.index.designed_at(masking)
    outcome = (
        "so that is 0 / 0, and the NaN spreads"
        if is_nan
        else "so it spreads its weight over the very elements that were meant to be hidden"
    )
    return Finding.at(
        site,
        f"the mask on {at(site)} hides every element in {empty.sum():,} of the {empty.size:,} rows "
        f"of the softmax on {at(network.index.designed_at(record))}, first in row {first}. "
        f"All their scores are {number(float(scores.max(axis)[empty].max()), 2)} or less, "
        f"{outcome}.",
        "Leave at least one element of each row visible, such as its own position. Or mask with a "
        "finite number, and multiply those rows' results by 0.",
        culprit=record.outputs[0].id,
    )


def _passes_a_mask(call: Site | None) -> bool:
    keywords = getattr(call.node, "keywords", []) if call else []
    return any(keyword.arg in ("mask", "attention_mask") for keyword in keywords)


def _masking(network: Network, softmax: OpRecord) -> OpRecord | None:
    """The step at which ordinary scores met the mask. Huge scores are another matter."""
    record = network.trace.made_by.get(softmax.inputs[0].id)
    while record is not None:
        scores = [x for x in record.inputs if network.learns(x)]
        low = [x for x in scores if not x.array.min() > _MASKED]
        if not low:
            is_a_mask = record.op.traits & {Trait.ADDS, Trait.SUBTRACTS, Trait.SELECTS}
            return record if is_a_mask and scores else None
        record = network.trace.made_by.get(low[0].id)
    return None
