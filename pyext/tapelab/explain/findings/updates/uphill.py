"""Steps that make the error larger, because a sign is wrong."""

import ast
import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tapelab.explain.findings.cause import Cause, at
from tapelab.explain.findings.rewrites import operands_of, rewritten, write_or
from tapelab.explain.training.error_terms import ErrorTerm, error_terms
from tapelab.explain.training.moves import Move
from tapelab.explain.training.network import Network
from tapelab.explain.training.series import Series
from tapelab.source import syntax
from tapelab.source.program import Site
from tapelab.trace.facts import Step
from tapelab.trace.numbers import is_finite, number
from tapelab.trace.values import Value, norm
from tapelab.vocabulary import Array, Trait

_ALIGNED = 0.3  # the least cosine between a step and a gradient that counts as a direction
_LOSS = re.compile(r"loss|cost|err|mse|nll", re.IGNORECASE)


def uphill(series: Series) -> Iterator[Cause]:
    network, by_line = series.first, dict[Site | None, list[Move]]()
    for move in series.own_moves:
        by_line.setdefault(_site_of(network, move), []).append(move)
    terms = error_terms(network, series.entropies) if by_line else []
    terms = [term for term in terms if term.value.id in network.case.gradients]
    yield from filter(None, (_on_one_line(series, moves, terms) for moves in by_line.values()))


def _on_one_line(series: Series, moves: list[Move], every_term: list[ErrorTerm]) -> Cause | None:
    network, own = series.first, {move.variable for move in moves}
    onwards = network.flow.descendants(own, network.case.is_open)
    terms = [term for term in every_term if term.value.id in onwards]
    polarity, is_all = _polarity(network, terms), len(moves) == len(series.own_moves)
    if _direction(network, moves) * (polarity or is_all * _is_called_a_loss(network)) <= 0:
        return None
    after = [step for step in network.steps if step.outputs[0].id in onwards]
    # Of two parts of a model, or two that meet in only some terms, one may be an adversary.
    has_an_adversary = not is_all and (terms != every_term or any(map(network.layers_of, after)))
    if has_an_adversary or _is_meant(series, own, after):
        return None
    cause = _upside_down(series, terms[0]) if polarity < 0 else _climbs(series, moves[0])
    is_sure = polarity != 0 and not any(term.is_a_guess for term in terms)
    return cause if is_sure else replace(cause, severity="note")


def _site_of(network: Network, move: Move) -> Site | None:
    return network.study.site(move.assignment.place)


def _direction(network: Network, moves: list[Move]) -> int:
    """1 if every examined step goes with the gradient, -1 if the first goes against it."""
    first = {_sign(network, m) for m in moves if m.own and m.own.query is network.case.query}
    if first - {0} == {1}:
        return int(all(_sign(network, move) >= 0 for move in moves))
    return -1 if first - {0} == {-1} else 0


def _sign(network: Network, move: Move) -> int:
    """An optimizer's momentum may climb for a while, so what it was handed counts instead."""
    assert move.own is not None
    gradient, update = move.own.gradient, move.update
    if update is None:
        return _agreement(move.step, gradient)
    given = network.trace.tensors.get(update.gradient or 0, gradient)
    is_reversed = (update.optimizer.rate or 0) < 0
    return _agreement(given.array, gradient) * (1 if is_reversed else -1)


def _agreement(a: Array | None, gradient: Value) -> int:
    if a is None or a.shape != gradient.shape or not is_finite(a) or not gradient.is_float:
        return 0
    scale = norm(a) * norm(gradient.numbers)
    if not 0 < scale < np.inf:
        return 0
    cosine = np.vdot(a.astype(complex), gradient.array).real / scale
    return int(np.sign(cosine)) if abs(cosine) > _ALIGNED else 0


def _polarity(network: Network, terms: list[ErrorTerm]) -> int:
    """1 if the target grows with every error term, -1 if it shrinks with every one, else 0."""
    signs, gradients = set(), network.case.gradients
    for term in terms:
        if _may_be_rewarded(network, term):
            return 0
        slopes = gradients[term.value.id].array * term.sign
        signs |= set(np.sign(slopes[slopes != 0]).tolist())
    return int(signs.pop()) if len(signs) == 1 else 0


def _may_be_rewarded(network: Network, term: ErrorTerm) -> bool:
    """A policy gradient multiplies a cross-entropy by rewards, which can have either sign."""
    weights = network.case.gradients[term.weighted.id].array
    if not np.allclose(weights, weights.flat[0], 1e-4, 0):
        return True
    # One reward for a whole episode: not a number that is written on the line.
    products = [s for s in network.steps_to_the_target(term.weighted) if Trait.MULTIPLIES in s.op]
    return any(
        x.array.min() < 0 and syntax.words(node)
        for step in products
        for x, node in zip(step.inputs, operands_of(network.study, step), strict=False)
        if not network.learns(x)
    )


def _is_called_a_loss(network: Network) -> int:
    """Where its ops do not show what a target is, its name is enough for a note."""
    return int(bool(_LOSS.search(network.case.names.name(network.target) or "")))


def _is_meant(series: Series, own: set[int], after: list[Step]) -> bool:
    """An attack, an adversary or a dream climbs through weights that it leaves alone.

    A sharpness-aware step, or unlearning, moves the same weights from another line too.
    """
    network, trained = series.first, {move.variable for move in series.own_moves}
    weights = {w.id for step in after if (w := network.weights_of(step)) and w.size > 1}
    moves = [move for key in own for move in series.moves.by_variable[key] if move.answers]
    lines = {_site_of(network, move) for move in moves}
    return bool(weights - trained) or len(lines) > 1 or _is_an_input(network, own)


def _is_an_input(network: Network, variables: set[int]) -> bool:
    """Whether all that learns is one array, which is added to the data."""
    for step in network.having(Trait.ADDS) if len(variables) == 1 else ():
        learning = [network.behind(x).id for x in step.inputs if network.learns(x)]
        if set(learning) == variables and min(x.size for x in step.inputs) > 1:
            return True
    return False


def _climbs(series: Series, move: Move) -> Cause:
    network = series.first
    site = _site_of(network, move)
    if negation := _negation(series, move):
        site = network.site(negation)
        what = "negates the gradient, which the optimizer would subtract anyway"
        fix = "Hand the optimizer the gradients as they are."
    elif move.update is not None:
        site = network.study.site(move.update.optimizer.made_at) or site
        what = f"gives the optimizer a learning rate below 0 ({move.update.optimizer.rate})"
        fix = "Make the learning rate positive."
    else:
        what = f"moves {network.study.called(move.variable)} along its gradient"
        fix = write_or(_other_way(site), "Step against the gradient")
    because = (
        f"{at(site)} {what}. So its steps make {network.case.target} larger{_history(series, 1)}."
    )
    return Cause("uphill", site, because, fix, culprit=move.variable)


def _negation(series: Series, move: Move) -> Step | None:
    own, steps = move.own, series.moves.steps_into(move) if move.update else []
    return next(
        (s for s in steps if own and _agreement(s.outputs[0].array, own.gradient) < 0), None
    )


def _other_way(site: Site | None) -> str | None:
    call = site.node if site else None
    if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Attribute):
        return None
    if other := {"assign_add": "assign_sub", "assign_sub": "assign_add"}.get(call.func.attr):
        return rewritten(site, {call.func: ast.Attribute(call.func.value, other)})
    value, variable = syntax.argument(call, 0, "value"), ast.unparse(call.func.value)
    match value:
        case ast.BinOp(left, ast.Add(), right) if ast.unparse(left) == variable:
            return rewritten(site, {value: ast.BinOp(left, ast.Sub(), right)})
    return None


def _upside_down(series: Series, term: ErrorTerm) -> Cause:
    network = series.first
    site = _line_of_the_sign(network, term)
    return Cause(
        "uphill",
        site,
        f"{network.case.target} has the wrong sign on {at(site)}: it gets smaller as the "
        f"predictions get worse. So the steps that lower it{_history(series, -1)} spoil the model.",
        "Change its sign. A log-likelihood needs a minus to be a loss; an error or a cross-entropy "
        "needs none.",
        culprit=network.target.id,
    )


def _line_of_the_sign(network: Network, term: ErrorTerm) -> Site | None:
    """The last minus between the error and the target, or else where it becomes one number."""
    gradients = network.case.gradients
    after = [s for s in network.steps_to_the_target(term.weighted) if s.outputs[0].id in gradients]
    steps = [network.trace.made_by[term.weighted.id], *after]
    signs = {s.outputs[0].id: np.sign(gradients[s.outputs[0].id].array.sum()) for s in steps}
    flips = [s for s in after if any(signs.get(x.id) == -signs[s.outputs[0].id] for x in s.inputs)]
    # In `fit` the mean is Keras's, and the user's last line is in the loss function.
    own = [step for step in steps if not network.is_in_the_library(step)] or steps
    totals = [step for step in own if step.outputs[0].size == 1]
    return network.site((flips[-1:] or totals or own[-1:])[0])


def _history(series: Series, direction: int) -> str:
    """Only if it shows: from batch to batch a loss also moves by chance."""
    before, after = series.losses
    rounds = series.last.case.query.round + 1
    shown = f" (from {number(before, 3)} to {number(after, 3)} by round {rounds:,})"
    return shown if (after - before) * direction > 0 else ""
