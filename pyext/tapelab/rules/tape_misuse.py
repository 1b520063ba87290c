"""Mistakes in how a tape is asked, most of which raise an error."""

import ast
from collections.abc import Iterator

import numpy as np

from tapelab.analysis.call_context import CallContext
from tapelab.analysis.dataflow.python_flow import follow
from tapelab.analysis.trace_index import TraceIndex
from tapelab.common.traits import Trait
from tapelab.rules.cause import Cause, at
from tapelab.rules.custom_gradient import rule_site
from tapelab.source import syntax
from tapelab.trace.facts import Escape, GradientCall, TapeEvent, has_users_rule
from tapelab.trace.numbers import largest
from tapelab.trace.values import NEW, Value


def why_it_raised(context: CallContext) -> Cause | None:
    call = context.call
    assert call.error is not None
    if call.found_it_used_up:
        return _used_twice(context)
    if wrong := wrong_output_gradients(context):
        return wrong
    failed = call.failed_rule
    if (
        failed
        and failed.output is not None
        and (record := context.trace.made_by.get(failed.output))
    ):
        op = record.op
        site = rule_site(context, op) or context.site
        return Cause(
            "custom-gradient-wrong",
            site,
            f"The gradient function of `{op.name}` on {at(site)} failed. {call.error}",
            f"It must take one upstream gradient per output of `{op.name}`, and return one "
            "gradient (or None) per argument.",
            culprit=failed.output,
        )
    return None


def _used_twice(context: CallContext) -> Cause:
    asked = [
        q for q in context.trace.all(GradientCall) if q.tape is context.call.tape and q.by_code
    ]
    first = next((context.index.site(q.call_stack) for q in asked if q.error is None), None)
    when = f"on {at(first)}" if first else "in an earlier cell"
    is_same_line = first is not None and str(first) == str(context.site)
    second = "The next call there" if is_same_line else f"The call on {at(context.site)}"
    keep = (
        "`%%tape --persistent`"
        if context.call.tape.of_the_cell
        else "`tf.GradientTape(persistent=True)`"
    )
    return Cause(
        "tape-used-twice",
        context.site,
        f"`{context.tape}` is not persistent, so its first answer, {when}, used it up. "
        f"{second} finds it empty.",
        f"Ask for all sources in one call, as a list, or use {keep}.",
    )


def wrong_output_gradients(context: CallContext) -> Cause | None:
    call, seeds = context.call, context.call.options.weights
    if seeds is None:
        return None
    if len(seeds) != len(call.targets):
        because = (
            f"`output_gradients` on {at(context.site)} has {len(seeds)} entries for "
            f"{len(call.targets)} target(s): a Python list means one entry per target."
        )
        fix = "Give one tensor per target, as in `output_gradients=tf.constant([...])`."
        return Cause("output-gradients-shape", context.site, because, fix)
    for target, seed in zip(call.targets, seeds, strict=True):
        shape = () if seed is None else seed.shape
        if shape != target.shape and (shape or call.error):
            name = context.index.called(target.id)
            return Cause(
                "output-gradients-shape",
                context.site,
                f"`output_gradients` on {at(context.site)} has shape {shape}, but it weights the "
                f"target, and {name} has shape {target.shape}.",
                f"Give it the shape of {name}, as `tf.ones_like({name.strip('`')})` has.",
                culprit=target.id,
            )
    return None


def no_sources(context: CallContext) -> Cause | None:
    if context.call.sources or not context.call.by_code:
        return None
    return Cause(
        "no-sources",
        context.site,
        f"The call on {at(context.site)} was given no sources, so it returns nothing.",
        "A Keras layer has no variables until its first call: read `trainable_variables` after it.",
    )


def summed_targets(context: CallContext) -> Cause | None:
    call = context.call
    count = sum(target.size for target in call.targets)
    is_weighted = call.options.weights is not None
    if count < 2 or is_weighted or "jacobian" in call.method or _is_elementwise(context):
        return None
    site = context.site or context.index.origin(call.targets[0])
    return Cause(
        "summed-targets",
        site,
        f"{context.target} has {count} elements, so each gradient is that of their sum.",
        f"For one gradient per element, use `{context.tape}.jacobian`.",
        "note",
    )


def _is_elementwise(context: CallContext) -> bool:
    """Then the sum loses nothing: each element of the source has one of the target."""
    shapes = {x.shape for x in (*context.call.targets, *context.call.sources)}
    ops = [step.op for step in context.call.steps]
    one_each = len(shapes) == 1 and len(context.call.targets) == 1
    return one_each and all(
        op.elementwise or Trait.READS_VARIABLE in op or op.carried for op in ops
    )


def coupled_examples(context: CallContext) -> Cause | None:
    """batch_jacobian takes it that each example's output depends on its own input alone."""
    call = context.call
    if call.method != "batch_jacobian":
        return None
    target, records = call.targets[0], context.history.records
    if not target.size or has_users_rule(records):
        return None
    for example in {0, target.shape[0] - 1}:
        seed = np.zeros(target.shape, target.dtype)
        seed[example] = np.random.default_rng(0).uniform(0.5, 1.5, target.shape[1:])
        (sent,) = context.replayer.backward(
            records, context.history.followed, call.targets, [Value(NEW, seed)], call.sources
        )
        if sent is not None and largest(np.delete(sent.numbers, example, axis=0)) > 0:
            return Cause(
                "coupled-examples",
                context.site,
                f"Example {example} of {context.target} depends on other examples of "
                f"{context.index.called(call.sources[0].id)}, so `batch_jacobian` on "
                f"{at(context.site)} "
                "adds their derivatives into each example's block.",
                f"Use `{context.tape}.jacobian`, which keeps them apart, or take out what mixes "
                "the batch.",
            )
    return None


def entered_twice(index: TraceIndex) -> Iterator[Cause]:
    for event in index.trace.all(TapeEvent):
        if event.change == "enter twice" and event.time > index.trace.start:
            site, name = index.site(event.call_stack), index.names.tape(event.tape)
            yield Cause(
                "tape-re-entered",
                site,
                f"`{name}` is recording already when {at(site)} enters it again.",
                "Remove the inner `with`. To nest tapes, make a second `tf.GradientTape()`.",
            )


def target_is_no_tensor(index: TraceIndex) -> Iterator[Cause]:
    """The run died in a gradient call, because its target had left TensorFlow for good."""
    program = index.trace.program
    failed = program.site(index.trace.raised_at)
    if failed is None or syntax.called(failed.node) not in ("gradient", "jacobian"):
        return
    assert isinstance(failed.node, ast.Call)
    target = syntax.argument(failed.node, 0, "target")
    ends = {failed.node, *index.flow.round_trips.tensor_sites}
    by_stack = {program.stack(escape.call_stack): escape for escape in index.trace.all(Escape)}
    for stack, escape in by_stack.items():
        arrivals = follow(program, stack.sites, ends).arrivals if stack.sites else []
        if target is not None and any(carrier.node is target for _, carrier in arrivals):
            yield Cause(
                "left-tensorflow",
                stack.site,
                f"The target `{ast.unparse(target)}` is not a tensor: {at(stack.site)} handed "
                f"{index.called(escape.tensor.id)} to numpy or Python, which the tape cannot "
                "follow.",
                "Compute it with `tf.` functions and operators only.",
            )
            return
