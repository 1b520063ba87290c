"""Penalties that are not in the target."""

import ast
from collections.abc import Iterator
from dataclasses import replace

from tapelab.explain.dataflow.flow import is_op
from tapelab.explain.findings.cause import Cause, at
from tapelab.explain.findings.loss import layer_losses
from tapelab.explain.findings.rewrites import rewritten, write_or
from tapelab.explain.training.network import Network, is_a_size
from tapelab.explain.training.series import Series
from tapelab.source import syntax
from tapelab.trace.facts import Step, TapeEvent
from tapelab.trace.numbers import number
from tapelab.trace.values import Value
from tapelab.vocabulary import Trait

_KIND = "regularisation-left-out"
_SUMMING_UP = {Trait.LINEAR, Trait.REARRANGES, Trait.CASTS}


def regularisation_left_out(series: Series) -> Iterator[Cause]:
    if not series.first.case.query.by_code or series.first.target.size != 1:
        return
    cause = (
        _total_not_asked(series)
        or layer_losses.regulariser_of_a_weight(series)
        or layer_losses.loss_added_by_a_layer(series)
        or _penalty_not_added(series)
    )
    if cause is not None:  # gradients that are only looked at may well be those of one term
        yield cause if series.own_moves else replace(cause, severity="note")


def _total_not_asked(series: Series) -> Cause | None:
    """The code adds a term to the target, and then asks for the target without it."""
    network, case = series.first, series.first.case
    for step in network.users(network.target):
        if Trait.ADDS not in step.op or step.outputs[0].id in series.asked:
            continue
        terms = [x for x in step.inputs if x.size == 1 and network.learns(x)]
        term = next((x for x in terms if not _is_asked(series, x)), None)
        if term is not None and not _decays(series):
            return Cause(
                _KIND,
                case.site,
                f"{at(network.site(step))} adds {_described(network, term)} to {case.target}, but "
                f"{at(case.site)} asks for the gradient of {case.target} alone. So that term "
                "changes no weight.",
                write_or(_asking_for(network, step), "Ask for the gradient of the total"),
                culprit=term.id,
            )
    return None


def _is_asked(series: Series, term: Value) -> bool:
    """Itself, or its parts before they were weighted."""
    step = series.first.maker(term, Trait.LINEAR)
    if term.id in series.asked or step is None:
        return term.id in series.asked
    parts = filter(series.first.learns, step.inputs)
    return all(x.size == 1 and _is_asked(series, x) for x in parts)


def _asking_for(network: Network, step: Step) -> str | None:
    """The call, with the last sum that the target goes into."""
    case = network.case
    sums = [step, *(s for s in network.steps_after(step.outputs[0]) if case.history.holds(s))]
    name = case.names.name(sums[-1].outputs[0])
    given = syntax.argument(case.site.node if case.site else None, 0, "target")
    is_in_reach = syntax.share_a_scope(network.site(sums[-1]), case.site)
    if not (given and name and is_in_reach and all(Trait.ADDS in s.op for s in sums)):
        return None
    return rewritten(case.site, {given: ast.Name(name)})


def _penalty_not_added(series: Series) -> Cause | None:
    """A sum of squares of the weights, which is scaled as a penalty is, and goes nowhere."""
    network, case = series.first, series.first.case
    sizes = [step for step in _in_this_round(network) if _measures_a_weight(series, step)]
    if not sizes or any(step.outputs[0].id in series.asked for step in sizes) or _decays(series):
        return None
    afters = (network.steps_after(step.outputs[0]) for step in network.once_each(sizes))
    penalty = next((after[-1] for after in afters if _makes_a_penalty(after)), None)
    if penalty is None:
        return None
    site = network.line_of_the_target() if penalty.time < network.target.id else case.site
    return Cause(
        _KIND,
        site,
        f"{at(network.site(penalty))} computes {_described(network, penalty.outputs[0])} from the "
        f"size of the weights, but that is not in {case.target} on {at(site)}. So it changes no "
        "weight.",
        "If it is meant to regularise, add it to the loss inside the tape.",
        "problem" if case.history.holds(penalty) else "note",
        culprit=penalty.outputs[0].id,
    )


def _in_this_round(network: Network) -> list[Step]:
    trace, query, opened = network.trace, network.case.query, network.case.history.opened
    later = [e.time for e in trace.all(TapeEvent) if e.change == "enter" and e.time > query.time]
    end = min(later, default=query.time)
    return [step for step in trace.all(Step) if opened < step.time < end and not step.during]


def _measures_a_weight(series: Series, step: Step) -> bool:
    variable = series.first.variable_in(step.inputs[0]) if is_a_size(step) else None
    return variable is not None and variable.id in series.moves.sources


def _makes_a_penalty(after: list[Step]) -> bool:
    """It has a small coefficient. A norm for the log has a root, and none."""
    if not after or after[-1].outputs[0].size != 1:
        return False
    products = [s for s in after if Trait.MULTIPLIES in s.op and s.outputs[0].size == 1]
    has_a_coefficient = any(0 < x.array.item() < 0.5 for s in products for x in s.inputs)
    return has_a_coefficient and all(step.op.traits & _SUMMING_UP for step in after)


def _decays(series: Series) -> bool:
    """Whether the update shrinks the weights itself. Then a penalty is only for the log."""
    if not series.own_moves:
        return False
    network, move = series.first, series.own_moves[0]
    if move.update is not None:
        return move.update.optimizer.decays
    asked_at, start = network.case.query.time, move.assignment.value.id
    made = network.flow.ancestors([start], lambda e: is_op(e) and e.fact.time > asked_at)
    steps = filter(None, map(network.trace.made_by.get, made))
    return any((w := network.weights_of(step)) and w.id == move.variable for step in steps)


def _described(network: Network, term: Value) -> str:
    return f"{network.called(term, 'a term')} ({number(term.array.item(), 3)})"
