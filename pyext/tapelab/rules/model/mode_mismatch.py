"""Dropout or batch normalisation makes the model differ between training and inference.

Both kinds of layer have two modes. tapelab computes the loss of a copy of the model in each, and
reports a layer that never runs in training mode, moving statistics that are far from those of the
batches, batches that are sorted or too small to have statistics, and dropout on the output or at a
rate that stops the model from learning. Frozen layers, `training=False` and GANs are left alone.

Faulty:
    x = tf.random.normal([128, 4], seed=0)
    model = tf.keras.Sequential([
        tf.keras.layers.Dense(1),
        tf.keras.layers.Dropout(0.5),  # <-
    ])
    model.compile(tf.keras.optimizers.SGD(0.05), "mse")
    model.fit(x, x[:, :1], epochs=10, verbose=0)

Sound:
    x = tf.random.normal([128, 4], seed=0)
    model = tf.keras.Sequential([
        tf.keras.layers.Dense(64),
        tf.keras.layers.Dropout(0.5),
        tf.keras.layers.Dense(1),
    ])
    model.compile(tf.keras.optimizers.SGD(0.05), "mse")
    model.fit(x, x[:, :1], epochs=10, verbose=0)
"""

import ast
import contextlib
import math
from collections.abc import Iterator

from tapelab.analysis.step.modes import LayerCall, NormCall, outermost_layer
from tapelab.experiments.plots.losses import in_both_modes
from tapelab.experiments.step.modes import Modes, by_the_batch, without_dropout
from tapelab.experiments.training.progress import poor_run
from tapelab.rules import Change, Finding, PoorRun, Site, StepCopy, Trait, at, rule
from tapelab.rules.advice.fixes.data.shuffling import shuffled
from tapelab.rules.advice.fixes.keras_calls import (
    for_tiny_batches,
    less_dropout,
    less_momentum,
    no_dropout,
)
from tapelab.rules.advice.trials import from_a_trial
from tapelab.source.edits import Rewrite, rewrite
from tapelab.trace.numbers import figure
from tapelab.trace.values import CannotReplay

_FEWEST_STEPS, _LONG = 20, 40  # in fewer, neither the weights nor the statistics have settled
# In standard deviations. A shuffled batch of 32 is about 0.2 from the statistics of all the data.
_CLOSE = 0.35
_TOO_FEW = 4  # values. The mean of so few is off by half a standard deviation
_SORTED = 0.25  # of the variance, and also this many times what chance would give
_BEYOND_CHANCE = 4
_HALF = 0.5
_LEARNED = 0.3  # of the untrained loss
_NOISE = 1.2  # a loss that dropout raises by less could be higher by the luck of the draws
_USUAL_RATE, _NEAR_ONE = 0.5, 0.8  # from there on, it may be the share that was meant to be kept
_AGREE = "training and inference modes agree"


@rule("mode-mismatch")
def check(copy: StepCopy) -> Iterator[Finding]:
    if copy.loop.history.first_not_finite is not None or not copy.has_a_fixed_goal():
        return
    modes = Modes(copy)
    for search in (_dropout_on_the_output, _wrong_statistics, _never_in_training_mode):
        yield from filter(None, [search(modes)])
    if modes.has_losses and modes.losses.untrained > 0:
        copy.plots.append(in_both_modes(modes.losses))


@rule("mode-mismatch")
def check_rates(run: PoorRun) -> Iterator[Finding]:
    modes = Modes(run.copy)
    heavy = [call for call in modes.dropouts if call.layer.dropout_rate > _USUAL_RATE]
    if not heavy or not run.is_long:
        return
    worst = max(heavy, key=lambda call: call.layer.dropout_rate)
    rate, inference = worst.layer.dropout_rate, modes.in_inference(run.to_judge)
    is_usable = run.bounds.error_left(inference) < _HALF
    if is_usable and rate < _NEAR_ONE:
        return
    trial = run.trial(Change("without that dropout", substitutes=without_dropout(heavy)))
    if run.helps(trial):
        yield from_a_trial(
            run,
            trial,
            worst.site,
            f"{_named(worst)} sets {rate:.0%} of its inputs to 0 in training mode. In inference "
            f"mode the loss is {figure(inference.sum())}.",
            "The rate is the share that is dropped, and not the share that is kept. Try 0.2.",
            is_note=is_usable,
            culprit=worst.output.id,
        ).offering(less_dropout(run.copy.index.trace.program, heavy))


def _named(call: LayerCall) -> str:
    return f"`{call.layer}` on {at(call.site)}"


def _both_losses(modes: Modes) -> str:
    losses = modes.losses
    return (
        f"On the same batches, the loss is {figure(losses.training)} in training mode and "
        f"{figure(losses.inference)} in inference mode. Untrained, it was "
        f"{figure(losses.untrained)}."
    )


def _dropout_on_the_output(modes: Modes) -> Finding | None:
    parts = modes.copy.parts
    products = [record.outputs[0] for record in parts.records if Trait.CONTRACTS in record.op]
    hidden, late = parts.hidden | parts.before(products), parts.after(parts.outputs)
    last = [c for c in modes.dropouts if c.output.id not in hidden and c.input.id in late]
    if not last or not parts.labels or not modes.batches:
        return None
    if not 0 <= _NOISE * modes.losses.inference < modes.losses.training:
        return None
    return Finding.at(
        last[0].site,
        f"{_named(last[0])} comes after the last weights, so in training mode it erases "
        f"{last[0].layer.dropout_rate:.0%} of the predictions themselves. {_both_losses(modes)}",
        "Move it before the last layer, or remove it.",
        culprit=last[0].output.id,
    ).offering(no_dropout(parts.trace.program, last))


def _wrong_statistics(modes: Modes) -> Finding | None:
    if not modes.norms:
        return None
    scarcest = min(modes.norms, key=_values_per_feature)
    if _values_per_feature(scarcest) == 1:
        return _tiny_batches(modes, scarcest, "That leaves 0, whatever the input is.")
    if modes.copy.loop.history.steps < _FEWEST_STEPS or not modes.statistics_are_final:
        return None
    worst = max(modes.norms, key=modes.disagreement)
    if modes.disagreement(worst) < _CLOSE:
        modes.copy.checks_passed.append(_AGREE)
        return None
    if not modes.batches or not (losses := modes.losses).training >= 0:
        return None
    is_usable = losses.inference < _LEARNED * losses.untrained
    if max(losses.training, losses.inference) < 2 * min(losses.training, losses.inference):
        modes.copy.checks_passed += [_AGREE] * is_usable
    count, has_learned = _values_per_feature(scarcest), losses.training < _HALF * losses.untrained
    # Two values become -1 and 1, so nothing is left of the input but which was the larger.
    if count == 2 and not (is_usable and has_learned):
        return _tiny_batches(modes, scarcest, _both_losses(modes), is_note=is_usable)
    if is_usable:
        return None
    if count <= _TOO_FEW and has_learned and losses.gain_lost > _HALF:
        return _tiny_batches(modes, scarcest, _both_losses(modes))
    return _sorted_batches(modes) or _lagging(modes, worst)


def _values_per_feature(call: NormCall) -> int:
    return math.prod(call.input.shape[axis] for axis in call.averaged_axes)


def _tiny_batches(modes: Modes, call: NormCall, evidence: str, is_note: bool = False) -> Finding:
    site, count = modes.copy.site_of(call.input), _values_per_feature(call)
    return Finding.at(
        site,
        f"the batches from {at(site)} have {count} example{'s' * (count > 1)}, and in training "
        f"mode {_named(call)} standardises each feature by the mean of only that. {evidence}",
        "Use batches of 16 or more, or put `LayerNormalization` in that layer's place.",
        is_note=is_note,
        culprit=call.output.id,
    ).offering(for_tiny_batches(modes.copy, modes.norms))


def _sorted_batches(modes: Modes) -> Finding | None:
    first = modes.norms[0]  # later layers see batches that it has made alike
    share = modes.share_between_batches(first)
    if share < max(_SORTED, _BEYOND_CHANCE / modes.copy.parts.batch_size):
        return None
    site = modes.copy.site_of(first.input)
    return Finding.at(
        site,
        f"the batches from {at(site)} are not shuffled: {share:.0%} of the variance that reaches "
        f"{_named(first)} lies between the batches. Training mode subtracts that with each "
        f"batch's mean, and inference mode does not. {_both_losses(modes)}",
        "Shuffle the examples before you cut them into batches. A `Dataset` needs a `shuffle` "
        "buffer that holds them all.",
        culprit=first.output.id,
    ).offering(shuffled(modes.copy))


def _lagging(modes: Modes, call: NormCall) -> Finding | None:
    losses, steps = modes.losses, modes.copy.loop.history.steps
    if losses.gain_lost < _HALF or losses.training > _HALF * losses.untrained:
        return None
    momentum, is_trained = call.norm.momentum, losses.training < _LEARNED * losses.untrained
    return Finding.at(
        call.site,
        f"the moving statistics of {_named(call)}, which inference mode uses, are far from those "
        f"of the batches. With a momentum of {momentum:g}, {momentum**steps:.0%} of them is still "
        f"what they were {steps:,} steps ago. {_both_losses(modes)}",
        "Give the layer a lower `momentum`, such as 0.9, or train for more steps.",
        # More training mends it, and may be about to follow.
        is_note=not (steps >= _LONG and is_trained and modes.inference_was_used),
        culprit=call.output.id,
    ).offering(less_momentum(modes.copy, modes.norms))


def _never_in_training_mode(modes: Modes) -> Finding | None:
    copy = modes.copy
    if modes.norms or modes.dropouts or copy.loop.history.steps < _FEWEST_STEPS:
        return None
    stacks = (copy.index.names.stack(record) for record in copy.parts.meetings)
    for model, site in dict.fromkeys(filter(None, map(outermost_layer, stacks))):
        if site is None or model.is_frozen or not _gives_no_mode(site):
            continue
        calls = [c for c in modes.all_norms if outermost_layer(c.stack) == (model, site)]
        unused = [c for c in calls if not c.layer.is_frozen and modes.has_first_statistics(c)]
        start = f"{at(site)} calls the model without `training=True`, so "
        if unused:
            return _never_normalises(copy, unused, site, start)
        if model.dropouts:
            message = f"{start}`{model.dropouts[0]}` drops nothing while it is trained."
            return Finding.at(site, message, _PASS_IT, _with_the_mode(site), is_note=True)
    return None


_PASS_IT = "Pass `training=True` in the training step."


def _never_normalises(copy: StepCopy, calls: list[NormCall], site: Site, start: str) -> Finding:
    cause = (
        f"{start}`{calls[0].layer}` never standardises a batch, and its moving mean and variance "
        "are still 0 and 1."
    )
    with contextlib.suppress(CannotReplay):  # the other experiments say what stood in the way
        if (run := poor_run(copy)) and not run.has_diverged:
            trial = run.trial(Change("in training mode", substitutes=by_the_batch(calls)))
            if run.helps(trial):
                return from_a_trial(run, trial, site, cause, _PASS_IT, edit=_with_the_mode(site))
    return Finding.at(site, cause, _PASS_IT, _with_the_mode(site), is_note=True)


def _gives_no_mode(site: Site) -> bool:
    """A mode that was chosen, as `training=False` is in fine-tuning, is taken to be meant."""
    call = site.node
    if not isinstance(call, ast.Call) or len(call.args) != 1:
        return False
    return all(keyword.arg not in ("training", None) for keyword in call.keywords)


def _with_the_mode(site: Site) -> Rewrite | None:
    call = site.node
    assert isinstance(call, ast.Call)
    keywords = [*call.keywords, ast.keyword("training", ast.Constant(True))]
    return rewrite(site, {call: ast.Call(call.func, call.args, keywords)})
