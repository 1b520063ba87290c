"""An operation on the path is flat where its input lies, so nothing gets through.

Such are a ReLU below 0, a saturated `tanh`, sigmoid or softmax, a clip and `sign`. Rescale the
input, or use a leaky or smooth function. A true zero is a note: a zero factor, a minimum, or a zero
that training reached. That note is left out if the source gets a gradient at a later step.

Faulty:
    w = tf.Variable(-1.0)
    y = tf.nn.relu(w)  # <-

Sound:
    w = tf.Variable(-1.0)
    y = tf.nn.leaky_relu(w)
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tapelab.analysis.call_context import Contribution
from tapelab.analysis.training.network import Network, is_a_size
from tapelab.rules import CallContext, Finding, OpRecord, Trait, Value, ZeroGradient, at, rule
from tapelab.rules.advice.last_layer import instead_of_one_softmax
from tapelab.trace.numbers import TINY, between, is_zero, largest
from tapelab.trace.values import NEW


@rule("flat-region")
def check(zero: ZeroGradient) -> Iterator[Finding]:
    finding = _why_zero(zero.context, zero.source, zero.is_exact)
    if finding and not ((zero.may_be_meant or finding.severity == "note") and _learns_later(zero)):
        yield finding


def _learns_later(zero: ZeroGradient) -> bool:
    """As a layer does behind one that starts at zero."""
    later = [call for call in zero.context.same_line if call.time > zero.context.call.time]
    answers = (pair for call in later for pair in zip(call.sources, call.results, strict=False))
    return any(x.id == zero.source.id and g and not is_zero(g.numbers) for x, g in answers)


def _why_zero(context: CallContext, source: Value, is_exact: bool) -> Finding | None:
    """A gradient that is only tiny is explained only if something is flat."""
    stops = _where_it_vanished(context, source.id)
    for sent in stops:
        upstream = sent.backward.upstream[0]
        if Trait.NORMALISES in sent.record.op and not np.ptp(upstream.array, axis=-1).any():
            return _summed_softmax(context, sent.record)
        if Trait.NORMALISES in sent.record.op and _is_one_hot(sent.record.outputs[0]):
            return _saturated_softmax(context, sent.record)
        if _is_flat(context, sent.record, sent.index, upstream):
            return _flat(context, sent.record, sent.index)
    if not is_exact:
        return None
    for sent in stops:
        if (dead := _dead_factor(context, sent)) is not None:
            return _flat(context, dead, 0)
    reads = [
        sent.record.outputs[0].id
        for sent in context.contributions[source.id]
        if sent.record.is_read
    ]
    uses = stops or [sent for key in reads for sent in context.contributions[key]]
    if uses and all(map(_cancels_by_rounding, uses)):
        return None
    return _plain_zero(context, source, stops[0]) if stops else _cancelled(context, source)


def _where_it_vanished(context: CallContext, key: int) -> list[Contribution]:
    """The steps, on the way to a value, that were handed a gradient and passed none on."""
    stops, todo, seen = [], [key], {key}
    while todo:
        for sent in context.contributions[todo.pop()]:
            arriving = max(largest(upstream.numbers) for upstream in sent.backward.upstream)
            if arriving > 0 and largest(sent.gradient.numbers) <= TINY * arriving:
                stops.append(sent)
            else:
                above = {y.id for y in sent.record.outputs} - seen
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


def _cancels_by_rounding(sent: Contribution) -> bool:
    """A bias sums its gradient over the batch. Rounding decides whether that is exactly 0."""
    record = sent.record
    is_added = Trait.ADDS in record.op or Trait.SUBTRACTS in record.op or "bias" in record.op.inputs
    return is_added and record.inputs[sent.index].size < record.outputs[0].size


def _dead_factor(context: CallContext, sent: Contribution) -> OpRecord | None:
    """A flat op whose all-zero output multiplies the gradient, as a dead layer's does."""
    for i, x in enumerate(sent.record.inputs):
        record = context.trace.made_by.get(Network(context).behind(x).id)
        if i != sent.index and record and record.inputs and is_zero(x.numbers):
            return record if record.op.has_rule(0) and _is_flat(context, record, 0) else None
    return None


def _flat(context: CallContext, record: OpRecord, index: int) -> Finding:
    site, x = context.index.culprit(record), record.inputs[index]
    values = between(x.numbers).removeprefix("all ")
    return Finding.at(
        site,
        f"{context.index.code(record)} on {at(site)} is flat where its input lies ({values}), "
        "so its slope is 0 and nothing gets through.",
        record.op.if_flat or "Scale or shift its input into the range where it has a slope.",
        culprit=record.outputs[0].id,
    )


def _summed_softmax(context: CallContext, record: OpRecord) -> Finding:
    site, output = context.index.culprit(record), record.outputs[0]
    softmax = f"the softmax on {at(site)}"
    if output.shape[-1] == 1:
        because = f"{softmax} has one output, which is therefore always 1."
        fix = instead_of_one_softmax(Network(context), record)
        return Finding.at(site, because, fix, culprit=output.id)
    because = f"the outputs of {softmax} are added up here, and their sum is always 1."
    fix = f"Pick one of them inside the tape, or use `{context.tape}.jacobian`."
    return Finding.at(site, because, fix, is_note=True, culprit=output.id)


def _is_one_hot(probabilities: Value) -> bool:
    return bool(np.all(probabilities.array.max(axis=-1) >= 1 - TINY))


def _saturated_softmax(context: CallContext, record: OpRecord) -> Finding:
    site, logits = context.index.culprit(record), between(record.inputs[0].numbers)
    return Finding.at(
        site,
        f"{context.index.code(record)} on {at(site)} has saturated: its inputs ({logits}) "
        "lie so far apart that its outputs are 0 and 1, where its slope is 0.",
        "Take the score from the logits, before the softmax, or scale the inputs down.",
        culprit=record.outputs[0].id,
    )


def _plain_zero(context: CallContext, source: Value, sent: Contribution) -> Finding | None:
    record = sent.record
    if record.during and Network(context).before_a_layer:
        return None  # a ReLU network's slope does not change with its biases
    site, code = context.index.culprit(record), context.index.code(record)
    because, fix = _what_makes_it_zero(Network(context), source, sent)
    if largest(sent.backward.upstream[0].numbers) < np.finfo(sent.gradient.dtype).tiny:
        because = (
            f"the gradient shrinks at each step back, until at {code} on {at(site)} it is too "
            f"small for {sent.gradient.dtype.name}. It has vanished."
        )
        fix = "Shorten the chain, or use steps whose slopes are nearer 1."
    return Finding.at(site, because, fix, is_note=True, culprit=record.outputs[0].id)


def _what_makes_it_zero(network: Network, source: Value, sent: Contribution) -> tuple[str, str]:
    index, record, true_zero = network.index, sent.record, "This is a true zero, not a broken path."
    name, place = index.called(source.id), at(index.culprit(record))
    if Trait.SELECTS in record.op:
        because = f"`tf.where` on {place} selects no element from the side that uses {name}."
        return because, f"{true_zero} If {name} should count here, check the condition."
    op, others = f"{index.code(record)} on {place}", [*record.inputs]
    if not others.pop(sent.index).size or not record.outputs[0].size:
        return f"{op} has no elements to work on.", "Check why nothing was selected."
    is_a_product = record.op.traits & {Trait.MULTIPLIES, Trait.CONTRACTS} and not is_a_size(record)
    if not is_a_product:
        advice = f" If {name} should learn, start from other values."
        because = f"the slope of {op} is 0 at these values."
        return because, true_zero + advice * (Trait.LINEAR not in record.op or is_a_size(record))
    factor = others[0]
    if not is_zero(factor.numbers):
        return f"the terms that {op} sends back add up to 0.", true_zero
    if network.learns(factor) or network.variable_in(factor):
        zeros = network.called(factor, "the other factor")
        because = f"{op} multiplies by {zeros}, which is 0."
        return because, f"{true_zero} If {name} should learn, start from values that change that."
    layer = next((one for one in network.layers_of(record) if one.loops), None)
    if layer is not None and _is_the_only_step(network, record):
        return (
            f"`{layer}` on {place} runs for one step, so {name} meets only the first state, "
            "which is 0. The layer remembers nothing.",
            "That does no harm. For it to use a history, give it inputs of the shape "
            "(batch, steps, features) with several steps.",
        )
    because = f"{op} multiplies by {network.called(factor, 'an input')}, which is all zeros."
    return because, f"{true_zero} If {name} should learn, check where those zeros come from."


def _is_the_only_step(network: Network, product: OpRecord) -> bool:
    """Whether a recurrent layer multiplies by these weights once, after it has taken its input."""
    layers = network.layers_of(product)
    products = [s for s in network.having(Trait.CONTRACTS) if network.layers_of(s) == layers]
    weights = [w.id if (w := network.weights_of(record)) else None for record in products]
    if product not in products[1:]:
        return False
    return weights.count(weights[products.index(product)]) == 1


def _cancelled(context: CallContext, source: Value) -> Finding | None:
    if not context.contributions[source.id]:
        return None
    name = context.index.called(source.id)
    because = f"{context.target} does not change with {name} here: what its paths add comes to 0."
    fix = "This is a true zero, not a broken path. Step through the backward pass to see the terms."
    return Finding.at(context.site, because, fix, is_note=True, culprit=source.id)
