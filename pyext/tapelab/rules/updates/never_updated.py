"""A trainable variable that has a gradient, and that training leaves as it is."""

import ast
from collections.abc import Iterator

from tapelab.analysis.dataflow.flow import is_op
from tapelab.analysis.training.error_terms import error_terms
from tapelab.analysis.training.network import Network
from tapelab.analysis.training.training_loop import TrainingLoop
from tapelab.analysis.training.weight_updates import Answer
from tapelab.common.traits import Trait
from tapelab.rules.cause import Cause, at, likewise
from tapelab.source import syntax
from tapelab.source.program import Site
from tapelab.trace.facts import Escape, OpRecord
from tapelab.trace.numbers import is_zero, number
from tapelab.trace.values import Value, norm

_KIND = "never-updated"


def never_updated(loop: TrainingLoop) -> Iterator[Cause]:
    call = loop.first.context.call
    answers = [a for x in call.sources for a in loop.updates.answers[x.id] if a.call is call]
    idle = [a for a in answers if loop.leaves_alone(a.source) and not is_zero(a.gradient.numbers)]
    if not idle:
        cause = _no_rate(loop)
    elif loop.own_updates:
        cause = _not_stored(loop, idle) or _left_behind(loop, idle)
    else:
        cause = _not_stored(loop, idle) or _no_update(loop, idle)
    yield from filter(None, [cause])


def _not_stored(loop: TrainingLoop, idle: list[Answer]) -> Cause | None:
    """`w - rate * g` is a new tensor. If a loop never uses it, it was meant to be assigned."""
    network = loop.first
    for answer in idle if len(loop.networks) > 1 else ():
        for record in network.records_after(answer.gradient):
            if _is_a_step_from(network, record, answer.source) and not _is_used(
                network, record.outputs[0]
            ):
                site, name = network.site(record), network.index.called(answer.source.id)
                because = (
                    f"{at(site)} computes a new value for {name}, but only as a tensor. The "
                    f"variable is never assigned.{_others(network, idle, answer)}"
                )
                fix = "Change the variable in place, with its `assign` or `assign_sub`."
                return Cause(_KIND, site, because, fix, culprit=answer.source.id)
    return None


def _is_a_step_from(network: Network, record: OpRecord, variable: Value) -> bool:
    is_a_sum = not record.op.traits.isdisjoint({Trait.SUBTRACTS, Trait.ADDS})
    return is_a_sum and any(network.behind(x).id == variable.id for x in record.inputs)


def _is_used(network: Network, value: Value) -> bool:
    stored = (a.value.id for some in network.trace.assignments.values() for a in some)
    return bool(network.flow.out_of[value.id]) or value.id in stored


def _is_looked_at(network: Network, value: Value) -> bool:
    made = network.flow.descendants([value.id], is_op)
    return any(escape.tensor.id in made for escape in network.trace.all(Escape))


def _left_behind(loop: TrainingLoop, idle: list[Answer]) -> Cause | None:
    """Other gradients of the same call are applied."""
    network, update = loop.first, loop.own_updates[-1]
    elsewhere = {a.source.id for other in loop.updates.all if not other.own for a in other.answers}
    idle = [answer for answer in idle if answer.source.id not in elsewhere]
    if not idle or update.own is None:
        return None
    site, first = network.index.site(update.assignment.call_stack), idle[0]
    # A gradient that is looked at, when the applied ones are not, was asked for to be looked at.
    is_meant = _is_looked_at(network, first.gradient) and not _is_looked_at(
        network, update.own.gradient
    )
    return Cause(
        _KIND,
        site,
        f"{network.index.called(first.source.id)} has a gradient (of norm "
        f"{number(norm(first.gradient.numbers), 3)}), but is never updated: {at(site)} updates "
        f"only other variables.{_others(network, idle, first)}",
        "Apply every gradient to its variable. (`zip` stops at the shorter of its lists.) If it is "
        "meant to stay as it is, do not ask for its gradient.",
        "note" if is_meant else "problem",
        culprit=first.source.id,
    )


def _no_update(loop: TrainingLoop, idle: list[Answer]) -> Cause | None:
    """Round after round, the gradients of a model's loss are computed and dropped."""
    network, context = loop.first, loop.first.context
    if (
        len(loop.networks) < 3
        or not network.before_a_layer
        or any(m.answers for m in loop.updates.all)
    ):
        return None
    gradients = [g for n in loop.networks for g in n.context.call.results if g is not None]
    escaped = {escape.tensor.id for escape in network.trace.all(Escape)}
    is_taken = any(g.id in escaped or _is_used(network, g) for g in gradients)
    if is_taken or not error_terms(network, loop.entropies):
        return None
    return Cause(
        _KIND,
        context.site,
        f"the gradients from {at(context.site)} are never applied: after "
        f"{loop.networks[-1].context.call.round + 1:,} rounds, "
        f"{network.index.called(idle[0].source.id)} is as it was.{_others(network, idle, idle[0])}",
        "To train, hand them to an optimizer's `apply_gradients`, or use `assign_sub`.",
        "note" if _may_be_kept(context.site) else "problem",
        culprit=idle[0].source.id,
    )


def _may_be_kept(call: Site | None) -> bool:
    """As in a list, which no op would show. Not if its name is never mentioned again."""
    match call and syntax.statement_of(call):
        case ast.Assign([ast.Name() | ast.Tuple() as target], value) if call and value is call.node:
            loads = [n for n in call.file.parents if isinstance(getattr(n, "ctx", None), ast.Load)]
            return any(syntax.last_word(node) in syntax.words(target) for node in loads)
    return True


def _no_rate(loop: TrainingLoop) -> Cause | None:
    updates = loop.own_updates
    optimizer_call = updates[0].optimizer_call if updates else None
    if optimizer_call is None or optimizer_call.optimizer.rate != 0:
        return None
    if any(
        update.step is None or update.step.any() for update in updates
    ):  # it has been raised since
        return None
    site = loop.first.index.site(optimizer_call.optimizer.made_at)
    because = f"the optimizer from {at(site)} has a learning rate of 0, so no weight ever changes."
    return Cause(_KIND, site, because, "Give it a learning rate above 0.")


def _others(network: Network, idle: list[Answer], named: Answer) -> str:
    return likewise([network.index.called(a.source.id) for a in idle if a is not named])
