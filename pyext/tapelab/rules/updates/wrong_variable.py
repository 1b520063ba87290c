"""A variable is moved by the gradient of another variable.

Use one list, in one order, both to ask for the gradients and to apply them. A working copy that is
refreshed from the original, as in meta-learning, is not reported.

Faulty:
    w, b = tf.Variable(1.0), tf.Variable(0.0)
    with tf.GradientTape() as tape:
        loss = tf.square(2 * w + b - 5)
    tf.keras.optimizers.SGD().apply_gradients(zip(tape.gradient(loss, [w, b]), [b, w]))  # <-

Sound:
    w, b = tf.Variable(1.0), tf.Variable(0.0)
    with tf.GradientTape() as tape:
        loss = tf.square(2 * w + b - 5)
    tf.keras.optimizers.SGD().apply_gradients(zip(tape.gradient(loss, [w, b]), [w, b]))
"""

from collections.abc import Iterator

from tapelab.analysis.training.weight_updates import ReturnedGradient, WeightUpdate
from tapelab.rules import Finding, TrainingLoop, at, rule
from tapelab.source import syntax


@rule("wrong-variable")
def check(loop: TrainingLoop) -> Iterator[Finding]:
    for update in loop.updates.all:
        # By hand, a variable that is no source keeps a momentum or a sum.
        is_a_weight = (
            update.optimizer_call is not None or update.variable in loop.first.index.sources
        )
        answer = _moved_by(loop, update) if is_a_weight and not update.own else None
        if answer is not None and not _is_a_working_copy(loop, answer, update):
            yield _misapplied(loop, update, answer)
            return


def _moved_by(loop: TrainingLoop, update: WeightUpdate) -> ReturnedGradient | None:
    """Another variable's gradient, of the same shape, from this line's first call."""
    network, fed = loop.first, loop.updates.fed
    from_the_call = [a for a in update.answers if a.call is network.context.call]
    if not from_the_call:  # as for most updates, which spares two walks of the graph
        return None
    # A trip through numpy is followed by the line, which cannot tell a list's items apart.
    exact = network.flow.ancestors(
        [update.given or 0], lambda e: e.parent in fed and "numpy" not in e.kind
    )
    answers = [a for a in from_the_call if a.gradient.id in exact]
    of_variables = [a for a in answers if a.source.id in network.trace.variables]
    fitting = [a for a in of_variables if a.source.shape == update.assignment.value.shape]
    # Clipping by the norm of all brings in every gradient, but only as a factor.
    direct = {
        x.id
        for record in loop.updates.records_into(update)
        if record.outputs[0].size > 1
        for x in record.inputs[:1]
    }
    return max(fitting, key=lambda answer: answer.gradient.id in direct, default=None)


def _is_a_working_copy(loop: TrainingLoop, answer: ReturnedGradient, update: WeightUpdate) -> bool:
    """Meta-learning and A3C take gradients on a copy, which they refresh from the original."""
    if any(source.id == update.variable for source in answer.call.sources):
        return False
    copy, network = answer.source, loop.first
    if any(not other.answers for other in loop.updates.by_variable[copy.id]):
        return True
    made = network.trace.assignments.get(copy.id, [])[:1]
    lineage = network.flow.ancestors([a.value.id for a in made if a.first], lambda edge: True)
    return update.variable in lineage or (
        len(loop.networks) == 1 and copy.has_numbers_of(update.before or update.assignment.value)
    )


def _misapplied(loop: TrainingLoop, update: WeightUpdate, answer: ReturnedGradient) -> Finding:
    index = loop.first.index
    variable, other = index.called(update.variable), index.called(answer.source.id)
    applied = index.site(update.assignment.call_stack)
    site, fix = (
        applied,
        "Use one list, in one order, both to ask for the gradients and to apply them.",
    )
    receivers = syntax.receivers(index.trace.program.stack(answer.call.call_stack))
    if len(receivers) > 1 and update.optimizer_call is None:  # unpacked, and applied by hand
        site = receivers[0][1]
        fix = "The gradients come back in the order of the sources. Name them in that order."
    return Finding.at(
        site,
        f"{at(applied)} updates {variable} with the gradient of {other}, from "
        f"{at(loop.first.context.site)}. Their shapes are the same, so nothing complains.",
        fix,
        culprit=update.variable,
    )
