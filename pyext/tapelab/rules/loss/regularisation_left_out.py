"""A penalty is computed, but is not a part of the target.

It may be a model's `losses`, which only `fit` adds by itself, or a term of your own total. Add it
to the loss inside the tape. If no weight is updated, this is a note. A norm that is only printed,
and an optimizer with weight decay, are not reported.

Faulty:
    w = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        error = tf.reduce_sum(tf.square(w - 3))
        total = error + 0.01 * tf.nn.l2_loss(w)
    w.assign_sub(0.1 * tape.gradient(error, w))  # <-

Sound:
    w = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        error = tf.reduce_sum(tf.square(w - 3))
        total = error + 0.01 * tf.nn.l2_loss(w)
    w.assign_sub(0.1 * tape.gradient(total, w))
"""

import ast
from collections.abc import Iterator
from dataclasses import replace

from tapelab.analysis.training.network import is_a_size
from tapelab.rules import (
    Finding,
    Network,
    OpRecord,
    TrainingLoop,
    Trait,
    Value,
    at,
    is_op,
    likewise,
    rule,
)
from tapelab.source import syntax
from tapelab.source.edits import Rewrite, rewrite
from tapelab.trace.facts import TapeEvent
from tapelab.trace.numbers import number

_SUMMING_UP = {Trait.LINEAR, Trait.REARRANGES, Trait.CASTS}


@rule("regularisation-left-out")
def check(loop: TrainingLoop) -> Iterator[Finding]:
    if not loop.first.context.call.by_code or loop.first.target.size != 1:
        return
    finding = (
        _total_not_asked(loop)
        or _regulariser_of_a_weight(loop)
        or _loss_added_by_a_layer(loop)
        or _penalty_not_added(loop)
    )
    if finding is not None:  # gradients that are only looked at may well be those of one term
        yield finding if loop.own_updates else replace(finding, severity="note")


def _total_not_asked(loop: TrainingLoop) -> Finding | None:
    """The code adds a term to the target, and then asks for the target without it."""
    network, context = loop.first, loop.first.context
    for record in network.users(network.target):
        if Trait.ADDS not in record.op or record.outputs[0].id in loop.asked:
            continue
        terms = [x for x in record.inputs if x.size == 1 and network.learns(x)]
        term = next((x for x in terms if not _is_asked(loop, x)), None)
        if term is not None and not _decays(loop):
            return Finding.at(
                context.site,
                f"{at(network.site(record))} adds {_described(network, term)} to {context.target}, "
                f"but {at(context.site)} asks for the gradient of {context.target} alone. "
                "So that term changes no weight.",
                "Ask for the gradient of the total.",
                _asking_for(network, record),
                culprit=term.id,
            )
    return None


def _is_asked(loop: TrainingLoop, term: Value) -> bool:
    """Itself, or its parts before they were weighted."""
    record = loop.first.maker(term, Trait.LINEAR)
    if term.id in loop.asked or record is None:
        return term.id in loop.asked
    parts = filter(loop.first.learns, record.inputs)
    return all(x.size == 1 and _is_asked(loop, x) for x in parts)


def _asking_for(network: Network, record: OpRecord) -> Rewrite | None:
    """The call, with the last sum that the target goes into."""
    context = network.context
    sums = [
        record,
        *(s for s in network.records_after(record.outputs[0]) if context.history.holds(s)),
    ]
    name = context.names.name(sums[-1].outputs[0])
    given = syntax.argument(context.site.node if context.site else None, 0, "target")
    is_in_reach = syntax.share_a_scope(network.site(sums[-1]), context.site)
    if not (given and name and is_in_reach and all(Trait.ADDS in s.op for s in sums)):
        return None
    return rewrite(context.site, {given: ast.Name(name)})


def _penalty_not_added(loop: TrainingLoop) -> Finding | None:
    """A sum of squares of the weights, which is scaled as a penalty is, and goes nowhere."""
    network, context = loop.first, loop.first.context
    sizes = [record for record in _in_this_round(network) if _measures_a_weight(loop, record)]
    if not sizes or any(record.outputs[0].id in loop.asked for record in sizes) or _decays(loop):
        return None
    afters = (network.records_after(record.outputs[0]) for record in network.once_each(sizes))
    penalty = next((after[-1] for after in afters if _makes_a_penalty(after)), None)
    if penalty is None:
        return None
    site = network.line_of_the_target() if penalty.time < network.target.id else context.site
    return Finding.at(
        site,
        f"{at(network.site(penalty))} computes {_described(network, penalty.outputs[0])} from the "
        f"size of the weights, but that is not in {context.target} on {at(site)}. So it changes no "
        "weight.",
        "If it is meant to regularise, add it to the loss inside the tape.",
        is_note=not context.history.holds(penalty),
        culprit=penalty.outputs[0].id,
    )


def _in_this_round(network: Network) -> list[OpRecord]:
    trace, call, opened = network.trace, network.context.call, network.context.history.opened
    later = [e.time for e in trace.all(TapeEvent) if e.change == "enter" and e.time > call.time]
    end = min(later, default=call.time)
    return [
        record for record in trace.all(OpRecord) if opened < record.time < end and not record.during
    ]


def _measures_a_weight(loop: TrainingLoop, record: OpRecord) -> bool:
    variable = loop.first.variable_in(record.inputs[0]) if is_a_size(record) else None
    return variable is not None and variable.id in loop.first.index.sources


def _makes_a_penalty(after: list[OpRecord]) -> bool:
    """It has a small coefficient. A norm for the log has a root, and none."""
    if not after or after[-1].outputs[0].size != 1:
        return False
    products = [s for s in after if Trait.MULTIPLIES in s.op and s.outputs[0].size == 1]
    has_a_coefficient = any(0 < x.array.item() < 0.5 for s in products for x in s.inputs)
    return has_a_coefficient and all(record.op.traits & _SUMMING_UP for record in after)


def _decays(loop: TrainingLoop) -> bool:
    """Whether the update shrinks the weights itself. Then a penalty is only for the log."""
    if not loop.own_updates:
        return False
    network, update = loop.first, loop.own_updates[0]
    if update.optimizer_call is not None:
        return update.optimizer_call.optimizer.decays
    asked_at, start = network.context.call.time, update.assignment.value.id
    made = network.flow.ancestors([start], lambda e: is_op(e) and e.fact.time > asked_at)
    records = filter(None, map(network.trace.made_by.get, made))
    return any((w := network.weights_of(record)) and w.id == update.variable for record in records)


def _described(network: Network, term: Value) -> str:
    return f"{network.called(term, 'a term')} ({number(term.array.item(), 3)})"


def _regulariser_of_a_weight(loop: TrainingLoop) -> Finding | None:
    """Keras works such a penalty out only when `losses` is read, outside any layer's call."""
    network = loop.first
    reads = network.once_each([record for record in network.recorded if record.is_read])
    layers = {
        key: layer for s in reads for layer in network.layers_of(s) for key in layer.regularised
    }
    sources = [x.id for x in network.context.call.sources if x.id in layers]
    left_out = [key for key in sources if not _is_penalised(loop, key)]
    if not left_out:
        return None
    first, *others = map(network.index.called, left_out)
    made = network.index.site(layers[left_out[0]].made_at)
    return _not_added(
        network, f"{first} has a regulariser ({at(made)})", left_out[0], likewise(others)
    )


def _is_penalised(loop: TrainingLoop, variable: int) -> bool:
    network = loop.first
    return any(
        not network.layers_of(read) or any(map(is_a_size, network.users(read.outputs[0])))
        for read in network.users(network.trace.tensors[variable])
        if read.outputs[0].id in loop.asked
    )


def _loss_added_by_a_layer(loop: TrainingLoop) -> Finding | None:
    """By an activity regulariser or `add_loss`."""
    network = loop.first
    losses = [record for record in network.recorded if _is_a_layers_loss(network, record)]
    # A second call of a model forgets the first one's losses, which is no slip of the user's.
    counted = {network.layers_of(s)[-1] for s in losses if s.outputs[0].id in loop.asked}
    for record in reversed(losses):
        penalty, layer = record.outputs[0], network.layers_of(record)[-1]
        if layer not in counted and _is_of_the_trained_model(network, record):
            amount, made = number(penalty.array.item(), 3), network.index.designed_at(record)
            what = f"the layer `{layer}` ({at(made)}) adds a loss of {amount}"
            return _not_added(network, what, penalty.id)
    return None


def _is_a_layers_loss(network: Network, record: OpRecord) -> bool:
    if record.outputs[0].size != 1 or record.is_read or not network.layers_of(record):
        return False
    stack = network.context.names.stack(record)
    if stack.labels:
        return stack.labels[-1].regularises_activity and not record.outputs[0].shape
    site, name = stack.site, network.context.names.name(record.outputs[0])
    if site is None or site.node is None:
        return False
    calls = [n for n in ast.walk(site.file.scope_of(site.node)) if syntax.called(n) == "add_loss"]
    return any(site.node in ast.walk(call) or name in syntax.words(call) for call in calls)


def _is_of_the_trained_model(network: Network, record: OpRecord) -> bool:
    """Another, such as a GAN's other half, has losses of its own."""
    behind = network.flow.ancestors([record.outputs[0].id], network.context.is_open)
    variables, sources = behind & network.trace.variables.keys(), network.context.call.sources
    return network.learns(record.outputs[0]) and variables <= {source.id for source in sources}


def _not_added(network: Network, what: str, culprit: int, more: str = "") -> Finding:
    site = network.line_of_the_target()
    return Finding.at(
        site,
        f"{what}, but that penalty is not in {network.context.target} on {at(site)}. "
        f"Only `fit` adds it by itself.{more}",
        "Inside the tape, after calling the model, add the sum of its `losses` to the loss.",
        culprit=culprit,
    )
