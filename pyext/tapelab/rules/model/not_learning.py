"""After a long run, the model does no better than a constant prediction.

That may be on its training data, or only on the validation data of a `fit`. It is a problem if the
inputs are all alike, or are lost on their way through the model. Otherwise no cause could be shown,
and it is a note. It then says whether a copy of the model can learn a few examples by heart. If so,
the model works, and the labels may not belong to the inputs.

Faulty:
    x = tf.constant(np.random.default_rng(0).integers(0, 255, (200, 4)), tf.float32)
    model = tf.keras.Sequential([tf.keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    model.fit(x // 255, x[:, :1] / 255, epochs=20, verbose=0)  # <-

Sound:
    x = tf.constant(np.random.default_rng(0).integers(0, 255, (200, 4)), tf.float32)
    model = tf.keras.Sequential([tf.keras.layers.Dense(1)])
    model.compile(tf.keras.optimizers.SGD(0.2), "mse")
    model.fit(x / 255, x[:, :1] / 255, epochs=20, verbose=0)
"""

from collections.abc import Iterator

from tapelab.analysis.step.parts import StepParts, is_alike_in_every_row
from tapelab.experiments.step.allowance import OutOfTime
from tapelab.experiments.step.examples import training_batches
from tapelab.experiments.step.free_outputs import free_outputs
from tapelab.experiments.training.overfitting import error_left_on_one_batch
from tapelab.experiments.training.poor_run import is_far_better
from tapelab.rules import Finding, OpRecord, PoorRun, StepCopy, Unexplained, at, rule
from tapelab.rules.advice.trials import symptom
from tapelab.trace.numbers import between, figure

_PATIENT = 100  # steps. Many sound models are no better than a constant before that
_NO_BETTER = 0.9  # of a constant's error. A sample of the data is not more exact than that
_CHECK_THE_LABELS = (
    "Check that each label belongs to its input: shuffling or splitting the two apart breaks that. "
    "If they do, the inputs may not hold the answer."
)


@rule("not-learning")
def check_the_inputs(run: PoorRun) -> Iterator[Finding]:
    if _is_no_better_than_a_constant(run):
        yield from filter(None, [_no_inputs(run) or _inputs_lost(run)])


@rule("not-learning")
def check(unexplained: Unexplained) -> Iterator[Finding]:
    run = unexplained.run
    if run.examples and _is_no_better_than_a_constant(run) and run.steps >= _PATIENT:
        # Examples that come with rewards, and never twice, may be a policy's own.
        is_supervised = run.examples.come_again or len(run.copy.parts.labels) == 1
        yield from filter(None, [is_supervised and _for_no_known_reason(run)])


def _is_no_better_than_a_constant(run: PoorRun) -> bool:
    is_finite = run.copy.loop.history.first_not_finite is None
    return run.examples is not None and is_finite and run.error_left >= _NO_BETTER


@rule("not-learning")
def check_the_validation(copy: StepCopy) -> Iterator[Finding]:
    """A large model can learn any labels by heart, and then only its validation loss tells."""
    history = copy.loop.history
    logs = [(e["loss"], e["val_loss"]) for e in history.epochs if {"loss", "val_loss"} <= e.keys()]
    if len(logs) < 3 or history.steps < _PATIENT or len(copy.terms) > 1 or not copy.parts.labels:
        return
    last, best = logs[-1][0], min(validation for _, validation in logs)
    if not (last < best and best > _NO_BETTER * logs[0][1]):
        return
    bounds = free_outputs(copy).bounds(training_batches(copy)[:8])
    if bounds.leave_room and bounds.error_left(last) < _NO_BETTER < bounds.error_left(best):
        yield Finding.at(
            copy.site_of(copy.parts.labels[0]),
            f"the model only learns its examples by heart. The training loss falls to "
            f"{figure(last)}, but the validation loss is never below {figure(best)}, and a "
            f"constant prediction gets {figure(bounds.constant.sum())}.",
            _CHECK_THE_LABELS,
            is_note=True,
        )


def _no_inputs(run: PoorRun) -> Finding | None:
    assert run.examples is not None
    parts = run.copy.parts
    arrays = [run.examples.arrays[parts.data.index(x)] for x in parts.inputs]
    if not arrays or any((x != x[:1]).any() for x in arrays):
        return None
    site = run.copy.site_of(parts.inputs[0])
    return Finding.at(
        site,
        f"every example from {at(site)} has the same input ({between(arrays[0])}). {symptom(run)}",
        "Print a few inputs after each step of their preparation, to see where they are lost.",
        culprit=parts.inputs[0].id,
    )


def _inputs_lost(run: PoorRun) -> Finding | None:
    """From the first step to the last. A layer that went flat in training has other causes."""
    parts, index = run.copy.parts, run.copy.index
    outputs = (*parts.outputs, *run.copy.last.outputs)
    if parts.batch_size < 4 or not all(map(is_alike_in_every_row, outputs)):
        return None
    record = next((r for r in reversed(parts.records) if _loses_them(parts, r)), None)
    if record is None:
        return None
    site, y = index.designed_at(record), record.outputs[0]
    fix = "Remove that step, or change it so that the examples stay apart."
    if index.names.stack(record).loops:
        fix = "If the sequences are padded at the end, mask the padding or put it at the start."
    return Finding.at(
        site,
        f"the output does not depend on the input: {index.code(record)} on {at(site)} gives the "
        f"same for every example ({between(y.numbers)}). {symptom(run)}",
        fix,
        culprit=y.id,
    )


def _loses_them(parts: StepParts, record: OpRecord) -> bool:
    y, operands = record.outputs[0], filter(parts.is_per_example, record.inputs)
    is_in_the_model = parts.is_per_example(y) and (y.id in parts.hidden or y in parts.outputs)
    return (
        is_in_the_model
        and is_alike_in_every_row(y)
        and not all(map(is_alike_in_every_row, operands))
    )


def _for_no_known_reason(run: PoorRun) -> Finding | None:
    is_on_its_way = run.error_left > 1.5 and run.at_the_end.sum() < 0.9 * run.at_the_start.sum()
    # If a copy could learn the data, the run is only slow.
    if is_on_its_way or any(is_far_better(trial, run.error_left) for trial in run.trials):
        return None
    labels, (outcome, fix) = run.copy.parts.labels, _of_one_batch(run)
    site = run.copy.site_of(labels[0]) if labels else None
    return Finding.at(
        site, f"the model is not learning. {symptom(run)}{outcome}", fix, is_note=True
    )


def _of_one_batch(run: PoorRun) -> tuple[str, str]:
    try:
        left = error_left_on_one_batch(run)
    except OutOfTime as out_of_time:
        return " There was no time to try all that might help.", out_of_time.advice
    if left > 0.5:
        fix = "Start from a small model that can fit one batch, and add the rest piece by piece."
        return " A copy of it cannot even learn a few examples by heart.", fix
    return " A copy of it can learn a few examples by heart, so its layers work.", _CHECK_THE_LABELS
