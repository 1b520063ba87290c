"""One term of the loss drowns the rest.

It may be a regulariser, the KL term of a variational autoencoder, or the loss of one output among
several. It is reported only if the model learns badly, and a copy of it does far better on the
other terms when that one has less weight.

Faulty:
    x = tf.random.normal([64, 3], seed=0)
    y, w = x @ tf.ones([3, 1]), tf.Variable(tf.zeros([3, 1]))
    for _ in range(60):
        with tf.GradientTape() as tape:
            error = tf.reduce_mean((x @ w - y) ** 2)
            loss = error + 10 * tf.reduce_sum(w**2)  # <-
        w.assign_sub(0.03 * tape.gradient(loss, w))

Sound:
    x = tf.random.normal([64, 3], seed=0)
    y, w = x @ tf.ones([3, 1]), tf.Variable(tf.zeros([3, 1]))
    for _ in range(60):
        with tf.GradientTape() as tape:
            error = tf.reduce_mean((x @ w - y) ** 2)
            loss = error + 0.1 * tf.reduce_sum(w**2)
        w.assign_sub(0.03 * tape.gradient(loss, w))
"""

from collections.abc import Iterator

import numpy as np

from tapelab.analysis.step.terms import Term
from tapelab.rules import Change, Finding, PoorRun, Site, StepCopy, Value, at, rule
from tapelab.rules.advice.fixes.terms import less_weight
from tapelab.rules.advice.trials import from_a_trial
from tapelab.trace import numbers
from tapelab.trace.computation import Substitute
from tapelab.trace.numbers import figure
from tapelab.trace.values import norm

_LESS = 100  # times, for a penalty. Weights of penalties are chosen by factors of 10
# A penalty is there to cost some of the fit. These are shares of a constant prediction's error.
_A_FAIR_PRICE, _ALL_BUT_LOST = 0.6, 0.75
_OUT_OF_PROPORTION = 30  # times the next term, for an output's


@rule("term-dominates")
def check(run: PoorRun) -> Iterator[Finding]:
    copy = run.copy
    if len(copy.terms) < 2 or not run.is_long or run.examples is None:
        return
    for term, less in _suspects(run):
        what = "one output's loss" if term.outputs else "the penalty"
        words = f"with {less:,} times less of {what}"
        trial = run.trial(Change(words, substitutes=_weighted([term], 1 / less)))
        if run.helps(trial):
            site = _site(copy, term)
            others = [other for other in copy.terms if other is not term]
            own, rest = (_gradient_size(copy, without) for without in (others, [term]))
            cause = (
                f"{what} on {at(site)} holds the model back. At the first step its gradient has a "
                f"norm of {figure(own)}, and that of the rest of the loss {figure(rest)}."
            )
            fix = f"Give that term about {less:,} times less weight, or the rest as much more."
            is_note = not term.outputs and run.error_left < _ALL_BUT_LOST
            yield from_a_trial(
                run, trial, site, cause, fix, is_note=is_note, culprit=term.values[0].id
            ).offering(less_weight(copy, term, site, less))
            return
    copy.checks_passed.append("no term drowns the rest")


def _suspects(run: PoorRun) -> Iterator[tuple[Term, int]]:
    if run.error_left > _A_FAIR_PRICE:
        yield from ((term, _LESS) for term in run.copy.terms if not term.outputs)
    judging, sizes = [term for term in run.copy.terms if term.outputs], abs(run.at_the_start)
    if len(judging) > 1 and numbers.is_finite(sizes):
        *_, second, largest = np.argsort(sizes)
        if sizes[largest] > _OUT_OF_PROPORTION * sizes[second] > 0:
            yield judging[largest], 10 ** round(np.log10(sizes[largest] / sizes[second]))


def _weighted(terms: list[Term], factor: float) -> dict[int, Substitute]:
    return {x.id: Substitute(x, factor=factor) for term in terms for x in term.values}


def _gradient_size(copy: StepCopy, without: list[Term]) -> float:
    function = copy.whole(_weighted(without, 0))
    _, gradients = function.gradients([*copy.first_weights, *copy.batch, *copy.draws()])
    return float(np.hypot.reduce([*map(norm, gradients)]))


def _site(copy: StepCopy, term: Term) -> Site | None:
    """Where the user's code weighs it against the rest. For a regulariser, its layer."""
    network, value = copy.network, max(term.values, key=lambda x: abs(copy.share_of(x, x.array)))
    maker = network.trace.made_by[value.id]
    others = copy.parts.after(
        [x for other in copy.terms if other is not term for x in other.values]
    )
    joining = [r for r in network.records_to_the_target(value) if r.outputs[0].id in others]
    own = copy.parts.before([value]) - copy.parts.hidden
    making = [r for r in reversed(copy.parts.records) if r.outputs[0].id in own and not r.is_read]
    for record in (*joining[:1], *making):
        if not network.is_in_the_library(record) and network.site(record):
            return network.site(record)
    return _regularised_layer(copy, value) or copy.index.designed_at(maker)


def _regularised_layer(copy: StepCopy, penalty: Value) -> Site | None:
    before = copy.parts.before([penalty])
    if any(x.id in before for x in copy.parts.data):
        return None
    layers = [(record, w) for record, w in copy.parts.layers if w.id in before]
    largest = max(layers, key=lambda layer: norm(layer[1].numbers), default=None)
    return largest and copy.network.where_initialised(*largest, "regularizer")
