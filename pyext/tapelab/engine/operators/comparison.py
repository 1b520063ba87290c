"""Comparing, combining truth values, and choosing by them."""

import operator
from typing import Any

import numpy as np

from tapelab.common.traits import Trait
from tapelab.engine.apply import apply
from tapelab.engine.errors import InvalidArgumentError
from tapelab.engine.operators.convert import alike, to_tensor
from tapelab.engine.operators.elementwise import ANYTHING, BOOLEANS, NUMBERS, Elementwise
from tapelab.engine.tensor import Tensor


def _test(name: str, sign: str, forward: Any, takes: str = NUMBERS) -> Elementwise:
    """An op that answers True or False, and so has no gradient."""
    written = f"{{a}} {sign} {{b}}"
    return Elementwise(name, inputs="a b", forward=forward, written=written, takes=takes)


equal = _test("Equal", "==", operator.eq, ANYTHING)
not_equal = _test("NotEqual", "!=", operator.ne, ANYTHING)
less = _test("Less", "<", operator.lt)
less_equal = _test("LessEqual", "<=", operator.le)
greater = _test("Greater", ">", operator.gt)
greater_equal = _test("GreaterEqual", ">=", operator.ge)
logical_and = _test("LogicalAnd", "&", np.logical_and, BOOLEANS)
logical_or = _test("LogicalOr", "|", np.logical_or, BOOLEANS)
logical_xor = _test("LogicalXor", "^", np.logical_xor, BOOLEANS)
logical_not = Elementwise("LogicalNot", forward=np.logical_not, written="~{x}", takes=BOOLEANS)

SELECT = Elementwise(
    "SelectV2",
    inputs="condition a b",
    forward=np.where,
    backward=(
        None,
        lambda grad, condition: where(condition, grad, 0),
        lambda grad, condition: where(condition, 0, grad),
    ),
    formula=("", "where({condition}, {grad}, 0)", "where({condition}, 0, {grad})"),
    written="where({condition}, {a}, {b})",
    traits=[Trait.SELECTS, Trait.NEVER_FLAT],
)


def where(condition: Any, a: Any, b: Any) -> Tensor:
    condition = to_tensor(condition)
    if not condition.dtype.is_bool:
        raise InvalidArgumentError(
            f"The condition of where must be bool, not {condition.dtype.name}. "
            "Compare it with something, as in x > 0."
        )
    return apply(SELECT, condition, *alike("where", a, b))


def compare(a: Any, b: Any, same: bool) -> Any:
    """`a == b` or `a != b`. Unlike tf.equal, these take shapes that do not fit as unequal."""
    if b is None:
        return not same
    a, b = alike("Equal" if same else "NotEqual", a, b)
    sizes = zip(a._value.shape[::-1], b._value.shape[::-1], strict=False)
    if any(m != n and 1 not in (m, n) for m, n in sizes):
        return to_tensor(not same)
    return (equal if same else not_equal)(a, b)
