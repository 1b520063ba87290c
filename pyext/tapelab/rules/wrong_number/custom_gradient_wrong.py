"""A custom gradient does not follow the chain rule.

It ignores its upstream gradient, returns `None`, NaN or too few values, or raises an error. It must
return the upstream gradient times the slope, once for each argument. With `--check`, you also get a
note if it is not the true derivative.

Faulty:
    square = tf.custom_gradient(lambda x: (x * x, lambda upstream: 2 * x))  # <-
    y = 5 * square(tf.Variable(3.0) + 1)

Sound:
    square = tf.custom_gradient(lambda x: (x * x, lambda upstream: upstream * 2 * x))
    y = 5 * square(tf.Variable(3.0) + 1)
"""

import ast
from collections.abc import Iterator

from tapelab.rules import (
    CallContext,
    Cut,
    Finding,
    Mismatch,
    NotFiniteOp,
    OpRecord,
    Site,
    TraceIndex,
    at,
    rule,
)
from tapelab.source.call_stacks import is_users
from tapelab.trace.facts import BackwardStep, Escape, GradientCall, RuleFailure
from tapelab.trace.numbers import is_zero
from tapelab.trace.op_info import OpInfo
from tapelab.trace.trace import Trace

_KIND = "custom-gradient-wrong"


@rule(_KIND)
def ignores_upstream(context: CallContext) -> Iterator[Finding]:
    is_plain = context.was_seen_whole and context.call.method == "gradient"
    for step in context.call.steps if is_plain else ():
        if step.op.rule and step.op.rule.code and _ignores_upstream(context.trace, step):
            site, function = _function_of(context, step.op)
            yield Finding.at(
                site,
                f"{function} ignores the upstream gradient that it is given, so all that comes "
                f"after `{step.op.name}` drops out of the chain rule.",
                "Multiply what it returns by its argument, the upstream gradient.",
                culprit=step.outputs[0],
                sources=[source for source, _ in context.answered],
            )
            return


@rule(_KIND)
def returns_none(cut: Cut) -> Iterator[Finding]:
    if cut.reason == "custom gradient" and cut.edge.record:
        site, function = _function_of(cut.context, cut.edge.record.op, cut.site)
        message = f"{function} returns None for {cut.parent}."
        yield Finding.at(site, message, f"Have it return a gradient for {cut.parent}.")


@rule(_KIND)
def returns_nan(origin: NotFiniteOp) -> Iterator[Finding]:
    context, record = origin.context, origin.record
    if origin.is_custom:
        site, function = _function_of(context, record.op, context.index.culprit(record))
        fix = "Rewrite its formula so that it stays finite for these inputs."
        yield Finding.at(site, f"{function} returns NaN or inf.", fix, culprit=record.outputs[0].id)


@rule(_KIND)
def is_not_the_derivative(mismatch: Mismatch) -> Iterator[Finding]:
    if record := mismatch.wrong_rule:
        called_at = mismatch.context.index.site(record.call_stack)
        site, function = _function_of(mismatch.context, record.op, called_at)
        yield Finding.at(
            site,
            f"the tape {mismatch.text}, because {function} is not the derivative of what "
            f"`{record.op.name}` computes.",
            "If that is on purpose, as in clipping or a straight-through estimator, all is "
            "well. Otherwise check its formula.",
            culprit=record.outputs[0].id,
        )


@rule(_KIND)
def raises(context: CallContext) -> Iterator[Finding]:
    call, failed = context.call, context.call.failed_rule
    if call.error and failed and (record := context.trace.made_by.get(failed.output or 0)):
        site, function = _function_of(context, record.op, context.site)
        yield Finding.at(
            site,
            f"{function} failed. {call.error}",
            f"It must take one upstream gradient per output of `{record.op.name}`, and return one "
            "gradient (or None) per argument.",
            culprit=failed.output,
            sources=call.sources,
        )


@rule(_KIND)
def is_refused(index: TraceIndex) -> Iterator[Finding]:
    """The run died because tf.custom_gradient would not take what a function returned."""
    trace = index.trace
    is_in_a_call = any(call.error == trace.raised for call in trace.all(GradientCall))
    if (
        any(failure.error == trace.raised for failure in trace.all(RuleFailure))
        and not is_in_a_call
    ):
        site = index.site(trace.raised_at)
        yield Finding.at(
            site,
            f"The custom gradient that {at(site)} calls was refused. {trace.raised}",
            "Return `(result, grad)`. If the function uses variables, `grad` must also take "
            "`variables=None` and return their gradients.",
        )


def _function_of(
    context: CallContext, op: OpInfo, site: Site | None = None
) -> tuple[Site | None, str]:
    """The `return` of the user's gradient function, or else `site`; and words for it."""
    code = op.rule.code if op.rule else None
    if code is not None and is_users(code.co_filename):
        file = context.trace.program.file(code.co_filename)
        lines = [line for _, _, line in code.co_lines() if line] or [code.co_firstlineno]
        returns = [
            n.lineno for n in file.parents if isinstance(n, ast.Return) and n.lineno in lines
        ]
        site = Site(file, max(returns or lines))
    return site, f"the gradient function of `{op.name}` on {at(site)}"


def _ignores_upstream(trace: Trace, step: BackwardStep) -> bool:
    sent = [g for g in step.sent if g is not None and not is_zero(g.numbers)]
    touched = {upstream.id for upstream in step.upstream}
    for record in trace.all(OpRecord) if sent else ():
        if record.during and any(x.id in touched for x in record.inputs):
            touched.update(y.id for y in record.outputs)
    left_for_numpy = any(escape.tensor.id in touched for escape in trace.all(Escape))
    return bool(sent) and not left_for_numpy and touched.isdisjoint(g.id for g in sent)
