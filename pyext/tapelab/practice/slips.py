"""What each usual slip would give at a node, if all that is upstream of it were right."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import numpy as np

from tapelab.analysis.call_context import CallContext
from tapelab.analysis.graph.scene import Link
from tapelab.common.arrays import Array
from tapelab.common.traits import Trait
from tapelab.practice import local_rules
from tapelab.practice.backward_pass import BackwardPass, Node, Use
from tapelab.practice.local_rules import Factor, summed_to
from tapelab.trace.replayer import Replayer

Answer = TypeVar("Answer")

# Where two slips give the same number, the earlier one is the likelier.
NAMES = {
    "one-path": "a path left out",
    "broadcast": "a broadcast not summed",
    "mean": "a mean and a sum mixed up",
    "transpose": "a missing transpose",
    "sign": "a wrong sign",
    "upstream": "the upstream gradient forgotten",
    "operand": "the other operand's slope",
    "paths-multiplied": "paths multiplied and not added",
    "slope": "the operation's own slope forgotten",
    "custom": "a custom gradient passed over",
    "order": "matrices in the wrong order",
    "forward": "a forward value taken for a gradient",
    "none": "None and a number mixed up",
}
# With more paths than this, a slip on a single one is too unlikely to tell from chance.
_MOST_PATHS = 4


@dataclass(frozen=True)
class Slip(Generic[Answer]):
    kind: str
    gives: Answer
    says: str
    links: list[Link] = field(default_factory=list)


@dataclass(frozen=True)
class Mistake:
    """A wrong way to apply a rule. Its sentence may mention the op, the node and the upstream."""

    kind: str
    sentence: str

    def slip(self, gives: Answer, backward: BackwardPass, uses: Sequence[Use]) -> Slip[Answer]:
        upstream = [backward.derivative(use.user.tensor) for use in uses]
        says = self.sentence.format(
            op=listed([backward.code(use) for use in uses]),
            node=f"`{backward.name(uses[0].operand)}`",
            upstream=listed(upstream),
        )
        return Slip(self.kind, gives, says, links_of(uses))


NO_UPSTREAM = Mistake(
    "upstream",
    "You get that if the upstream gradient is left out at {op}. The chain rule multiplies the "
    "operation's own slope by {upstream}.",
)
NO_SLOPE = Mistake(
    "slope",
    "You get that by passing {upstream} back through {op} unchanged. The operation's own rule has "
    "to be applied to it.",
)
OTHER_SLOPE = Mistake(
    "operand",
    "You get that with the slope of {op} for its other operand. You need its slope for {node}.",
)
OWN_FACTOR = Mistake(
    "operand",
    "You get that by multiplying by {node} itself at {op}. In a product, each factor's gradient "
    "is made from the other factor.",
)
VALUE_FOR_UPSTREAM = Mistake(
    "forward",
    "You get that with the value of {op} in place of its gradient. What travels back is "
    "{upstream}.",
)
NO_MINUS = Mistake("sign", "You get that if the minus sign in the rule of {op} is dropped.")
NOT_SUMMED = Mistake(
    "broadcast",
    "{node} was broadcast in {op}, so each of its numbers was used several times. Add up what "
    "its copies get. A gradient always has the shape of its value.",
)
AVERAGED = Mistake(
    "mean",
    "You get that by averaging over the copies of {node} that were broadcast in {op}. Each copy "
    "is a path of its own, and paths are added.",
)
MEAN_AS_SUM = Mistake(
    "mean",
    "You get that if {op} is taken for a sum. It is a mean, so it also divides by the number of "
    "elements that it averages.",
)
SUM_AS_MEAN = Mistake(
    "mean", "You get that if {op} is taken for a mean. It is a sum, so nothing is divided."
)
NO_TRANSPOSE = Mistake(
    "transpose",
    "You get that if the transpose is left out of the rule of {op}.",
)
TRANSPOSED = Mistake(
    "transpose",
    "You get that with the transpose of what {op} sends back. The gradient's rows and columns "
    "are those of {node}.",
)
WRONG_ORDER = Mistake(
    "order",
    "You get that with the two matrices in the other order at {op}. The order of a matrix "
    "product matters.",
)
THROUGH_THE_BODY = Mistake(
    "custom",
    "You get that by going back through the body of {op}. It has a gradient function of its own, "
    "and the tape calls that in place of the body's rules.",
)

Wrong = Iterator[tuple[Mistake, Array]]


@np.errstate(all="ignore")
def slips_at(backward: BackwardPass, node: Node) -> list[Slip[Array]]:
    """The likeliest first. Some may give the right answer, by chance."""
    assert node.gradient is not None
    name, links = backward.name(node.value), links_of(node.uses)
    sign = "The size is right, but the sign is not. Look for a minus in the rule or upstream."
    value = f"That is the value of `{name}`. Its gradient says how fast the target changes with it."
    slips = [
        *_on_paths(backward, node),
        *_in_rules(backward, node),
        Slip("sign", -node.gradient.array, sign, links),
        Slip("forward", node.value.array, value),
    ]
    return likeliest_first([slip for slip in slips if np.isfinite(slip.gives).all()])


def likeliest_first(slips: list[Slip[Answer]]) -> list[Slip[Answer]]:
    return sorted(slips, key=lambda slip: [*NAMES].index(slip.kind))


def links_of(uses: Sequence[Use]) -> list[Link]:
    return [link for use in uses for link in use.links]


def listed(words: Sequence[str]) -> str:
    *first, last = dict.fromkeys(words)
    if len(first) >= _MOST_PATHS:
        return f"{', '.join(first[:2])} and {len(first) - 1} more"
    return f"{', '.join(first)} and {last}" if first else last


def by_operation(uses: Sequence[Use]) -> list[list[Use]]:
    """`x * x` is one operation, and two uses."""
    groups: dict[object, list[Use]] = {}
    for use in uses:
        groups.setdefault(use.user, []).append(use)
    return list(groups.values())


def _sent(uses: Sequence[Use]) -> Array:
    return np.asarray(sum(use.sent.array for use in uses))


def _rest(node: Node, uses: Sequence[Use]) -> list[Array]:
    """The terms of a gradient, apart from those of these uses."""
    others = [use.sent for use in node.uses if use not in uses]
    return [term.array for term in (*others, node.seed, node.from_elsewhere) if term]


def _on_paths(backward: BackwardPass, node: Node) -> Iterator[Slip[Array]]:
    uses, name = node.uses, f"`{backward.name(node.value)}`"
    groups, singles = by_operation(uses), [[use] for use in uses]
    if uses and _rest(node, uses):
        other = "its own weight as a target" if node.seed else "what the rest of the graph sends"
        yield Slip("one-path", _sent(uses), f"You get that if {other} is left out.")
    if len(uses) < 2:
        return
    count = f"{name} is used {'twice' if len(uses) == 2 else f'{len(uses)} times'}"
    choices = [*groups, *singles] if len(groups) <= _MOST_PATHS else singles[:1] + singles[-1:]
    for kept in [*choices, *([use for use in uses if use not in some] for some in choices)]:
        if missing := [use for use in uses if use not in kept] if kept else []:
            where = listed([backward.code(use) for use in missing])
            part = "a use" if {u.user for u in missing} & {u.user for u in kept} else "its use"
            says = f"{count}, and each use adds to its gradient. You have missed {part} in {where}."
            yield Slip("one-path", _sent(kept), says, links_of(missing))
    for paths in (groups, singles):
        if len(paths) > 1:
            says = (
                f"You get that by multiplying what the paths bring back. {count}: multiply along "
                "a path, and add where paths meet."
            )
            product = np.prod([_sent(path) for path in paths], axis=0)
            yield Slip("paths-multiplied", np.asarray(product), says, links_of(uses))


def _in_rules(backward: BackwardPass, node: Node) -> Iterator[Slip[Array]]:
    """Each mistake, made wherever it can be, and then in one operation at a time."""
    terms: dict[Mistake, dict[Use, Array]] = {}
    for use in node.uses:
        for mistake, term in _mistakes(backward.context, use):
            terms.setdefault(mistake, {})[use] = term
    for mistake, wrong in terms.items():
        groups = by_operation([*wrong])
        for uses in [[*wrong], *groups] if 1 < len(groups) <= _MOST_PATHS else [[*wrong]]:
            parts = [*(wrong[use] for use in uses), *_rest(node, uses)]
            if len({np.shape(part) for part in parts}) == 1:
                yield mistake.slip(np.asarray(sum(parts)), backward, uses)


def _mistakes(context: CallContext, use: Use) -> Wrong:
    op, upstream, replayer = use.record.op, use.upstream[0].array, context.replayer
    if op.carried and (sent := local_rules.sent_by_the_body(context, use)) is not None:
        yield THROUGH_THE_BODY, sent
    if use.formula.startswith("−"):
        yield NO_MINUS, -use.sent.array
    if op.elementwise:
        yield from _in_elementwise(replayer, use)
    elif pair := local_rules.factors(use):
        yield from _in_matrix_product(use, *pair)
    else:
        if Trait.TOTALS in op:
            yield from _in_total(use)
        if len(use.upstream) == 1:
            yield TRANSPOSED if Trait.TRANSPOSES in op else NO_SLOPE, upstream
        if any((g.array != 1).any() for g in use.upstream):
            alone = local_rules.sent_for_ones(replayer, use.record, use.index)
            yield from [(NO_UPSTREAM, alone)] if alone is not None else []


def _in_elementwise(replayer: Replayer, use: Use) -> Wrong:
    record, upstream, shape = use.record, use.upstream[0].array, use.operand.shape
    slope = local_rules.slope(replayer, use, use.index)
    if slope is None:
        return
    yield NO_UPSTREAM, summed_to(shape, slope)
    yield NO_SLOPE, summed_to(shape, upstream)
    yield VALUE_FOR_UPSTREAM, summed_to(shape, record.outputs[0].array * slope)
    if use.is_broadcast:
        yield NOT_SUMMED, upstream * slope
        yield AVERAGED, use.sent.array * use.operand.size / upstream.size
    # The operands are the last two inputs: `where` has its condition before them.
    last = len(record.inputs) - 1
    other = 2 * last - 1 - use.index
    if last and (wrong := local_rules.slope(replayer, use, other)) is not None:
        mistake = OWN_FACTOR if Trait.MULTIPLIES in record.op else OTHER_SLOPE
        yield mistake, summed_to(shape, upstream * wrong)


def _in_total(use: Use) -> Wrong:
    sent, count = use.sent.array, use.sent.size // use.upstream[0].size
    if local_rules.is_a_mean(use):
        yield MEAN_AS_SUM, sent * count
    else:
        yield SUM_AS_MEAN, sent / count


def wrong_products(use: Use, left: Factor, right: Factor) -> dict[Mistake, tuple[Factor, Factor]]:
    """The pairs that are multiplied in place of the right one."""
    plain = [f.flipped() if f.is_transposed else f for f in (left, right)]
    own = [
        f if f.is_upstream else Factor(use.operand, False, f.is_transposed) for f in (left, right)
    ]
    return {
        NO_TRANSPOSE: (plain[0], plain[1]),
        TRANSPOSED: (right.flipped(), left.flipped()),
        WRONG_ORDER: (right, left),
        OWN_FACTOR: (own[0], own[1]),
    }


def _in_matrix_product(use: Use, left: Factor, right: Factor) -> Wrong:
    without = [np.ones_like(f.array) if f.is_upstream else f.array for f in (left, right)]
    pairs = {m: [a.array, b.array] for m, (a, b) in wrong_products(use, left, right).items()}
    for mistake, (a, b) in (pairs | {NO_UPSTREAM: without}).items():
        if a.shape[-1] == b.shape[-2]:
            product = a @ b
            if product.shape[-2:] == use.operand.shape[-2:]:
                yield mistake, summed_to(use.operand.shape, product)
            else:
                yield mistake, product
    if left.value.shape[:-2] or right.value.shape[:-2]:
        yield NOT_SUMMED, left.array @ right.array
