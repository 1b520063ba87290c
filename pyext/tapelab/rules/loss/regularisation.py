"""Penalties that are not in the target."""

import ast
from collections.abc import Iterator
from dataclasses import replace

from tapelab.analysis.dataflow.flow import is_op
from tapelab.analysis.training.network import Network, is_a_size
from tapelab.analysis.training.training_loop import TrainingLoop
from tapelab.common.traits import Trait
from tapelab.rules.cause import Cause, at
from tapelab.rules.loss import layer_losses
from tapelab.rules.rewrites import rewritten, write_or
from tapelab.source import syntax
from tapelab.trace.facts import OpRecord, TapeEvent
from tapelab.trace.numbers import number
from tapelab.trace.values import Value

_KIND = "regularisation-left-out"
_SUMMING_UP = {Trait.LINEAR, Trait.REARRANGES, Trait.CASTS}


def regularisation_left_out(loop: TrainingLoop) -> Iterator[Cause]:
    if not loop.first.context.call.by_code or loop.first.target.size != 1:
        return
    cause = (
        _total_not_asked(loop)
        or layer_losses.regulariser_of_a_weight(loop)
        or layer_losses.loss_added_by_a_layer(loop)
        or _penalty_not_added(loop)
    )
    if cause is not None:  # gradients that are only looked at may well be those of one term
        yield cause if loop.own_updates else replace(cause, severity="note")


def _total_not_asked(loop: TrainingLoop) -> Cause | None:
    """The code adds a term to the target, and then asks for the target without it."""
    network, context = loop.first, loop.first.context
    for record in network.users(network.target):
        if Trait.ADDS not in record.op or record.outputs[0].id in loop.asked:
            continue
        terms = [x for x in record.inputs if x.size == 1 and network.learns(x)]
        term = next((x for x in terms if not _is_asked(loop, x)), None)
        if term is not None and not _decays(loop):
            return Cause(
                _KIND,
                context.site,
                f"{at(network.site(record))} adds {_described(network, term)} to {context.target}, but "
                f"{at(context.site)} asks for the gradient of {context.target} alone. So that term "
                "changes no weight.",
                write_or(_asking_for(network, record), "Ask for the gradient of the total"),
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


def _asking_for(network: Network, record: OpRecord) -> str | None:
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
    return rewritten(context.site, {given: ast.Name(name)})


def _penalty_not_added(loop: TrainingLoop) -> Cause | None:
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
    return Cause(
        _KIND,
        site,
        f"{at(network.site(penalty))} computes {_described(network, penalty.outputs[0])} from the "
        f"size of the weights, but that is not in {context.target} on {at(site)}. So it changes no "
        "weight.",
        "If it is meant to regularise, add it to the loss inside the tape.",
        "problem" if context.history.holds(penalty) else "note",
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
    return variable is not None and variable.id in loop.updates.sources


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
