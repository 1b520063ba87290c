"""Where the NaN or inf in a gradient was born."""

from dataclasses import replace

import numpy as np

from tapelab.analysis.call_context import CallContext, Share
from tapelab.common.arrays import Array
from tapelab.common.traits import Trait
from tapelab.rules.cause import Cause, at
from tapelab.rules.custom_gradient import rule_site
from tapelab.rules.signal.guards import away_from_the_point, safe_side
from tapelab.source.program import Site
from tapelab.trace.facts import OpRecord, Values
from tapelab.trace.numbers import is_finite, number
from tapelab.trace.values import NEW, Value, summarise


def _is_finite(value: Value) -> bool:
    return is_finite(value.numbers)


def why_not_finite(context: CallContext, source: Value) -> Cause | None:
    share = _first_bad_share(context, source.id)
    if share is None:  # a Jacobian, whose backward steps are not kept
        bad = [target for target in context.call.targets if not _is_finite(target)]
        return (
            _born_forwards(context, bad[0]) if bad else _infinite_slope_somewhere(context, source)
        )
    if (choice := _unselected_by(context, share)) is not None:
        return _where_nan(context, share, choice)
    op, record = share.record.op, share.record
    used = [x for i, x in enumerate(record.inputs) if op.keeps_input(i) or op.carried]
    bad = [x for x in (*used, *record.outputs) if not _is_finite(x)]
    if bad and not op.carried:
        return _born_forwards(context, bad[0])
    return _born_backwards(context, record, share.index, share.gradient.array)


def _first_bad_share(context: CallContext, key: int) -> Share | None:
    """Follow the bad numbers upstream, to the step that was handed good ones."""
    found = None
    while share := next((s for s in context.shares[key] if not _is_finite(s.gradient)), None):
        found = share
        pairs = zip(share.record.outputs, share.backward.upstream, strict=True)
        bad = [output.id for output, upstream in pairs if not _is_finite(upstream)]
        if not bad:
            break
        key = bad[0]
    return found


def _unselected_by(context: CallContext, share: Share) -> OpRecord | None:
    """The `where` that sent zeros to just the elements that went bad."""
    upstream, gradient = share.backward.upstream[0].array, share.gradient.array
    if upstream.shape == gradient.shape:
        if np.any(upstream[~np.isfinite(gradient)]):
            return None
    elif np.all(upstream):
        return None
    todo, seen = [share.record.outputs[0].id], set()
    while todo:
        for above in context.shares[todo.pop()]:
            if Trait.SELECTS in above.record.op:
                condition = above.record.inputs[0].array
                if not np.all(condition if above.index == 1 else ~condition):
                    return above.record
            if above.record not in seen and not np.all(above.gradient.array):
                seen.add(above.record)
                todo.append(above.record.outputs[0].id)
    return None


def _where_nan(context: CallContext, share: Share, choice: OpRecord) -> Cause:
    site, made = context.index.culprit(choice), context.index.culprit(share.record)
    elsewhere = f" ({at(made)})" if made and site and made.line != site.line else ""
    fault = "has no finite slope, and 0 × inf is NaN"
    if any(summarise(x.numbers).nans for x in share.record.inputs):
        fault = "is handed NaN, and 0 × NaN is NaN"
    return Cause(
        "where-nan",
        site,
        f"`tf.where` on {at(site)} sends 0 back to the side that it did not select, but that side "
        f"is still differentiated. There {context.index.code(share.record)}{elsewhere} {fault}.",
        safe_side(context, share.record, choice),
        culprit=share.record.outputs[0].id,
    )


def _born_forwards(context: CallContext, tensor: Value) -> Cause:
    """The bad number was there before the backward pass began."""
    while (record := context.trace.made_by.get(tensor.id)) is not None:
        bad = [x for x in record.inputs if not _is_finite(x)]
        if not bad:
            break
        # The newest was computed; an older one may be a mask that is meant to be -inf.
        tensor = max(bad, key=lambda x: (x.id in context.trace.made_by, x.id))
    if record is None or not record.inputs:
        site, name = context.index.origin(tensor) or context.site, context.index.called(tensor.id)
        return Cause(
            "not-finite-input",
            site,
            f"{name} holds NaN or inf already, before any operation uses it.",
            "Clean the data. If it is a weight, an earlier update was too large: lower the "
            "learning rate.",
            culprit=tensor.id,
        )
    site, code = context.index.culprit(record), context.index.code(record)
    operands = _at_first_bad(record, tensor.array)
    result = number(float(np.ravel(tensor.array)[np.argmin(np.isfinite(tensor.array))]))
    gives = f"{code} on {at(site)} gives {result}{_where(context, record.inputs, operands)}"
    if Trait.GROWS in record.op or (result != "NaN" and _is_large(record.inputs, operands)):
        return _overflow(record, site, f"{gives}: the result is too large for {tensor.dtype.name}.")
    return _singular(context, record, site, f"{gives}, and that spreads to the gradient.")


def _born_backwards(context: CallContext, record: OpRecord, index: int, gradient: Array) -> Cause:
    site, code = context.index.culprit(record), context.index.code(record)
    if record.op.carried:
        site = rule_site(context, record.op) or site
        because = f"the gradient function of `{record.op.name}` on {at(site)} returns NaN or inf."
        fix = "Rewrite its formula so that it stays finite for these inputs."
        return Cause("custom-gradient-wrong", site, because, fix, culprit=record.outputs[0].id)
    operands = _at_first_bad(record, gradient)
    has_a_pole = Trait.NO_POLE not in record.op
    if has_a_pole and not _is_large(record.inputs, operands):
        there = _where(context, record.inputs, operands)
        return _singular(context, record, site, f"{code} on {at(site)} has no finite slope{there}.")
    dtype = record.inputs[index].dtype.name
    return _overflow(
        record, site, f"the gradient grows too large for {dtype} at {code} on {at(site)}."
    )


def _infinite_slope_somewhere(context: CallContext, source: Value) -> Cause | None:
    for record in context.history.records:
        if record.op.elementwise:
            # Ids of their own, so that a tensor that is both inputs gets each slope apart.
            inputs = [Value(NEW - i, x.numbers) for i, x in enumerate(record.inputs)]
            pairs = zip(inputs, record.inputs, strict=True)
            followed = {new.id for new, x in pairs if x.id in context.history.followed}
            alone = [replace(record, inputs=inputs)]
            slopes = context.replayer.backward(alone, followed, record.outputs, [None], inputs)
            for i, slope in enumerate(slopes):
                if slope is not None and not _is_finite(slope):
                    return _born_backwards(context, record, i, slope.array)
    return None


def _at_first_bad(record: OpRecord, bad: Array) -> list[float]:
    """An elementwise op's operands at the first element that went bad."""
    if not record.op.elementwise or bad.shape != record.outputs[0].shape:
        return []
    first = np.argmin(np.isfinite(bad))
    return [_real(np.broadcast_to(x.array, bad.shape).flat[first]) for x in record.inputs]


def _real(element: Array) -> float:
    """A complex number counts by its size."""
    return float(abs(element) if np.iscomplexobj(element) else element)


def _where(context: CallContext, inputs: Values, operands: list[float]) -> str:
    pairs = [
        (x, v) for x, v in zip(inputs, operands, strict=False) if not context.trace.is_literal(x)
    ]
    facts = dict.fromkeys(f"{context.index.called(x.id)} is {number(v)}" for x, v in pairs)
    return f" where {' and '.join(facts)}" if facts else ""


def _is_large(inputs: Values, operands: list[float]) -> bool:
    """Whether size, rather than a zero or the edge of a domain, is what went wrong."""
    sizes = (
        np.abs(operands) if operands else np.concatenate([np.ravel(abs(x.array)) for x in inputs])
    )
    return bool(sizes.max(initial=0) > 10 and (not operands or sizes.min() > 0))


def _overflow(record: OpRecord, site: Site | None, because: str) -> Cause:
    fix = (
        "Keep the numbers smaller: scale the inputs, lower the learning rate, or clip the gradient."
    )
    if Trait.GROWS in record.op:
        fix = (
            "Use the stable form of what you compute (`tf.sigmoid`, `tf.nn.softplus`, "
            "`tf.nn.softmax`, `tf.reduce_logsumexp`), or subtract the largest value first."
        )
    return Cause("overflow", site, because, fix, culprit=record.outputs[0].id)


def _singular(context: CallContext, record: OpRecord, site: Site | None, because: str) -> Cause:
    fix = away_from_the_point(context, record)
    return Cause("singular-point", site, because, fix, culprit=record.outputs[0].id)
