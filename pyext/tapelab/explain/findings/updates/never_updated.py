"""A trainable variable that has a gradient, and that training leaves as it is."""

import ast
from collections.abc import Iterator

from tapelab.explain.dataflow.flow import is_op
from tapelab.explain.findings.cause import Cause, at, likewise
from tapelab.explain.training.error_terms import error_terms
from tapelab.explain.training.moves import Answer
from tapelab.explain.training.network import Network
from tapelab.explain.training.series import Series
from tapelab.source import syntax
from tapelab.source.program import Site
from tapelab.trace.facts import Escape, Step
from tapelab.trace.numbers import is_zero, number
from tapelab.trace.values import Value, norm
from tapelab.vocabulary import Trait

_KIND = "never-updated"


def never_updated(series: Series) -> Iterator[Cause]:
    query = series.first.case.query
    answers = [a for x in query.sources for a in series.moves.answers[x.id] if a.query is query]
    idle = [a for a in answers if series.leaves_alone(a.source) and not is_zero(a.gradient.numbers)]
    if not idle:
        cause = _no_rate(series)
    elif series.own_moves:
        cause = _not_stored(series, idle) or _left_behind(series, idle)
    else:
        cause = _not_stored(series, idle) or _no_update(series, idle)
    yield from filter(None, [cause])


def _not_stored(series: Series, idle: list[Answer]) -> Cause | None:
    """`w - rate * g` is a new tensor. If a loop never uses it, it was meant to be assigned."""
    network = series.first
    for answer in idle if len(series.networks) > 1 else ():
        for step in network.steps_after(answer.gradient):
            if _is_a_step_from(network, step, answer.source) and not _is_used(
                network, step.outputs[0]
            ):
                site, name = network.site(step), network.study.called(answer.source.id)
                because = (
                    f"{at(site)} computes a new value for {name}, but only as a tensor. The "
                    f"variable is never assigned.{_others(network, idle, answer)}"
                )
                fix = "Change the variable in place, with its `assign` or `assign_sub`."
                return Cause(_KIND, site, because, fix, culprit=answer.source.id)
    return None


def _is_a_step_from(network: Network, step: Step, variable: Value) -> bool:
    is_a_sum = not step.op.traits.isdisjoint({Trait.SUBTRACTS, Trait.ADDS})
    return is_a_sum and any(network.behind(x).id == variable.id for x in step.inputs)


def _is_used(network: Network, value: Value) -> bool:
    stored = (a.value.id for some in network.trace.assignments.values() for a in some)
    return bool(network.flow.out_of[value.id]) or value.id in stored


def _is_looked_at(network: Network, value: Value) -> bool:
    made = network.flow.descendants([value.id], is_op)
    return any(escape.tensor.id in made for escape in network.trace.all(Escape))


def _left_behind(series: Series, idle: list[Answer]) -> Cause | None:
    """Other gradients of the same call are applied."""
    network, move = series.first, series.own_moves[-1]
    elsewhere = {a.source.id for other in series.moves.all if not other.own for a in other.answers}
    idle = [answer for answer in idle if answer.source.id not in elsewhere]
    if not idle or move.own is None:
        return None
    site, first = network.study.site(move.assignment.place), idle[0]
    # A gradient that is looked at, when the applied ones are not, was asked for to be looked at.
    is_meant = _is_looked_at(network, first.gradient) and not _is_looked_at(
        network, move.own.gradient
    )
    return Cause(
        _KIND,
        site,
        f"{network.study.called(first.source.id)} has a gradient (of norm "
        f"{number(norm(first.gradient.numbers), 3)}), but is never updated: {at(site)} updates "
        f"only other variables.{_others(network, idle, first)}",
        "Apply every gradient to its variable. (`zip` stops at the shorter of its lists.) If it is "
        "meant to stay as it is, do not ask for its gradient.",
        "note" if is_meant else "problem",
        culprit=first.source.id,
    )


def _no_update(series: Series, idle: list[Answer]) -> Cause | None:
    """Round after round, the gradients of a model's loss are computed and dropped."""
    network, case = series.first, series.first.case
    if (
        len(series.networks) < 3
        or not network.before_a_layer
        or any(m.answers for m in series.moves.all)
    ):
        return None
    gradients = [g for n in series.networks for g in n.case.query.results if g is not None]
    escaped = {escape.tensor.id for escape in network.trace.all(Escape)}
    is_taken = any(g.id in escaped or _is_used(network, g) for g in gradients)
    if is_taken or not error_terms(network, series.entropies):
        return None
    return Cause(
        _KIND,
        case.site,
        f"the gradients from {at(case.site)} are never applied: after "
        f"{series.networks[-1].case.query.round + 1:,} rounds, "
        f"{network.study.called(idle[0].source.id)} is as it was.{_others(network, idle, idle[0])}",
        "To train, hand them to an optimizer's `apply_gradients`, or use `assign_sub`.",
        "note" if _may_be_kept(case.site) else "problem",
        culprit=idle[0].source.id,
    )


def _may_be_kept(call: Site | None) -> bool:
    """As in a list, which no op would show. Not if its name is never mentioned again."""
    match call and syntax.statement_of(call):
        case ast.Assign([ast.Name() | ast.Tuple() as target], value) if call and value is call.node:
            loads = [n for n in call.file.parents if isinstance(getattr(n, "ctx", None), ast.Load)]
            return any(syntax.last_word(node) in syntax.words(target) for node in loads)
    return True


def _no_rate(series: Series) -> Cause | None:
    moves = series.own_moves
    update = moves[0].update if moves else None
    if update is None or update.optimizer.rate != 0:
        return None
    if any(move.step is None or move.step.any() for move in moves):  # it has been raised since
        return None
    site = series.first.study.site(update.optimizer.made_at)
    because = f"the optimizer from {at(site)} has a learning rate of 0, so no weight ever changes."
    return Cause(_KIND, site, because, "Give it a learning rate above 0.")


def _others(network: Network, idle: list[Answer], named: Answer) -> str:
    return likewise([network.study.called(a.source.id) for a in idle if a is not named])
