"""Each op's declaration, as the plain OpInfo that explanations read."""

import functools

from tapelab.engine.autodiff.user_op import UserOp
from tapelab.engine.op import Op
from tapelab.engine.operators.elementwise import Elementwise
from tapelab.engine.operators.list_op import ListOp
from tapelab.ops.catalogue import all_ops
from tapelab.trace.op_info import OpInfo, UserRule


def describe(op: Op) -> OpInfo:
    formulas = [op.formula] if isinstance(op.formula, str) else op.formula
    shown = ", ".join(f"{{{name}}}" for name in op.input_names if name != "like")
    rule = None
    if isinstance(op, UserOp):
        rule = UserRule(getattr(op.source, "__code__", None), op.body_began)
    return OpInfo(
        op.name,
        inputs=tuple(op.input_names),
        written=op.written or f"{op.name}({shown})",
        formulas={i: formulas[i] for i in op.needs},
        needs=op.needs,
        traits=frozenset(op.traits),
        if_flat=op.if_flat,
        if_singular=op.if_singular,
        elementwise=isinstance(op, Elementwise),
        recorded=op.recorded,
        carried=op.carried,
        rule=rule,
        shapes_from=1 if isinstance(op, ListOp) and not op.reads_input(1) else None,
    )


@functools.cache
def info_by_op() -> dict[Op, OpInfo]:
    return {op: describe(op) for op in all_ops()}


@functools.cache
def ordinary_ops() -> frozenset[Op]:
    """Those that make one tensor out of others."""
    return frozenset(op for op in all_ops() if op.input_names and not op.several_outputs)


@functools.cache
def op_by_name() -> dict[str, Op]:
    return {op.name: op for op in all_ops()}


def declared(kernel: str) -> OpInfo | None:
    op = op_by_name().get(kernel)
    return None if op is None else info_by_op()[op]
