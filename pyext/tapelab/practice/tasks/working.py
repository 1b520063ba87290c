"""What it takes to work out a gradient on paper, or one element of it: numbers and a formula."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tapelab.analysis.notation import added, grouped
from tapelab.common.arrays import Array
from tapelab.common.traits import Trait
from tapelab.practice import local_rules
from tapelab.practice.backward_pass import BackwardPass, Node, Use
from tapelab.practice.local_rules import Factor, rule_text
from tapelab.practice.tasks.task import Given
from tapelab.trace.numbers import brief, number
from tapelab.trace.values import Value

Index = tuple[int | slice, ...]

# A table of so many numbers can be read, and a sum of so many products can be done by hand.
MOST_GIVEN, _MOST_TERMS = 24, 10
_MOST_PRODUCTS = 12  # in a whole product of matrices
_MOST_FORMULAS = 6
_ALL = slice(None)
_ANY_RULE = "An operation sends back its upstream gradient times its own slope."
_RULES = {
    Trait.ADDS: "A sum hands its upstream gradient to each term unchanged.",
    Trait.SUBTRACTS: "A difference is like a sum, with a minus for what is taken away.",
    Trait.MULTIPLIES: "Each factor gets the upstream gradient times the other factor.",
    Trait.CONTRACTS: "Each factor gets the upstream gradient times the other factor.",
    Trait.TOTALS: "A sum hands its gradient whole to each element, and a mean shares it out.",
    Trait.COPIES: "A copy, or a read of a variable, hands its gradient on unchanged.",
    Trait.REARRANGES: "Each number's gradient goes back to where that number came from.",
    Trait.TAKES_APART: "Each number's gradient goes back to its place, and the rest get 0.",
}
# These work on each row of classes by itself.
_ROW_BY_ROW = {Trait.NORMALISES, Trait.LOG_NORMALISES, Trait.MEASURES_ERROR}


@dataclass(frozen=True)
class Working:
    given: Given
    numbers: str  # the rule, with those numbers in it


def rule(backward: BackwardPass, node: Node) -> str:
    """The chain rule at a node: in words, and on a second line in names."""
    words = [*dict.fromkeys(_in_words(backward, use) for use in node.uses)][:2]
    if len(node.uses) + len(_other_terms(node)) > 1:
        words.append("Where paths meet, they are added.")
    terms = [_formula(backward, use) for use in node.uses[:_MOST_FORMULAS]]
    terms += ["…"] * (len(node.uses) > _MOST_FORMULAS) + [*_other_terms(node)]
    return f"{' '.join(words)}\n{backward.derivative(node.value)} = {added(terms)}"


def working(backward: BackwardPass, node: Node, at: Index | None = None) -> Working | None:
    """For the whole gradient, or the element `at`. None if that takes too many numbers."""
    given: Given = {}
    terms = []
    for use in node.uses:
        part = _whole(backward, use) if at is None else _one_element(backward, use, at)
        if part is None:
            return None
        given |= part.given
        terms.append(part.numbers)
    for words, value in _other_terms(node).items():
        given[words] = value.array if at is None else value.array[at]
        terms.append(_text(given[words]))
    return Working(given, added(terms))


def indexed(name: str, at: Index) -> str:
    inside = ", ".join(":" if isinstance(i, slice) else str(i) for i in at)
    return f"{grouped(name)}[{inside}]" if any(isinstance(i, int) for i in at) else name


def _other_terms(node: Node) -> dict[str, Value]:
    terms = {"its own weight": node.seed, "the rest of the graph's part": node.from_elsewhere}
    return {words: value for words, value in terms.items() if value}


def _in_words(backward: BackwardPass, use: Use) -> str:
    op = use.record.op
    if op.rule:
        return (
            f"{backward.code(use)} has a gradient function, which stands in for its body's rules."
        )
    words = next((text for trait, text in _RULES.items() if trait in op), _ANY_RULE)
    if not use.is_broadcast:
        return words
    axes = local_rules.broadcast_axes(use.operand.shape, use.record.outputs[0].shape)
    over = f"{'axes' if axes[1:] else 'axis'} {', '.join(map(str, axes))}"
    return f"{words} The copies of a broadcast value are summed, here over {over}."


def _formula(backward: BackwardPass, use: Use) -> str:
    upstream = ", ".join(map(backward.derivative, use.record.outputs[:_MOST_FORMULAS]))
    upstream = f"({upstream})" if "{grad} /" in use.formula else upstream
    return _summed(use, rule_text(use, backward.name, upstream, _template(use)))


def _template(use: Use) -> str:
    return use.formula.removesuffix(", among zeros")  # which the words say, once for all uses


def _summed(use: Use, text: str) -> str:
    return f"sum({text})" if use.is_broadcast else text


def _text(array: Array) -> str:
    return brief(np.asarray(array), MOST_GIVEN)


def _needed(backward: BackwardPass, use: Use) -> dict[str, Value]:
    """By name. A lone number that is typed in the code has none, and shows in the equation."""
    outputs = map(backward.derivative, use.record.outputs)
    operands = [x for x in local_rules.operands(use) if x.size > 1 or backward.scene.value_of(x.id)]
    return dict(zip(outputs, use.upstream, strict=True)) | {backward.name(x): x for x in operands}


def _whole(backward: BackwardPass, use: Use) -> Working | None:
    needed = _needed(backward, use)
    pair = local_rules.factors(use)
    products = use.operand.size * pair[0].array.shape[-1] if pair else 0
    if products > _MOST_PRODUCTS or any(value.size > MOST_GIVEN for value in needed.values()):
        return None
    upstream = ", ".join(grouped(_text(gradient.array)) for gradient in use.upstream)
    template = _template(use)
    if local_rules.is_a_mean(use):
        count = use.operand.size // use.upstream[0].size
        template = f"({{grad}} / {count}) repeated to the shape of {{x}}"
    template = template.replace("the shape of {x}", f"the shape {use.operand.shape}")
    numbers = rule_text(use, lambda x: brief(x.numbers, MOST_GIVEN), upstream, template)
    return Working({name: value.array for name, value in needed.items()}, _summed(use, numbers))


def _one_element(backward: BackwardPass, use: Use, at: Index) -> Working | None:
    op, pair = use.record.op, local_rules.factors(use)
    if op.elementwise:
        return _of_elementwise(backward, use, at)
    if pair and all(len(factor.value.shape) == 2 for factor in pair):
        return _of_matrix_product(backward, use, pair, at)
    if op.traits & _ROW_BY_ROW and len(at) == 2 and use.record.attrs.get("axis", 1) in (1, -1):
        return _of_row(backward, use, at)
    is_total = op.traits & {Trait.TOTALS, Trait.COPIES, Trait.CASTS} and len(use.upstream) == 1
    if is_total and (total := _of_total(backward, use, at)):
        return total
    whole = _whole(backward, use)
    return whole and Working(whole.given, indexed(whole.numbers, at))


def _of_row(backward: BackwardPass, use: Use, at: Index) -> Working | None:
    def index(value: Value) -> Index:
        return (at[0], _ALL)[: len(value.shape)]

    if use.operand.shape[1] > _MOST_TERMS:
        return None
    row = _at(backward, use, index)
    return Working(row.given, indexed(row.numbers, at[1:]))


def _at(backward: BackwardPass, use: Use, index: Callable[[Value], Index]) -> Working:
    """The rule, applied to a part of each value."""

    def write(value: Value) -> str:
        return _text(value.array[index(value)])

    needed = _needed(backward, use).items()
    given = {indexed(name, index(x)): x.array[index(x)] for name, x in needed}
    return Working(given, _summed(use, rule_text(use, write, grouped(write(use.upstream[0])))))


def _of_elementwise(backward: BackwardPass, use: Use, at: Index) -> Working | None:
    result = use.record.outputs[0].shape
    spread = local_rules.broadcast_axes(use.operand.shape, result)
    padded = (0,) * (len(result) - len(at)) + at
    reached = [_ALL if axis in spread and result[axis] > 1 else i for axis, i in enumerate(padded)]

    def index(value: Value) -> Index:
        own = reached[len(reached) - len(value.shape) :]
        return tuple(i if length > 1 else 0 for i, length in zip(own, value.shape, strict=True))

    is_short = use.upstream[0].array[tuple(reached)].size <= _MOST_TERMS
    return _at(backward, use, index) if is_short else None


def _of_matrix_product(
    backward: BackwardPass, use: Use, pair: tuple[Factor, Factor], at: Index
) -> Working | None:
    """A row of the left factor, times a column of the right one."""
    if pair[0].array.shape[1] > _MOST_TERMS:
        return None
    given, vectors = {}, []
    for factor, index in zip(pair, [(at[0], _ALL), (_ALL, at[1])], strict=True):
        is_upstream, own = factor.is_upstream, index[::-1] if factor.is_transposed else index
        name = backward.derivative(use.user.tensor) if is_upstream else backward.name(factor.value)
        given[indexed(name, own)] = vector = factor.value.array[own]
        vectors.append([grouped(number(x)) for x in vector.tolist()])
    return Working(given, " + ".join(f"{a} · {b}" for a, b in zip(*vectors, strict=True)))


def _of_total(backward: BackwardPass, use: Use, at: Index) -> Working | None:
    """Where it is plain which element of the upstream gradient reaches this one."""
    upstream, name = use.upstream[0].array, backward.derivative(use.user.tensor)
    if upstream.size == use.operand.size:
        position = np.arange(upstream.size).reshape(use.operand.shape)[at]
        own = tuple(map(int, np.unravel_index(position, upstream.shape)))
        name, element = indexed(name, own), upstream[own]
    elif upstream.min() == upstream.max():
        name, element = f"each element of {name}" if upstream.ndim else name, upstream.flat[0]
    else:
        return None
    shares = use.operand.size // upstream.size if local_rules.is_a_mean(use) else 1
    return Working({name: element}, _text(element) + f" / {shares}" * (shares > 1))
