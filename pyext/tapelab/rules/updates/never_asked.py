"""A trainable part of the model whose gradient nobody asks for. Fine-tuning looks the same."""

import ast
from collections.abc import Iterator

from tapelab.analysis.dataflow.flow import is_op
from tapelab.analysis.training.network import Network
from tapelab.analysis.training.training_loop import TrainingLoop
from tapelab.common.traits import Trait
from tapelab.rules.cause import Cause, at, likewise
from tapelab.source import syntax
from tapelab.source.program import Site
from tapelab.trace.facts import OpRecord
from tapelab.trace.values import Value


def never_asked(loop: TrainingLoop) -> Iterator[Cause]:
    network, context = loop.first, loop.first.context
    trained = {update.variable for update in loop.own_updates}
    skipped = _skipped(loop) if trained else []
    if not skipped or _trains_an_input(network, trained):
        return
    fed, apart = _feeding(network, trained), _in_models_apart(network)
    skipped = [x for x in skipped if x.id in fed or x.id not in apart]
    if context.trace.program.stack(context.call.call_stack).is_keras_own:
        yield from _outside_the_model(network, skipped, trained)
    elif skipped:
        site, (first, *others) = (
            _line_of_the_list(context.site),
            (context.index.called(x.id) for x in skipped),
        )
        yield Cause(
            "never-updated",
            site,
            f"{context.target} depends on {first}, which is trainable. But it is not among the "
            f"sources on {at(site)}, so it is never updated.{likewise(others)}",
            "If it should learn, add it to the sources and to the update. If not, freeze it.",
            "note",
            culprit=skipped[0].id,
        )


def _outside_the_model(network: Network, skipped: list[Value], trained: set[int]) -> list[Cause]:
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
    return [Cause("never-updated", site, because, fix, culprit=read.inputs[0].id)]


def _skipped(loop: TrainingLoop) -> list[Value]:
    network, context = loop.first, loop.first.context
    reached = network.flow.ancestors([network.target.id], context.is_open)
    unasked = (reached & context.history.watched.keys()) - loop.updates.sources
    # A tape goes on watching a frozen Keras weight. An untracked one has a finding of its own.
    for read in (
        record for record in network.heard if record.is_read and record.inputs[0].id in unasked
    ):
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
