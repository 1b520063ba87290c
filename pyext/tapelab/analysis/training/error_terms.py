"""The parts of a target that say how wrong the network is, and so which way is down."""

from collections.abc import Iterator
from dataclasses import dataclass

from tapelab.analysis.training.losses import CrossEntropy
from tapelab.analysis.training.network import Network, is_a_size
from tapelab.common.traits import Trait
from tapelab.trace.values import Value


@dataclass(frozen=True)
class ErrorTerm:
    """A value that grows, or with `sign` -1 shrinks, as the prediction gets worse."""

    value: Value
    sign: int
    weighted: Value  # where the gradient is the same for every example, unless they have weights


def error_terms(network: Network, entropies: list[CrossEntropy]) -> list[ErrorTerm]:
    """What measures, against something that does not learn, how wrong the network is."""
    stacks = {network.context.names.stack(record) for record in network.records}
    # Keras also wraps the user's own function in a loss, and cannot vouch for that.
    wrappers = {part for stack in stacks for part in stack.path if part not in stack.labels}
    whole = {
        loss: s for s in network.records if (loss := network.loss_of(s)) and loss not in wrappers
    }
    terms = [ErrorTerm(record.outputs[0], 1, record.outputs[0]) for record in whole.values()]
    for one in entropies:
        if network.loss_of(one.record) or network.learns(one.labels):
            continue
        if one.error is not None:
            terms.append(ErrorTerm(one.error, 1, one.error))
        elif one.log is not None and 0 <= one.labels.array.min() <= one.labels.array.max() <= 1:
            terms.append(ErrorTerm(one.log, -1, one.record.outputs[0]))
    return terms + [ErrorTerm(y, 1, y) for y in _distances(network)]


def _distances(network: Network) -> Iterator[Value]:
    traits = Trait.MEASURES_SIZE, Trait.MULTIPLIES, Trait.RAISES, Trait.MEASURES_ERROR
    for record in network.once_each(network.having(*traits)):
        if is_a_size(record):
            difference = network.maker(network.behind(record.inputs[0]), Trait.SUBTRACTS)
        else:
            is_both = Trait.MEASURES_ERROR in record.op and "logits" not in record.op.inputs
            difference = record if is_both else None
        is_inside = network.layers_of(record) or record.outputs[0].id in network.before_a_layer
        if difference and not is_inside and not network.loss_of(record):
            yield from [record.outputs[0]] * (sum(map(network.learns, difference.inputs)) == 1)
