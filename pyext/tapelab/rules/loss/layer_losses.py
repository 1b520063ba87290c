"""A Keras model's `losses`, which a training loop of one's own has to add itself."""

import ast

from tapelab.analysis.training.network import Network, is_a_size
from tapelab.analysis.training.training_loop import TrainingLoop
from tapelab.rules.cause import Cause, at, likewise
from tapelab.source import syntax
from tapelab.trace.facts import OpRecord
from tapelab.trace.numbers import number


def regulariser_of_a_weight(loop: TrainingLoop) -> Cause | None:
    """Keras works such a penalty out only when `losses` is read, outside any layer's call."""
    network = loop.first
    reads = network.once_each([record for record in network.heard if record.is_read])
    layers = {
        key: layer for s in reads for layer in network.layers_of(s) for key in layer.regularised
    }
    sources = [x.id for x in network.context.call.sources if x.id in layers]
    left_out = [key for key in sources if not _is_penalised(loop, key)]
    if not left_out:
        return None
    first, *others = map(network.index.called, left_out)
    made = network.index.site(layers[left_out[0]].made_at)
    cause = _not_added(network, f"{first} has a regulariser ({at(made)})", left_out[0])
    cause.because += likewise(others)
    return cause


def _is_penalised(loop: TrainingLoop, variable: int) -> bool:
    network = loop.first
    return any(
        not network.layers_of(read) or any(map(is_a_size, network.users(read.outputs[0])))
        for read in network.users(network.trace.tensors[variable])
        if read.outputs[0].id in loop.asked
    )


def loss_added_by_a_layer(loop: TrainingLoop) -> Cause | None:
    """By an activity regulariser or `add_loss`."""
    network = loop.first
    losses = [record for record in network.heard if _is_a_layers_loss(network, record)]
    # A second call of a model forgets the first one's losses, which is no slip of the user's.
    counted = {network.layers_of(s)[-1] for s in losses if s.outputs[0].id in loop.asked}
    for record in reversed(losses):
        penalty, layer = record.outputs[0], network.layers_of(record)[-1]
        if layer not in counted and _is_of_the_trained_model(network, record):
            amount, made = number(penalty.array.item(), 3), network.index.designed_at(record)
            what = f"the layer `{layer}` ({at(made)}) adds a loss of {amount}"
            return _not_added(network, what, penalty.id)
    return None


def _is_a_layers_loss(network: Network, record: OpRecord) -> bool:
    if record.outputs[0].size != 1 or record.is_read or not network.layers_of(record):
        return False
    stack = network.context.names.stack(record)
    if stack.labels:
        return stack.labels[-1].regularises_activity and not record.outputs[0].shape
    site, name = stack.site, network.context.names.name(record.outputs[0])
    if site is None or site.node is None:
        return False
    calls = [n for n in ast.walk(site.file.scope_of(site.node)) if syntax.called(n) == "add_loss"]
    return any(site.node in ast.walk(call) or name in syntax.words(call) for call in calls)


def _is_of_the_trained_model(network: Network, record: OpRecord) -> bool:
    """Another, such as a GAN's other half, has losses of its own."""
    behind = network.flow.ancestors([record.outputs[0].id], network.context.is_open)
    variables, sources = behind & network.trace.variables.keys(), network.context.call.sources
    return network.learns(record.outputs[0]) and variables <= {source.id for source in sources}


def _not_added(network: Network, what: str, culprit: int) -> Cause:
    site = network.line_of_the_target()
    return Cause(
        "regularisation-left-out",
        site,
        f"{what}, but that penalty is not in {network.context.target} on {at(site)}. Only `fit` adds "
        "it by itself.",
        "Inside the tape, after calling the model, add the sum of its `losses` to the loss.",
        culprit=culprit,
    )
