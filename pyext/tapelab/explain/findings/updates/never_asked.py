"""A trainable part of the model whose gradient nobody asks for. Fine-tuning looks the same."""

import ast
from collections.abc import Iterator

from tapelab.explain.dataflow.flow import is_op
from tapelab.explain.findings.cause import Cause, at, likewise
from tapelab.explain.training.network import Network
from tapelab.explain.training.series import Series
from tapelab.source import syntax
from tapelab.source.program import Site
from tapelab.trace.facts import Step
from tapelab.trace.values import Value
from tapelab.vocabulary import Trait


def never_asked(series: Series) -> Iterator[Cause]:
    network, case = series.first, series.first.case
    trained = {move.variable for move in series.own_moves}
    skipped = _skipped(series) if trained else []
    if not skipped or _trains_an_input(network, trained):
        return
    fed, apart = _feeding(network, trained), _in_models_apart(network)
    skipped = [x for x in skipped if x.id in fed or x.id not in apart]
    if case.trace.program.stack(case.query.place).is_keras_own:
        yield from _outside_the_model(network, skipped, trained)
    elif skipped:
        site, (first, *others) = (
            _line_of_the_list(case.site),
            (case.study.called(x.id) for x in skipped),
        )
        yield Cause(
            "never-updated",
            site,
            f"{case.target} depends on {first}, which is trainable. But it is not among the "
            f"sources on {at(site)}, so it is never updated.{likewise(others)}",
            "If it should learn, add it to the sources and to the update. If not, freeze it.",
            "note",
            culprit=skipped[0].id,
        )


def _outside_the_model(network: Network, skipped: list[Value], trained: set[int]) -> list[Cause]:
    """`fit` trains all that the model lists. A network in the loss function is no part of it."""
    models = {label for step in _layers(network, trained) for label in network.layers_of(step)[:1]}
    reads = [read for variable in skipped for read in network.users(variable)]
    read = next((r for r in reads if models.intersection(network.layers_of(r)[:1])), None)
    if read is None:
        return []
    site, name = network.site(read), network.study.called(read.inputs[0].id)
    because = (
        f"the model uses {name} on {at(site)}, but does not list it among its weights. So it is "
        "never updated."
    )
    fix = "Make it an attribute of a layer of the model. One that a `Lambda` only calls is not."
    return [Cause("never-updated", site, because, fix, culprit=read.inputs[0].id)]


def _skipped(series: Series) -> list[Value]:
    network, case = series.first, series.first.case
    reached = network.flow.ancestors([network.target.id], case.is_open)
    unasked = (reached & case.history.watched.keys()) - series.moves.sources
    # A tape goes on watching a frozen Keras weight. An untracked one has a finding of its own.
    for read in (step for step in network.heard if step.is_read and step.inputs[0].id in unasked):
        key, layers = read.inputs[0].id, network.layers_of(read)
        if any(layer.is_frozen or key in layer.frozen | layer.untracked for layer in layers):
            unasked.discard(key)
    variables = [network.trace.tensors[key] for key in sorted(unasked)]
    return [x for x in variables if series.leaves_alone(x) and not series.moves.by_variable[x.id]]


def _layers(network: Network, weights: set[int]) -> list[Step]:
    steps = network.having(Trait.CONTRACTS)
    return [step for step in steps if (w := network.weights_of(step)) and w.id in weights]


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
