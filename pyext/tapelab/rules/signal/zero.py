"""Why a gradient is zero although the way to the source is whole."""

from dataclasses import replace

import numpy as np

from tapelab.analysis.call_context import CallContext, Share
from tapelab.common.traits import Trait
from tapelab.rules.cause import Cause, at
from tapelab.trace.facts import OpRecord
from tapelab.trace.numbers import TINY, between, is_zero, largest
from tapelab.trace.values import NEW, Value

_ANY_MEND = "Scale or shift its input into the range where it has a slope."


def why_zero(context: CallContext, source: Value, result: Value) -> Cause | None:
    """`result` is zero or tiny. A tiny one is explained only if something is flat."""
    stops = _where_it_vanished(context, source.id)
    for share in stops:
        upstream = share.backward.upstream[0]
        if Trait.NORMALISES in share.record.op and not np.ptp(upstream.array, axis=-1).any():
            return _summed_softmax(context, share.record)
        if Trait.NORMALISES in share.record.op and _is_one_hot(share.record.outputs[0]):
            return _saturated_softmax(context, share.record)
        if _is_flat(context, share.record, share.index, upstream):
            return _flat(context, share.record, share.index)
    if not is_zero(result.numbers):
        return None
    for share in stops:
        if (dead := _dead_factor(context, share)) is not None:
            return _flat(context, dead, 0)
    return _plain_zero(context, source, stops[0]) if stops else _cancelled(context, source)


def _where_it_vanished(context: CallContext, key: int) -> list[Share]:
    """The steps, on the way to a value, that were handed a gradient and passed none on."""
    stops, todo, seen = [], [key], {key}
    while todo:
        for share in context.shares[todo.pop()]:
            arriving = max(largest(upstream.numbers) for upstream in share.backward.upstream)
            if arriving > 0 and largest(share.gradient.numbers) <= TINY * arriving:
                stops.append(share)
            else:
                above = {y.id for y in share.record.outputs} - seen
                seen |= above
                todo += above
    return stops


def _is_flat(
    context: CallContext, record: OpRecord, index: int, upstream: Value | None = None
) -> bool:
    """Whether the op is flat around its input, and not just at a turning point."""
    op = record.op
    if not op.elementwise or Trait.NEVER_FLAT in op or record.during:
        return False
    matters = True if upstream is None else upstream.array != 0

    def stays_put(nudge: float) -> bool:
        # An id of its own, since the other input may be the same tensor.
        inputs, (y, *_) = list(record.inputs), record.outputs
        inputs[index] = nudged = Value(NEW, inputs[index].array + nudge)
        after = context.replayer.forward([replace(record, inputs=inputs)], {NEW: nudged})
        moved = np.abs(after[y.id].array - y.array)
        return bool(np.all(np.where(matters, moved, 0) <= 10 * TINY * abs(nudge)))

    return stays_put(0.01) or stays_put(-0.01)


def _dead_factor(context: CallContext, share: Share) -> OpRecord | None:
    """A flat op whose all-zero output multiplies the gradient, as a dead layer's does."""
    for i, x in enumerate(share.record.inputs):
        record = context.trace.made_by.get(x.id)
        if i != share.index and record and record.inputs and is_zero(x.numbers):
            return record if record.op.has_rule(0) and _is_flat(context, record, 0) else None
    return None


def _flat(context: CallContext, record: OpRecord, index: int) -> Cause:
    site, x = context.index.culprit(record), record.inputs[index]
    values = between(x.numbers).removeprefix("all ")
    return Cause(
        "flat-region",
        site,
        f"{context.index.code(record)} on {at(site)} is flat where its input lies ({values}), "
        "so its slope is 0 and nothing gets through.",
        record.op.if_flat or _ANY_MEND,
        culprit=record.outputs[0].id,
    )


def _summed_softmax(context: CallContext, record: OpRecord) -> Cause:
    site, output = context.index.culprit(record), record.outputs[0]
    softmax = f"the softmax on {at(site)}"
    if output.shape[-1] == 1:
        because = f"{softmax} has one output, which is therefore always 1."
        fix = "For a single probability, use a sigmoid."
        return Cause("flat-region", site, because, fix, culprit=output.id)
    because = f"the outputs of {softmax} are added up here, and their sum is always 1."
    fix = f"Pick one of them inside the tape, or use `{context.tape}.jacobian`."
    return Cause("flat-region", site, because, fix, "note", culprit=output.id)


def _is_one_hot(probabilities: Value) -> bool:
    return bool(np.all(probabilities.array.max(axis=-1) >= 1 - TINY))


def _saturated_softmax(context: CallContext, record: OpRecord) -> Cause:
    site, logits = context.index.culprit(record), between(record.inputs[0].numbers)
    return Cause(
        "flat-region",
        site,
        f"{context.index.code(record)} on {at(site)} has saturated: its inputs ({logits}) lie so far "
        "apart that its outputs are 0 and 1, where its slope is 0.",
        "Take the score from the logits, before the softmax, or scale the inputs down.",
        culprit=record.outputs[0].id,
    )


def _plain_zero(context: CallContext, source: Value, share: Share) -> Cause:
    record, name = share.record, context.index.called(source.id)
    site, code = context.index.culprit(record), context.index.code(record)
    because = f"the slope of {code} on {at(site)} is 0 at these values."
    if Trait.SELECTS in record.op:
        because = f"`tf.where` on {at(site)} selects no element from the side that uses {name}."
    fix = (
        f"This is a true zero, not a broken path. If {name} should learn, start from other values."
    )
    if largest(share.backward.upstream[0].numbers) < np.finfo(share.gradient.dtype).tiny:
        because = (
            f"the gradient shrinks at each step back, until at {code} on {at(site)} it is too "
            f"small for {share.gradient.dtype.name}. It has vanished."
        )
        fix = "Shorten the chain, or use steps whose slopes are nearer 1."
    return Cause("flat-region", site, because, fix, "note", culprit=record.outputs[0].id)


def _cancelled(context: CallContext, source: Value) -> Cause | None:
    if not context.shares[source.id]:
        return None
    name = context.index.called(source.id)
    because = f"{context.target} does not change with {name} here: what its paths add comes to 0."
    fix = "This is a true zero, not a broken path. Step through the backward pass to see the terms."
    return Cause("flat-region", context.site, because, fix, "note", culprit=source.id)
