"""A softmax with a row in which the mask has left nothing."""

from collections.abc import Iterator

import numpy as np

from tapelab.explain.findings.cause import Cause, at
from tapelab.explain.training.network import Network
from tapelab.explain.training.series import Series
from tapelab.source.program import Site
from tapelab.trace.facts import Step
from tapelab.trace.numbers import is_finite, number
from tapelab.vocabulary import Trait

_MASKED = -9_000  # people mask with -1e4, -1e9 or -inf


def masked_row(series: Series) -> Iterator[Cause]:
    """A later batch may be the first to have such a row."""
    for network in series.networks:
        for step in network.once_each(network.having(Trait.NORMALISES, Trait.LOG_NORMALISES)):
            if cause := _in_softmax(network, step):
                yield cause
                return


def _in_softmax(network: Network, step: Step) -> Cause | None:
    scores, axis = step.inputs[0].array, step.attrs.get("axis", -1)
    empty = scores.max(axis) <= _MASKED
    arriving = network.case.gradients.get(step.outputs[0].id)
    if not empty.any() or arriving is None or (masking := _masking(network, step)) is None:
        return None
    is_nan = not is_finite(step.outputs[0].numbers)
    results = [network.target, *filter(None, network.case.query.results)]
    if is_nan and all(is_finite(result.numbers) for result in results):
        return None
    if not is_nan and not arriving.array.any(axis)[empty].any():
        return None  # padding, which the loss leaves out
    site, first = network.site(masking), np.argwhere(empty)[0].tolist()
    if network.is_in_the_library(masking) and not _passes_a_mask(site):
        if not is_nan:
            return None  # Keras hands on a padding mask by itself, and leaves such rows
        site = network.study.designed_at(masking)
    outcome = (
        "so that is 0 / 0, and the NaN spreads"
        if is_nan
        else "so it spreads its weight over the very elements that were meant to be hidden"
    )
    return Cause(
        "masked-row",
        site,
        f"the mask on {at(site)} hides every element in {empty.sum():,} of the {empty.size:,} rows "
        f"of the softmax on {at(network.study.designed_at(step))}, first in row {first}. All their "
        f"scores are {number(float(scores.max(axis)[empty].max()), 2)} or less, {outcome}.",
        "Leave at least one element of each row visible, such as its own position. Or mask with a "
        "finite number, and multiply those rows' results by 0.",
        culprit=step.outputs[0].id,
    )


def _passes_a_mask(call: Site | None) -> bool:
    keywords = getattr(call.node, "keywords", []) if call else []
    return any(keyword.arg in ("mask", "attention_mask") for keyword in keywords)


def _masking(network: Network, softmax: Step) -> Step | None:
    """The step at which ordinary scores met the mask. Huge scores are another matter."""
    step = network.trace.made_by.get(softmax.inputs[0].id)
    while step is not None:
        scores = [x for x in step.inputs if network.learns(x)]
        low = [x for x in scores if not x.array.min() > _MASKED]
        if not low:
            is_a_mask = step.op.traits & {Trait.ADDS, Trait.SUBTRACTS, Trait.SELECTS}
            return step if is_a_mask and scores else None
        step = network.trace.made_by.get(low[0].id)
    return None
