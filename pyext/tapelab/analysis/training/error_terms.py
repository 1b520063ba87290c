"""The parts of a target that say how wrong the network is, and so which way is down."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tapelab.analysis.dataflow.flow import is_op
from tapelab.analysis.training.losses import LOGS, CrossEntropy, are_hard
from tapelab.analysis.training.network import Network, is_a_size
from tapelab.common.traits import Trait
from tapelab.trace.values import Value

_REWARDS = re.compile(r"\w*(reward|return|adv)\w*", re.IGNORECASE)


@dataclass(frozen=True)
class ErrorTerm:
    """A value that grows, or with `sign` -1 shrinks, as the prediction gets worse."""

    value: Value
    sign: int
    weighted: Value  # where the gradient is the same for every example, unless they have weights
    is_a_guess: bool = False  # it rests on a name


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
    rewarded = list(_rewarded(network, entropies))
    inside = network.flow.ancestors((term.value.id for term in rewarded), is_op)
    terms += [ErrorTerm(y, 1, y) for y in _distances(network)]
    return rewarded + [term for term in terms if term.value.id not in inside]


def _rewarded(network: Network, entropies: list[CrossEntropy]) -> Iterator[ErrorTerm]:
    """A policy's log-probabilities times rewards. Only their name tells those from costs."""
    errors = {one.error.id for one in entropies if one.error}
    for record in network.once_each(network.having(Trait.MULTIPLIES)):
        rewards, x = sorted(record.inputs, key=network.learns)
        name = network.context.names.name(network.behind(rewards)) or network.called(rewards, "")
        is_a_reward = not network.learns(rewards) and _REWARDS.fullmatch(name.strip("`"))
        if is_a_reward and (sign := _sign_as_an_error(network, x, errors)):
            yield ErrorTerm(record.outputs[0], sign, record.outputs[0], is_a_guess=True)


def _sign_as_an_error(network: Network, x: Value, errors: set[int]) -> int:
    """1 for a cross-entropy, -1 for a log-probability, and the reverse after a minus. Else 0."""
    sign = 1
    while (record := network.trace.made_by.get(x.id)) and x.id not in errors:
        op = record.op
        if op.traits & set(LOGS):
            return -sign
        is_a_minus = Trait.LINEAR in op and op.elementwise and len(record.inputs) == 1
        is_a_pick = Trait.MULTIPLIES in op and any(map(are_hard, record.inputs))
        if not (is_a_minus or is_a_pick or Trait.TOTALS in op or network.passed_on(record, x)):
            return 0
        sign, x = -sign if is_a_minus else sign, max(record.inputs, key=network.learns)
    return sign if record else 0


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
