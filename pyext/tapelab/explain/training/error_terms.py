"""The parts of a target that say how wrong the network is, and so which way is down."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tapelab.explain.dataflow.flow import is_op
from tapelab.explain.training.losses import LOGS, CrossEntropy, are_hard
from tapelab.explain.training.network import Network, is_a_size
from tapelab.trace.values import Value
from tapelab.vocabulary import Trait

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
    stacks = {network.case.names.stack(step) for step in network.steps}
    # Keras also wraps the user's own function in a loss, and cannot vouch for that.
    wrappers = {part for stack in stacks for part in stack.path if part not in stack.labels}
    whole = {
        loss: s for s in network.steps if (loss := network.loss_of(s)) and loss not in wrappers
    }
    terms = [ErrorTerm(step.outputs[0], 1, step.outputs[0]) for step in whole.values()]
    for one in entropies:
        if network.loss_of(one.step) or network.learns(one.labels):
            continue
        if one.error is not None:
            terms.append(ErrorTerm(one.error, 1, one.error))
        elif one.log is not None and 0 <= one.labels.array.min() <= one.labels.array.max() <= 1:
            terms.append(ErrorTerm(one.log, -1, one.step.outputs[0]))
    rewarded = list(_rewarded(network, entropies))
    inside = network.flow.ancestors((term.value.id for term in rewarded), is_op)
    terms += [ErrorTerm(y, 1, y) for y in _distances(network)]
    return rewarded + [term for term in terms if term.value.id not in inside]


def _rewarded(network: Network, entropies: list[CrossEntropy]) -> Iterator[ErrorTerm]:
    """A policy's log-probabilities times rewards. Only their name tells those from costs."""
    errors = {one.error.id for one in entropies if one.error}
    for step in network.once_each(network.having(Trait.MULTIPLIES)):
        rewards, x = sorted(step.inputs, key=network.learns)
        name = network.case.names.name(network.behind(rewards)) or network.called(rewards, "")
        is_a_reward = not network.learns(rewards) and _REWARDS.fullmatch(name.strip("`"))
        if is_a_reward and (sign := _sign_as_an_error(network, x, errors)):
            yield ErrorTerm(step.outputs[0], sign, step.outputs[0], is_a_guess=True)


def _sign_as_an_error(network: Network, x: Value, errors: set[int]) -> int:
    """1 for a cross-entropy, -1 for a log-probability, and the reverse after a minus. Else 0."""
    sign = 1
    while (step := network.trace.made_by.get(x.id)) and x.id not in errors:
        op = step.op
        if op.traits & set(LOGS):
            return -sign
        is_a_minus = Trait.LINEAR in op and op.elementwise and len(step.inputs) == 1
        is_a_pick = Trait.MULTIPLIES in op and any(map(are_hard, step.inputs))
        if not (is_a_minus or is_a_pick or Trait.TOTALS in op or network.passed_on(step, x)):
            return 0
        sign, x = -sign if is_a_minus else sign, max(step.inputs, key=network.learns)
    return sign if step else 0


def _distances(network: Network) -> Iterator[Value]:
    traits = Trait.MEASURES_SIZE, Trait.MULTIPLIES, Trait.RAISES, Trait.MEASURES_ERROR
    for step in network.once_each(network.having(*traits)):
        if is_a_size(step):
            difference = network.maker(network.behind(step.inputs[0]), Trait.SUBTRACTS)
        else:
            is_both = Trait.MEASURES_ERROR in step.op and "logits" not in step.op.inputs
            difference = step if is_both else None
        is_inside = network.layers_of(step) or step.outputs[0].id in network.before_a_layer
        if difference and not is_inside and not network.loss_of(step):
            yield from [step.outputs[0]] * (sum(map(network.learns, difference.inputs)) == 1)
