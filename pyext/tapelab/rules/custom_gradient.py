"""What can be told about a user's gradient function from the facts alone."""

import ast
from collections.abc import Iterator

from tapelab.analysis.call_context import CallContext
from tapelab.analysis.trace_index import TraceIndex
from tapelab.rules.cause import Cause, at
from tapelab.source.call_stacks import is_users
from tapelab.source.program import Site
from tapelab.trace.facts import BackwardStep, Escape, GradientCall, OpRecord, RuleFailure
from tapelab.trace.numbers import is_zero
from tapelab.trace.op_info import OpInfo


def rule_site(context: CallContext, op: OpInfo) -> Site | None:
    """The `return` of the user's gradient function."""
    code = op.rule.code if op.rule else None
    if code is None or not is_users(code.co_filename):
        return None
    file = context.trace.program.file(code.co_filename)
    lines = [line for _, _, line in code.co_lines() if line]
    last = max(lines, default=code.co_firstlineno)
    returns = [n for n in file.parents if isinstance(n, ast.Return) and n.lineno in lines]
    return Site(file, max((node.lineno for node in returns), default=last))


def ignoring_upstream(context: CallContext) -> Iterator[Cause]:
    """Rules whose answer was computed without the gradient that they were handed."""
    seen: set[object] = set()
    for backward in context.call.steps:
        op = backward.op
        code = op.rule.code if op.rule else None
        if code is not None and code not in seen and _ignores_upstream(context, backward):
            seen.add(code)
            yield upstream_ignored(context, op, backward.outputs[0])


def upstream_ignored(context: CallContext, op: OpInfo, output: int) -> Cause:
    site = rule_site(context, op)
    return Cause(
        "custom-gradient-wrong",
        site,
        f"the gradient function of `{op.name}` on {at(site)} ignores the upstream gradient that "
        f"it is given, so all that comes after `{op.name}` drops out of the chain rule.",
        "Multiply what it returns by its argument, the upstream gradient.",
        culprit=output,
    )


def refused_function(index: TraceIndex) -> Iterator[Cause]:
    """The run died because tf.custom_gradient would not take what a function returned."""
    trace = index.trace
    is_told = any(call.error == trace.raised for call in trace.all(GradientCall))
    if any(failure.error == trace.raised for failure in trace.all(RuleFailure)) and not is_told:
        site = index.site(trace.raised_at)
        yield Cause(
            "custom-gradient-wrong",
            site,
            f"The custom gradient that {at(site)} calls was refused. {trace.raised}",
            "Return `(result, grad)`. If the function uses variables, `grad` must also take "
            "`variables=None` and return their gradients.",
        )


def _ignores_upstream(context: CallContext, backward: BackwardStep) -> bool:
    sent = [g for g in backward.sent if g is not None and not is_zero(g.numbers)]
    touched = {upstream.id for upstream in backward.upstream}
    if not sent or context.call.method != "gradient":
        return False
    for record in context.trace.all(OpRecord):
        if record.during and any(x.id in touched for x in record.inputs):
            touched.update(y.id for y in record.outputs)
    left_for_numpy = any(escape.tensor.id in touched for escape in context.trace.all(Escape))
    return not left_for_numpy and touched.isdisjoint(g.id for g in sent)
