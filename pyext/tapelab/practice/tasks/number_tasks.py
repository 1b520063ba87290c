"""Asking for numbers: a small gradient whole, or one well-chosen element of a large one."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from tapelab.common.arrays import Array
from tapelab.common.traits import Trait
from tapelab.practice import local_rules
from tapelab.practice.backward_pass import BackwardPass, Node, Use
from tapelab.practice.slips import Slip, links_of, slips_at
from tapelab.practice.tasks import working
from tapelab.practice.tasks.task import NumbersTask
from tapelab.practice.tasks.working import MOST_GIVEN, Index
from tapelab.trace.numbers import listed

MOST_TYPED = 6
# Each slip is worked out as a whole array, and this much of that takes well under a millisecond.
_MOST_WORKED = 20_000
# As shares of the terms that were added: what float32 loses, and what four digits lose.
_NOISE, _FOUR_DIGITS = 1e-6, 1e-3
# The rules of these subtract numbers between 0 and 1, as in 1 − y².
_CANCELLING = {Trait.SATURATES, Trait.NORMALISES, Trait.LOG_NORMALISES}


def has_numbers(node: Node) -> bool:
    """Whether the recording holds all that its gradient was made from, and that is not much."""
    values = [node.value, node.gradient, node.seed, node.from_elsewhere]
    for use in node.uses:
        values += [use.sent, *use.upstream, *use.record.inputs, *use.record.outputs]
    return all(x.is_kept and 0 < x.size <= _MOST_WORKED for x in values if x)


def whole_gradient(backward: BackwardPass, node: Node) -> NumbersTask | None:
    work = working.working(backward, node)
    if work is None:
        return None
    name, (answer, slack) = backward.derivative(node.value), _answer_and_slack(backward, node)
    slips = [slip for slip in slips_at(backward, node) if slip.gives.size <= MOST_GIVEN]
    return NumbersTask(
        f"What is {name}?",
        answer,
        [*_wrong(slips, answer), none_slip(backward, node)],
        (working.rule(backward, node), f"{name} = {work.numbers}", f"{name} = {listed(answer)}"),
        "gradient",
        name,
        work.given,
        slack,
    )


def one_element(backward: BackwardPass, node: Node) -> NumbersTask | None:
    first = (0,) * len(node.value.shape)
    if not first or working.working(backward, node, first) is None:
        return None
    gradient, slack = _answer_and_slack(backward, node)
    slips = [slip for slip in slips_at(backward, node) if slip.gives.shape == gradient.shape]
    at = _most_telling(gradient, slips)
    work = working.working(backward, node, at)
    assert work is not None
    name, answer = working.indexed(backward.derivative(node.value), at), np.asarray(gradient[at])
    return NumbersTask(
        f"What is the element {name}? Indices count from 0.",
        answer,
        _wrong((replace(slip, gives=np.asarray(slip.gives[at])) for slip in slips), answer),
        (working.rule(backward, node), f"{name} = {work.numbers}", f"{name} = {listed(answer)}"),
        "element",
        name,
        work.given,
        None if slack is None else np.asarray(slack[at]),
    )


def none_slip(backward: BackwardPass, node: Node) -> Slip[Any]:
    says = (
        f"None means that the tape has no path from `{backward.name(node.value)}` to the target. "
        "Here it has one, so there is a number, even if that is 0."
    )
    return Slip("none", None, says, links_of(node.uses))


def _most_telling(gradient: Array, slips: list[Slip[Array]]) -> Index:
    """An element that is not 0 or tiny, and at which the most slips would show."""
    sizes = np.nan_to_num(np.abs(gradient), nan=0, posinf=0)
    shown = sum(np.abs(slip.gives - gradient) > 0.1 * sizes for slip in slips)
    score = shown + (len(slips) + 1) * (sizes > 0.1 * sizes.max())
    return tuple(map(int, np.unravel_index(np.argmax(score), gradient.shape)))


def _wrong(slips: Iterable[Slip[Array]], answer: Array) -> list[Slip[Array | None]]:
    """Without those that give the answer, or repeat an earlier one of their kind."""
    kept: dict[object, Slip[Array | None]] = {}
    right = _rounded(answer)
    for slip in slips:
        if (gives := _rounded(slip.gives)) != right:
            kept.setdefault((slip.kind, gives), slip)
    return list(kept.values())


def _rounded(array: Array) -> tuple[object, ...]:
    """Equal for numbers that differ only by float32's noise, nearly always."""
    return array.shape, *[f"{x + 0.0:.5g}" for x in array.ravel().tolist()]


def _answer_and_slack(backward: BackwardPass, node: Node) -> tuple[Array, Array | None]:
    """Where terms cancel, noise stands for 0, and rounding on paper costs more than usual."""
    assert node.gradient is not None
    others = [np.abs(term.array) for term in (node.seed, node.from_elsewhere) if term]
    sizes = np.asarray(sum([*(_size_of_terms(backward, use) for use in node.uses), *others]))
    is_noise = np.abs(node.gradient.array) < _NOISE * sizes
    answer = np.where(is_noise, 0, node.gradient.array)
    slack = _FOUR_DIGITS * sizes + sum(map(_lost_in_the_rule, node.uses))
    is_needed = np.isfinite(slack).all() and (slack > 2 * _FOUR_DIGITS * np.abs(answer)).any()
    return answer, np.asarray(slack) if is_needed else None


def _size_of_terms(backward: BackwardPass, use: Use) -> Array:
    """What it would send if none of the terms that it adds up were negative."""
    terms = use.sent.array
    if pair := local_rules.factors(use):
        terms = np.abs(pair[0].array) @ np.abs(pair[1].array)
    elif use.is_broadcast:
        slope = local_rules.slope(backward.context.replayer, use, use.index)
        terms = terms if slope is None else use.upstream[0].array * slope
    return local_rules.summed_to(use.operand.shape, np.asarray(np.abs(terms)))


def _lost_in_the_rule(use: Use) -> Array | float:
    if use.record.op.traits.isdisjoint(_CANCELLING):
        return 0.0
    return np.asarray(0.1 * _FOUR_DIGITS * np.abs(use.upstream[0].array))
