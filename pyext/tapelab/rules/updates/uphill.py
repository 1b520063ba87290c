"""The steps make the error larger, because a sign is wrong.

Either the step goes along the gradient of an error, or the loss lacks its minus. Attacks and
adversaries, which climb on purpose, are not reported. Nor is a target that holds no distance or
cross-entropy, or that weighs one by rewards, since nothing then shows which way is meant.

Faulty:
    w = tf.Variable(1.0)
    with tf.GradientTape() as tape:
        loss = tf.square(2 * w - 5)
    w.assign_add(0.1 * tape.gradient(loss, w))  # <-

Sound:
    w = tf.Variable(1.0)
    with tf.GradientTape() as tape:
        loss = tf.square(2 * w - 5)
    w.assign_sub(0.1 * tape.gradient(loss, w))
"""

import ast
from collections.abc import Iterator

import numpy as np

from tapelab.analysis.training.error_terms import ErrorTerm, error_terms
from tapelab.analysis.training.weight_updates import WeightUpdate
from tapelab.common.arrays import Array
from tapelab.rules import Finding, Network, OpRecord, Site, TrainingLoop, Trait, Value, at, rule
from tapelab.rules.advice.operands import operands_of
from tapelab.source import syntax
from tapelab.source.edits import Rewrite, rewrite
from tapelab.trace.numbers import is_finite, number
from tapelab.trace.values import dot, norm

_ALIGNED = 0.3  # the least cosine between a step and a gradient that counts as a direction


@rule("uphill")
def check(loop: TrainingLoop) -> Iterator[Finding]:
    network, by_line = loop.first, dict[Site | None, list[WeightUpdate]]()
    for update in loop.own_updates:
        by_line.setdefault(_site_of(network, update), []).append(update)
    terms = error_terms(network, loop.entropies) if by_line else []
    terms = [term for term in terms if term.value.id in network.context.gradients]
    yield from filter(None, (_on_one_line(loop, updates, terms) for updates in by_line.values()))


def _on_one_line(
    loop: TrainingLoop, updates: list[WeightUpdate], every_term: list[ErrorTerm]
) -> Finding | None:
    network, own = loop.first, {update.variable for update in updates}
    onwards = network.flow.descendants(own, network.context.is_open)
    terms = [term for term in every_term if term.value.id in onwards]
    polarity, is_all = _polarity(network, terms), len(updates) == len(loop.own_updates)
    if _direction(network, updates) * polarity <= 0:
        return None
    after = [record for record in network.records if record.outputs[0].id in onwards]
    # Of two parts of a model, or two that meet in only some terms, one may be an adversary.
    has_an_adversary = not is_all and (terms != every_term or any(map(network.layers_of, after)))
    if has_an_adversary or _is_meant(loop, own, after):
        return None
    return _upside_down(loop, terms[0]) if polarity < 0 else _climbs(loop, updates[0])


def _site_of(network: Network, update: WeightUpdate) -> Site | None:
    return network.index.site(update.assignment.call_stack)


def _direction(network: Network, updates: list[WeightUpdate]) -> int:
    """1 if every examined step goes with the gradient, -1 if the first goes against it."""
    first = {_sign(network, m) for m in updates if m.own and m.own.call is network.context.call}
    if first - {0} == {1}:
        return int(all(_sign(network, update) >= 0 for update in updates))
    return -1 if first - {0} == {-1} else 0


def _sign(network: Network, update: WeightUpdate) -> int:
    """An optimizer's momentum may climb for a while, so what it was handed counts instead."""
    assert update.own is not None
    gradient, optimizer_call = update.own.gradient, update.optimizer_call
    if optimizer_call is None:
        return _agreement(update.step, gradient)
    given = network.trace.tensors.get(optimizer_call.gradient or 0, gradient)
    is_reversed = (optimizer_call.optimizer.rate or 0) < 0
    if given.id == gradient.id and not given.is_kept:  # a summary still shows that it is not 0
        return int(0 < norm(given.numbers) < np.inf) * (1 if is_reversed else -1)
    return _agreement(given.array, gradient) * (1 if is_reversed else -1)


def _agreement(a: Array | None, gradient: Value) -> int:
    if a is None or a.shape != gradient.shape or not is_finite(a) or not gradient.is_float:
        return 0
    scale = norm(a) * norm(gradient.numbers)
    if not 0 < scale < np.inf:
        return 0
    cosine = dot(a, gradient.array) / scale
    return int(np.sign(cosine)) if abs(cosine) > _ALIGNED else 0


def _polarity(network: Network, terms: list[ErrorTerm]) -> int:
    """1 if the target grows with every error term, -1 if it shrinks with every one, else 0."""
    signs, gradients = set(), network.context.gradients
    for term in terms:
        if _may_be_rewarded(network, term):
            return 0
        slopes = gradients[term.value.id].array * term.sign
        signs |= set(np.sign(slopes[slopes != 0]).tolist())
    return int(signs.pop()) if len(signs) == 1 else 0


def _may_be_rewarded(network: Network, term: ErrorTerm) -> bool:
    """A policy gradient multiplies a cross-entropy by rewards, which can have either sign."""
    weights = network.context.gradients[term.weighted.id].array
    if not np.allclose(weights, weights.flat[0], 1e-4, 0):
        return True
    # One reward for a whole episode: a factor below 0 that is data, and not a literal.
    products = [r for r in network.records_to_the_target(term.weighted) if Trait.MULTIPLIES in r.op]
    return any(
        not network.learns(x) and x.array.min() < 0 and syntax.words(node)
        for record in products
        for x, node in zip(record.inputs, operands_of(network.index, record), strict=False)
    )


def _is_meant(loop: TrainingLoop, own: set[int], after: list[OpRecord]) -> bool:
    """An attack, an adversary or a dream climbs through weights that it leaves alone.

    A sharpness-aware step, or unlearning, moves the same weights from another line too.
    """
    network, trained = loop.first, {update.variable for update in loop.own_updates}
    weights = {w.id for record in after if (w := network.weights_of(record)) and w.size > 1}
    updates = [update for key in own for update in loop.updates.by_variable[key] if update.answers]
    lines = {_site_of(network, update) for update in updates}
    return bool(weights - trained) or len(lines) > 1 or _is_an_input(network, own)


def _is_an_input(network: Network, variables: set[int]) -> bool:
    """Whether all that learns is one array, which is added to the data."""
    for record in network.having(Trait.ADDS) if len(variables) == 1 else ():
        learning = [network.behind(x).id for x in record.inputs if network.learns(x)]
        if set(learning) == variables and min(x.size for x in record.inputs) > 1:
            return True
    return False


def _climbs(loop: TrainingLoop, update: WeightUpdate) -> Finding:
    network = loop.first
    site, edit = _site_of(network, update), None
    if negation := _negation(loop, update):
        site = network.site(negation)
        what = "negates the gradient, which the optimizer would subtract anyway"
        fix = "Hand the optimizer the gradients as they are."
    elif update.optimizer_call is not None:
        site = network.index.site(update.optimizer_call.optimizer.made_at) or site
        what = (
            f"gives the optimizer a learning rate below 0 ({update.optimizer_call.optimizer.rate})"
        )
        fix = "Make the learning rate positive."
    else:
        what = f"moves {network.index.called(update.variable)} along its gradient"
        fix, edit = "Step against the gradient.", _other_way(site)
    because = (
        f"{at(site)} {what}. So its steps make {network.context.target} larger{_history(loop, 1)}."
    )
    return Finding.at(site, because, fix, edit, culprit=update.variable)


def _negation(loop: TrainingLoop, update: WeightUpdate) -> OpRecord | None:
    own, records = update.own, loop.updates.records_into(update) if update.optimizer_call else []
    return next(
        (s for s in records if own and _agreement(s.outputs[0].array, own.gradient) < 0), None
    )


def _other_way(site: Site | None) -> Rewrite | None:
    call = site.node if site else None
    if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Attribute):
        return None
    if other := {"assign_add": "assign_sub", "assign_sub": "assign_add"}.get(call.func.attr):
        return rewrite(site, {call.func: ast.Attribute(call.func.value, other)})
    value, variable = syntax.argument(call, 0, "value"), ast.unparse(call.func.value)
    match value:
        case ast.BinOp(left, ast.Add(), right) if ast.unparse(left) == variable:
            return rewrite(site, {value: ast.BinOp(left, ast.Sub(), right)})
    return None


def _upside_down(loop: TrainingLoop, term: ErrorTerm) -> Finding:
    network = loop.first
    site = _line_of_the_sign(network, term)
    return Finding.at(
        site,
        f"{network.context.target} has the wrong sign on {at(site)}: it gets smaller as the "
        f"predictions get worse. So the steps that lower it{_history(loop, -1)} spoil the model.",
        "Change its sign. A log-likelihood needs a minus to be a loss; an error or a cross-entropy "
        "needs none.",
        culprit=network.target.id,
    )


def _line_of_the_sign(network: Network, term: ErrorTerm) -> Site | None:
    """The last minus between the error and the target, or else where it becomes one number."""
    gradients = network.context.gradients
    after = [
        s for s in network.records_to_the_target(term.weighted) if s.outputs[0].id in gradients
    ]
    records = [network.trace.made_by[term.weighted.id], *after]
    signs = {s.outputs[0].id: np.sign(gradients[s.outputs[0].id].array.sum()) for s in records}
    flips = [s for s in after if any(signs.get(x.id) == -signs[s.outputs[0].id] for x in s.inputs)]
    # In `fit` the mean is Keras's, and the user's last line is in the loss function.
    own = [record for record in records if not network.is_in_the_library(record)] or records
    totals = [record for record in own if record.outputs[0].size == 1]
    return network.site((flips[-1:] or totals or own[-1:])[0])


def _history(loop: TrainingLoop, direction: int) -> str:
    """Only if it shows: from batch to batch a loss also moves by chance."""
    before, after = loop.losses
    step = loop.last.context.call.round + 1
    shown = f" (from {number(before, 3)} to {number(after, 3)} by step {step:,})"
    return shown if (after - before) * direction > 0 else ""
