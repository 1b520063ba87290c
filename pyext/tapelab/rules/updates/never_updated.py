"""A trainable variable never changes.

Its gradient is dropped, its new value is never assigned, or the learning rate is 0. A trainable
part of the model that is not among the sources gets only a note, as fine-tuning looks the same.
Frozen layers, and other models that only meet yours in the loss, are not reported.

Faulty:
    w, b = tf.Variable(1.0), tf.Variable(0.0)
    with tf.GradientTape() as tape:
        loss = tf.square(2 * w + b - 5)
    dw, db = tape.gradient(loss, [w, b])
    w.assign_sub(0.1 * dw)  # <-

Sound:
    w, b = tf.Variable(1.0), tf.Variable(0.0)
    with tf.GradientTape() as tape:
        loss = tf.square(2 * w + b - 5)
    dw, db = tape.gradient(loss, [w, b])
    w.assign_sub(0.1 * dw), b.assign_sub(0.1 * db)
"""

import ast
from collections.abc import Iterator

from tapelab.analysis.training.error_terms import error_terms
from tapelab.analysis.training.weight_updates import ReturnedGradient
from tapelab.rules import (
    Finding,
    Network,
    OpRecord,
    Site,
    TrainingLoop,
    Trait,
    Value,
    at,
    is_op,
    likewise,
    rule,
)
from tapelab.source import syntax
from tapelab.trace.facts import Escape
from tapelab.trace.numbers import is_zero, number
from tapelab.trace.values import norm


@rule("never-updated")
def check_the_sources(loop: TrainingLoop) -> Iterator[Finding]:
    call = loop.first.context.call
    answers = [a for x in call.sources for a in loop.updates.answers[x.id] if a.call is call]
    idle = [a for a in answers if loop.leaves_alone(a.source) and not is_zero(a.gradient.numbers)]
    if not idle:
        finding = _no_rate(loop)
    elif loop.own_updates:
        finding = _not_stored(loop, idle) or _left_behind(loop, idle)
    else:
        finding = _not_stored(loop, idle) or _no_update(loop, idle)
    yield from filter(None, [finding])


def _not_stored(loop: TrainingLoop, idle: list[ReturnedGradient]) -> Finding | None:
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
                return Finding.at(site, because, fix, culprit=answer.source.id)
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


def _left_behind(loop: TrainingLoop, idle: list[ReturnedGradient]) -> Finding | None:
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
    return Finding.at(
        site,
        f"{network.index.called(first.source.id)} has a gradient (of norm "
        f"{number(norm(first.gradient.numbers), 3)}), but is never updated: {at(site)} updates "
        f"only other variables.{_others(network, idle, first)}",
        "Apply every gradient to its variable. (`zip` stops at the shorter of its lists.) If it is "
        "meant to stay as it is, do not ask for its gradient.",
        is_note=is_meant,
        culprit=first.source.id,
    )


def _no_update(loop: TrainingLoop, idle: list[ReturnedGradient]) -> Finding | None:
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
    return Finding.at(
        context.site,
        f"the gradients from {at(context.site)} are never applied: after "
        f"{loop.networks[-1].context.call.round + 1:,} steps, "
        f"{network.index.called(idle[0].source.id)} is as it was.{_others(network, idle, idle[0])}",
        "To train, hand them to an optimizer's `apply_gradients`, or use `assign_sub`.",
        is_note=_may_be_kept(context.site),
        culprit=idle[0].source.id,
    )


def _may_be_kept(call: Site | None) -> bool:
    """As in a list, which no op would show. Not if its name is never mentioned again."""
    match call and syntax.statement_of(call):
        case ast.Assign([ast.Name() | ast.Tuple() as target], value) if call and value is call.node:
            loads = [n for n in call.file.parents if isinstance(getattr(n, "ctx", None), ast.Load)]
            return any(syntax.last_word(node) in syntax.words(target) for node in loads)
    return True


def _no_rate(loop: TrainingLoop) -> Finding | None:
    updates = loop.own_updates
    optimizer_call = updates[0].optimizer_call if updates else None
    if optimizer_call is None or optimizer_call.optimizer.rate != 0:
        return None
    if any(point.rate for point in loop.history.points):
        return None  # it was raised, as in a warm-up
    site = loop.first.index.site(optimizer_call.optimizer.made_at)
    which = (
        f"from {at(site)}" if site else f"on {at(loop.first.index.site(optimizer_call.call_stack))}"
    )
    because = f"the optimizer {which} has a learning rate of 0, so no weight ever changes."
    return Finding.at(site, because, "Give it a learning rate above 0.")


def _others(network: Network, idle: list[ReturnedGradient], named: ReturnedGradient) -> str:
    return likewise([network.index.called(a.source.id) for a in idle if a is not named])


@rule("never-updated")
def check_the_rest(loop: TrainingLoop) -> Iterator[Finding]:
    """A trainable part of the model whose gradient nobody asks for."""
    network, context = loop.first, loop.first.context
    trained = {update.variable for update in loop.own_updates}
    skipped = _skipped(loop) if trained else []
    if not skipped or _trains_an_input(network, trained):
        return
    fed, apart = _feeding(network, trained), _in_models_apart(network)
    skipped = [x for x in skipped if x.id in fed or x.id not in apart]
    if context.is_keras_own:
        yield from _outside_the_model(network, skipped, trained)
    elif skipped:
        site = _line_of_the_list(context.site)
        first, *others = (context.index.called(x.id) for x in skipped)
        yield Finding.at(
            site,
            f"{context.target} depends on {first}, which is trainable. But it is not among the "
            f"sources on {at(site)}, so it is never updated.{likewise(others)}",
            "If it should learn, add it to the sources and to the update. If not, freeze it.",
            is_note=True,
            culprit=skipped[0].id,
        )


def _outside_the_model(network: Network, skipped: list[Value], trained: set[int]) -> list[Finding]:
    """`fit` trains all that the model lists. A network in the loss function is no part of it."""
    models = {
        label for record in _layers(network, trained) for label in network.layers_of(record)[:1]
    }
    reads = [read for variable in skipped for read in network.users(variable)]
    read = next((r for r in reads if models.intersection(network.layers_of(r)[:1])), None)
    if read is None:
        return []
    site, name = network.site(read), network.index.called(read.inputs[0].id)
    because = (
        f"the model uses {name} on {at(site)}, but does not list it among its weights. So it is "
        "never updated."
    )
    fix = "Make it an attribute of a layer of the model. One that a `Lambda` only calls is not."
    return [Finding.at(site, because, fix, culprit=read.inputs[0].id)]


def _skipped(loop: TrainingLoop) -> list[Value]:
    network, context = loop.first, loop.first.context
    reached = network.flow.ancestors([network.target.id], context.is_open)
    unasked = (reached & context.history.watched.keys()) - network.index.sources
    # A tape goes on watching a frozen Keras weight. An untracked one has a finding of its own.
    for read in (r for r in network.recorded if r.is_read and r.inputs[0].id in unasked):
        key, layers = read.inputs[0].id, network.layers_of(read)
        if any(layer.is_frozen or key in layer.frozen | layer.untracked for layer in layers):
            unasked.discard(key)
    variables = [network.trace.tensors[key] for key in sorted(unasked)]
    return [x for x in variables if loop.leaves_alone(x) and not loop.updates.by_variable[x.id]]


def _layers(network: Network, weights: set[int]) -> list[OpRecord]:
    records = network.having(Trait.CONTRACTS)
    return [record for record in records if (w := network.weights_of(record)) and w.id in weights]


def _feeding(network: Network, trained: set[int]) -> set[int]:
    """All that goes into a layer that is trained."""
    return network.flow.ancestors((s.outputs[0].id for s in _layers(network, trained)), is_op)


def _in_models_apart(network: Network) -> set[int]:
    """A teacher or a target network has layers of its own, and meets the model only in the loss."""
    products = [s.outputs[0] for s in network.having(Trait.CONTRACTS)]
    tensors, apart = network.trace.tensors, [y.id for y in products if not network.learns(y)]
    outputs = network.flow.descendants(
        apart, lambda e: is_op(e) and not network.learns(tensors[e.child])
    )
    return network.flow.ancestors(outputs, is_op)


def _trains_an_input(network: Network, trained: set[int]) -> bool:
    """As style transfer or an attack does, through a model that is meant to stay as it is."""
    return bool(network.having(Trait.CONTRACTS)) and not _layers(network, trained)


def _line_of_the_list(call: Site | None) -> Site | None:
    """Where the sources were listed, if that is one assignment elsewhere."""
    given = syntax.argument(call.node if call else None, 1, "sources")
    if call is None or not isinstance(given, ast.Name):
        return call
    assignments = [n for n in call.file.parents if isinstance(n, ast.Assign)]
    lists = [n for n in assignments if getattr(n.targets[0], "id", None) == given.id]
    return Site(call.file, lists[0].lineno, lists[0]) if len(lists) == 1 else call
