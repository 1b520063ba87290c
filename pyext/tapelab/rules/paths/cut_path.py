"""Why a gradient cannot travel back along one edge."""

import ast

from tapelab.analysis.call_context import CallContext
from tapelab.analysis.dataflow.flow import Edge
from tapelab.common.traits import Trait
from tapelab.rules.cause import Cause, at
from tapelab.rules.paths.left_tensorflow import left_tensorflow
from tapelab.rules.rewrites import engine_at, filled, operands_of, rewritten, write_or
from tapelab.source import syntax
from tapelab.source.program import File, Site
from tapelab.trace.facts import Escape, GradientCall, OpRecord


def cut_kind(context: CallContext, edge: Edge) -> str | None:
    """The kind of mistake that closes an edge, or None if it is no fault of its own."""
    moment = context.history.moment(edge.fact.time)
    record = edge.record
    match edge.way:
        case "numpy" | "stepwise numpy":
            return "left-tensorflow"
        case "assign":
            return "through-assign"
        case "rewrap":
            return "rewrapped"
        case "earlier" if not context.call.tape.seen_recording:
            return None
    if record is not None:
        if not record.is_read and context.index.assignment(edge):
            return "through-assign"
        if Trait.STOPS_GRADIENT in record.op:
            return "stop-gradient"
        if Trait.REWRAPS in record.op:
            return "rewrapped"
        is_float = record.outputs[0].is_float
        if not record.op.has_rule(edge.index) or not is_float:
            return "op-without-gradient"
    if moment == "listening":
        return "computed-in-another-thread" if edge.way == "earlier" else None
    if moment in ("paused", "forgotten"):
        return "stop-recording" if moment == "paused" else "tape-reset"
    if edge.way == "gradient" or (record is not None and record.during):
        return "inner-gradient-outside-outer-tape"
    if moment == "before":
        return "computed-before-tape"
    takes_apart = record is not None and Trait.TAKES_APART in record.op
    return "sliced-after-tape" if takes_apart else "computed-after-tape"


def is_plain_read(edge: Edge) -> bool:
    """The read of a variable shares the fate of the operation that it is read for."""
    return edge.record is not None and edge.record.is_read


def explain_cut(context: CallContext, edge: Edge, kind: str) -> Cause:
    index = context.index
    site = index.site(edge.call_stack)
    parent, child = index.called(edge.parent), index.called(edge.child)
    block = f"the `with` block of `{context.tape}`"
    if context.call.tape.of_the_cell:
        block = "the `%%tape` cell"
    elif context.trace.program.stack(context.call.tape.call_stack).is_keras_own:
        block = "`call` or the loss function, which Keras runs on its tape"
    match kind:
        case "left-tensorflow":
            assert isinstance(edge.fact, Escape)
            return left_tensorflow(context, edge, edge.fact)
        case "through-assign":
            assignment = index.assignment(edge)
            assert assignment is not None
            variable = index.called(assignment.variable)
            because = (
                f"{at(site)} assigns to the variable {variable}. An assignment stores the "
                "numbers and forgets how they were computed."
            )
            fix = f"Keep the result in a plain name, with `=`, and use that instead of {variable}."
        case "rewrapped":
            because, fix = _rewrapped(site, parent)
        case "stop-gradient":
            because = (
                f"{at(site)} passes {parent} through `tf.stop_gradient`, which makes it a constant."
            )
            fix = f"If the gradient should flow there, use {parent} without `tf.stop_gradient`."
        case "op-without-gradient":
            assert edge.record is not None
            because, fix = _without_gradient(context, edge.record, parent)
            site = index.culprit(edge.record)
        case "stop-recording":
            pause = context.history.event_before(edge.fact.time)
            because = (
                f"{at(site)} computes {child} under `stop_recording`, so the tape never saw it."
            )
            fix = f"Move {site or 'it'} out of the `stop_recording` block."
            site = (index.site(pause.call_stack) if pause else None) or site
        case "tape-reset":
            assert context.history.reset is not None
            made, site = site, index.site(context.history.reset.call_stack)
            because = (
                f"`reset()` on {at(site)} made the tape forget how {at(made)} computed {child}."
            )
            fix = f"Remove the `reset()`, or compute {child} again after it."
        case "inner-gradient-outside-outer-tape":
            inner = edge.record.during if edge.record else edge.fact
            assert isinstance(inner, GradientCall)
            because = (
                f"{at(site)} calls `{context.names.question(inner)}` while `{context.tape}` is not "
                "recording, so the tape never saw that gradient being computed."
            )
            fix = f"Indent that call so that it runs inside {block}."
        case "computed-before-tape":
            child = index.called(_result_of_the_line(context, edge))
            because = f"{at(site)} computes {child} from {parent} before the tape starts recording."
            fix = f"Compute {child} inside {block}."
        case "computed-in-another-thread":
            because = (
                f"{at(site)} computes {child} in another thread, and a tape hears only its own."
            )
            fix = "Open the tape in the thread that does the work."
        case "sliced-after-tape":
            because = (
                f"{at(site)} takes {child} out of {parent} after the tape has stopped "
                "recording. Indexing is an operation too."
            )
            fix = f"Take it out inside {block}, or ask `{context.tape}.jacobian` for every element."
        case _:
            because = f"{at(site)} computes {child} after the tape has stopped recording."
            is_in_the_call = str(site) == str(context.site)
            fix = f"Move {child if is_in_the_call or not site else site} inside {block}."
    return Cause(kind, site, because, fix, cut=edge)


def _rewrapped(site: Site | None, parent: str) -> tuple[str, str]:
    given = syntax.argument(site.node if site else None, 0, "initial_value", "value")
    fix = f"Use {parent} as it is: the result of an operation is a tensor already."
    if isinstance(given, (ast.List, ast.Tuple)):
        parent, fix = "a list of tensors", "Join them with `tf.stack([...])` instead."
    because = (
        f"{at(site)} wraps {parent} in a new variable or constant, which copies the numbers and "
        "starts a history of its own."
    )
    return because, fix


def _result_of_the_line(context: CallContext, edge: Edge) -> int:
    """What the user's line made of this step: `pred`, and not a product inside `model(x)`."""

    def lines(e: Edge) -> list[tuple[File, int]]:
        return [(site.file, site.line) for site in context.trace.program.stack(e.call_stack).sites]

    here = lines(edge)
    made = context.flow.descendants([edge.child], lambda e: lines(e) == here)
    known = made & context.trace.tensors.keys()
    return min(
        (k for k in known if context.names.name(context.trace.tensors[k])), default=edge.child
    )


def _without_gradient(context: CallContext, record: OpRecord, parent: str) -> tuple[str, str]:
    dtype = record.outputs[0].dtype
    what = f"{at(context.index.culprit(record))} computes {context.index.code(record)}"
    if record.op.if_cut:
        return f"{what}, and TensorFlow has no gradient for that.", record.op.if_cut
    if record.outputs[0].is_float:
        return (
            f"{what}, and TensorFlow has no gradient for {record.op.name}.",
            write_or(
                _passed_through(context, record),
                "Use a smooth function instead. To treat the step as if it were not there, wrap "
                "its function in `tf.grad_pass_through`",
            ),
        )
    return (
        f"{what}, which turns {parent} into {dtype.name}. Only floats have gradients.",
        "Stay in floats, with a smooth stand-in: `tf.sigmoid` for a comparison, "
        "`tf.nn.softmax` for `argmax`.",
    )


def _passed_through(context: CallContext, record: OpRecord) -> str | None:
    site = context.index.site(record.call_stack)
    tf, call = engine_at(context.trace, site), site.node if site else None
    if not (tf and isinstance(call, ast.Call) and record.op.elementwise):
        return None
    wrapped = filled("tf.grad_pass_through(f)", tf=tf, f=call.func)
    return (
        rewritten(site, {call.func: wrapped})
        if len(operands_of(context.index, record)) == 1
        else None
    )
