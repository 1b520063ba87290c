"""What can be asked of a gradient that is too large to type: its shape, and its expression."""

from collections.abc import Iterator

from tapelab.analysis.notation import grouped
from tapelab.common.traits import Trait
from tapelab.practice import local_rules, slips
from tapelab.practice.backward_pass import BackwardPass, Node, Use
from tapelab.practice.local_rules import Factor
from tapelab.practice.number_tasks import none_slip
from tapelab.practice.slips import Mistake, Slip
from tapelab.practice.tasks import PiecesTask, Shape, ShapeTask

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


def pieces_tasks(backward: BackwardPass, node: Node) -> list[PiecesTask]:
    """For the uses whose rule is a product. Those of `x * x` are alike, and make one task."""
    tasks = [_pieces_task(backward, node, use) for use in node.uses]
    distinct = {task.hints: task for task in reversed(tasks) if task}
    return [*reversed(distinct.values())][:_MOST_PRODUCTS]


def _pieces_task(backward: BackwardPass, node: Node, use: Use) -> PiecesTask | None:
    record, rest = use.record, use.formula.removeprefix(_TIMES_UPSTREAM)
    names = [backward.name(x) for x in (*record.inputs, *record.outputs)]
    g = "upstream" if "g" in names else "g"

    def text(factor: Factor) -> str:
        name = g if factor.is_upstream else grouped(backward.name(factor.value))
        return name + "ᵀ" * factor.is_transposed

    if pair := local_rules.factors(use):
        operator, right = "@", (text(pair[0]), text(pair[1]))
        products = slips.wrong_products(use, *pair)
        wrong = {mistake: (text(a), text(b)) for mistake, (a, b) in products.items()}
        spare = [
            text(f) for both in products.values() for one in both for f in (one, one.flipped())
        ]
        shapes = " @ ".join(f"{f.value.shape}{'ᵀ' * f.is_transposed}" for f in pair)
        numbers = f"The shapes have to fit, as in {shapes}."
    elif record.op.elementwise and rest != use.formula:
        slope = local_rules.rule_text(use, backward.name, g, rest)
        operator, right, spare = "·", (g, slope), [grouped(name) for name in names]
        wrong = {slips.VALUE_FOR_UPSTREAM: (spare[-1], slope)}
        if Trait.MULTIPLIES in record.op:
            wrong[slips.OWN_FACTOR] = (g, spare[use.index])
        numbers = f"The slope of {backward.code(use)} for `{names[use.index]}` is `{slope}`."
    else:
        return None
    pieces = sorted({*right, *spare})

    def positions(product: tuple[str, str]) -> tuple[int, int]:
        return pieces.index(product[0]), pieces.index(product[1])

    upstream = backward.derivative(use.user.tensor)
    before = ", before its broadcast copies are summed" if _is_summed(use) else ""
    return PiecesTask(
        f"Put together what {backward.code(use)} sends back to `{backward.name(node.value)}`"
        f"{before}. Here `{g}` is {upstream}.",
        positions(right),
        slips.likeliest_first(
            [m.slip(positions(two), backward, [use]) for m, two in wrong.items() if two != right]
        ),
        (_RULES[operator], numbers, f"It sends back `{right[0]} {operator} {right[1]}`."),
        pieces,
        operator,
        commutes=operator != "@",
    )


_RULES = {
    "@": "Each factor gets the upstream gradient times the other factor. The shapes say on which "
    "side, and what to transpose.",
    "·": "Each element gets its upstream gradient times the slope of the operation there.",
}


def _is_summed(use: Use) -> bool:
    is_batched = local_rules.factors(use) and use.operand.shape[:-2] != use.upstream[0].shape[:-2]
    return use.is_broadcast or bool(is_batched)
