"""What can be asked of a gradient that is too large to type: its shape, and its expression."""

from collections.abc import Iterator
from dataclasses import dataclass

from tapelab.analysis.notation import grouped
from tapelab.common.traits import Trait
from tapelab.practice import local_rules, slips
from tapelab.practice.backward_pass import BackwardPass, Node, Use
from tapelab.practice.local_rules import Factor
from tapelab.practice.slips import Mistake, Slip
from tapelab.practice.tasks.number_tasks import none_slip
from tapelab.practice.tasks.task import PiecesTask, Shape, ShapeTask

_MOST_PRODUCTS = 2
_TIMES_UPSTREAM = "{grad} · "
_UPSTREAMS_SHAPE = Mistake(
    "slope", "That is the shape of {upstream}, before it goes back through {op}."
)
_OTHERS_SHAPE = Mistake("operand", "That is the shape of what {op} sends to its other operand.")
_TRANSPOSED_SHAPE = Mistake(
    "transpose", "Those are the right axes in the wrong order, which a missing transpose leaves."
)


def shape_task(backward: BackwardPass, node: Node) -> ShapeTask:
    name, shape = backward.derivative(node.value), node.value.shape
    wrong: dict[Shape, Slip[Shape | None]] = {}
    for use in node.uses:
        for mistake, gives in _wrong_shapes(use):
            if gives != shape:
                wrong.setdefault(gives, mistake.slip(gives, backward, [use]))
    hints = (
        "A gradient has one number for each number of its value.",
        f"`{backward.name(node.value)}` has the shape {shape}.",
        f"{name} has the shape {shape}.",
    )
    found = [*slips.likeliest_first([*wrong.values()]), none_slip(backward, node)]
    return ShapeTask(shape_prompt(name), shape, found, hints)


def shape_prompt(name: str) -> str:
    return f"What is the shape of {name}?"


def _wrong_shapes(use: Use) -> Iterator[tuple[Mistake, Shape]]:
    shape = use.operand.shape
    if pair := local_rules.factors(use):
        yield _TRANSPOSED_SHAPE, (*shape[:-2], shape[-1], shape[-2])
        other = next(factor for factor in pair if not factor.is_upstream)
        yield _OTHERS_SHAPE, other.value.shape
    yield slips.NOT_SUMMED if use.is_broadcast else _UPSTREAMS_SHAPE, use.upstream[0].shape


def pieces_tasks(backward: BackwardPass, uses: list[Use]) -> list[PiecesTask]:
    """For the uses whose rule is a product. Those of `x * x` are alike, and make one task."""
    tasks = [_pieces_task(backward, use) for use in uses]
    distinct = {task.hints: task for task in reversed(tasks) if task}
    return [*reversed(distinct.values())][:_MOST_PRODUCTS]


@dataclass(frozen=True)
class _Product:
    """A rule as two pieces of text, with the pairs that slips would put in their place."""

    operator: str
    right: tuple[str, str]
    wrong: dict[Mistake, tuple[str, str]]
    spare: list[str]  # further pieces to choose from
    hints: tuple[str, str]


def _pieces_task(backward: BackwardPass, use: Use) -> PiecesTask | None:
    g = "upstream" if "g" in map(backward.name, (*use.record.inputs, *use.record.outputs)) else "g"
    product = _of_matrices(backward, use, g) or _of_elements(backward, use, g)
    if product is None:
        return None
    right, pieces = product.right, sorted({*product.right, *product.spare})

    def positions(pair: tuple[str, str]) -> tuple[int, int]:
        return pieces.index(pair[0]), pieces.index(pair[1])

    wrong = [m.slip(positions(x), backward, [use]) for m, x in product.wrong.items() if x != right]
    before = ", before its broadcast copies are summed" if _is_summed(use) else ""
    return PiecesTask(
        f"Put together what {backward.code(use)} sends back to `{backward.name(use.operand)}`"
        f"{before}. Here `{g}` is {backward.derivative(use.user.tensor)}.",
        positions(right),
        slips.likeliest_first(wrong),
        (*product.hints, f"It sends back `{right[0]} {product.operator} {right[1]}`."),
        pieces,
        product.operator,
        commutes=product.operator != "@",
    )


def _of_matrices(backward: BackwardPass, use: Use, g: str) -> _Product | None:
    pair = local_rules.factors(use)
    if pair is None:
        return None
    names = {x: grouped(backward.name(x)) for x in use.record.inputs}

    def texts(factors: tuple[Factor, Factor]) -> tuple[str, str]:
        a, b = ((g if f.is_upstream else names[f.value]) + "ᵀ" * f.is_transposed for f in factors)
        return a, b

    shapes = " @ ".join(f"{f.value.shape}{'ᵀ' * f.is_transposed}" for f in pair)
    hints = (
        "Each factor gets the upstream gradient times the other factor. The shapes say on which "
        "side, and what to transpose.",
        f"The shapes have to fit, as in {shapes}.",
    )
    wrong = {mistake: texts(two) for mistake, two in slips.wrong_products(use, *pair).items()}
    spare = [name + mark for name in (g, *names.values()) for mark in ("", "ᵀ")]
    return _Product("@", texts(pair), wrong, spare, hints)


def _of_elements(backward: BackwardPass, use: Use, g: str) -> _Product | None:
    record, rest = use.record, use.formula.removeprefix(_TIMES_UPSTREAM)
    if not record.op.elementwise or rest == use.formula:
        return None
    slope = local_rules.rule_text(use, backward.name, g, rest)
    spare = [grouped(backward.name(x)) for x in (*record.inputs, *record.outputs)]
    wrong = {slips.VALUE_FOR_UPSTREAM: (spare[-1], slope)}
    if Trait.MULTIPLIES in record.op:
        wrong[slips.OWN_FACTOR] = (g, spare[use.index])
    hints = (
        "Each element gets its upstream gradient times the slope of the operation there.",
        f"The slope of {backward.code(use)} for `{backward.name(use.operand)}` is `{slope}`.",
    )
    return _Product("·", (g, slope), wrong, spare, hints)


def _is_summed(use: Use) -> bool:
    is_batched = local_rules.factors(use) and use.operand.shape[:-2] != use.upstream[0].shape[:-2]
    return use.is_broadcast or bool(is_batched)
