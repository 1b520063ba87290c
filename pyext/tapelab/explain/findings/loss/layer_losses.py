"""A Keras model's `losses`, which a training loop of one's own has to add itself."""

import ast

from tapelab.explain.findings.cause import Cause, at, likewise
from tapelab.explain.training.network import Network, is_a_size
from tapelab.explain.training.series import Series
from tapelab.source import syntax
from tapelab.trace.facts import Step
from tapelab.trace.numbers import number


def regulariser_of_a_weight(series: Series) -> Cause | None:
    """Keras works such a penalty out only when `losses` is read, outside any layer's call."""
    network = series.first
    reads = network.once_each([step for step in network.heard if step.is_read])
    layers = {
        key: layer for s in reads for layer in network.layers_of(s) for key in layer.regularised
    }
    sources = [x.id for x in network.case.query.sources if x.id in layers]
    left_out = [key for key in sources if not _is_penalised(series, key)]
    if not left_out:
        return None
    first, *others = map(network.study.called, left_out)
    made = network.study.site(layers[left_out[0]].made_at)
    cause = _not_added(network, f"{first} has a regulariser ({at(made)})", left_out[0])
    cause.because += likewise(others)
    return cause


def _is_penalised(series: Series, variable: int) -> bool:
    network = series.first
    return any(
        not network.layers_of(read) or any(map(is_a_size, network.users(read.outputs[0])))
        for read in network.users(network.trace.tensors[variable])
        if read.outputs[0].id in series.asked
    )


def loss_added_by_a_layer(series: Series) -> Cause | None:
    """By an activity regulariser or `add_loss`."""
    network = series.first
    losses = [step for step in network.heard if _is_a_layers_loss(network, step)]
    # A second call of a model forgets the first one's losses, which is no slip of the user's.
    counted = {network.layers_of(s)[-1] for s in losses if s.outputs[0].id in series.asked}
    for step in reversed(losses):
        penalty, layer = step.outputs[0], network.layers_of(step)[-1]
        if layer not in counted and _is_of_the_trained_model(network, step):
            amount, made = number(penalty.array.item(), 3), network.study.designed_at(step)
            what = f"the layer `{layer}` ({at(made)}) adds a loss of {amount}"
            return _not_added(network, what, penalty.id)
    return None


def _is_a_layers_loss(network: Network, step: Step) -> bool:
    if step.outputs[0].size != 1 or step.is_read or not network.layers_of(step):
        return False
    stack = network.case.names.stack(step)
    if stack.labels:
        return stack.labels[-1].regularises_activity and not step.outputs[0].shape
    site, name = stack.site, network.case.names.name(step.outputs[0])
    if site is None or site.node is None:
        return False
    calls = [n for n in ast.walk(site.file.scope_of(site.node)) if syntax.called(n) == "add_loss"]
    return any(site.node in ast.walk(call) or name in syntax.words(call) for call in calls)


def _is_of_the_trained_model(network: Network, step: Step) -> bool:
    """Another, such as a GAN's other half, has losses of its own."""
    behind = network.flow.ancestors([step.outputs[0].id], network.case.is_open)
    variables, sources = behind & network.trace.variables.keys(), network.case.query.sources
    return network.learns(step.outputs[0]) and variables <= {source.id for source in sources}


def _not_added(network: Network, what: str, culprit: int) -> Cause:
    site = network.line_of_the_target()
    return Cause(
        "regularisation-left-out",
        site,
        f"{what}, but that penalty is not in {network.case.target} on {at(site)}. Only `fit` adds "
        "it by itself.",
        "Inside the tape, after calling the model, add the sum of its `losses` to the loss.",
        culprit=culprit,
    )
