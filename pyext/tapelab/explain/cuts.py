"""Why a gradient cannot travel back along one edge."""

import ast

from tapelab.engine.variable import READ
from tapelab.explain.case import Case, Cause, at
from tapelab.explain.flow import Edge
from tapelab.trace import syntax
from tapelab.trace.facts import Escape, Query, Step
from tapelab.trace.numbers import shorten

TAKING_APART = {"StridedSlice", "Slice", "Unpack", "Split", "SplitV", "GatherV2", "GatherNd"}
_SPELT_DIFFERENTLY = {"log": "math.log", "sum": "reduce_sum", "mean": "reduce_mean"}
_SPELT_DIFFERENTLY |= {"max": "reduce_max", "min": "reduce_min", "prod": "reduce_prod"}
_SPELT_DIFFERENTLY |= {"std": "math.reduce_std", "var": "math.reduce_variance", "dot": "tensordot"}
_SPELT_DIFFERENTLY |= {"array": "stack", "concatenate": "concat", "clip": "clip_by_value"}
_SPELT_DIFFERENTLY |= {"log1p": "math.log1p", "power": "pow", "arctan": "atan"}
_SPELT_ALIKE = {"exp", "sqrt", "sin", "cos", "tan", "tanh", "abs", "square", "matmul", "stack"}
_SPELT_ALIKE |= {"maximum", "minimum", "where", "norm", "cumsum", "einsum", "reshape", "pow"}


def cut_kind(case: Case, edge: Edge) -> str | None:
    """The kind of mistake that closes an edge, or None if it is no fault of its own."""
    moment = case.history.moment(edge.fact.time)
    step = edge.step
    match edge.way:
        case "numpy" | "stepwise numpy":
            return "left-tensorflow"
        case "assign":
            return "through-assign"
        case "rewrap":
            return "rewrapped"
        case "earlier" if not case.query.tape.seen_recording:
            return None
    if step is not None:
        if step.op is not READ and case.study.assignment(edge):
            return "through-assign"
        if step.op.name == "StopGradient":
            return "stop-gradient"
        if step.op.name == "Rewrap":
            return "rewrapped"
        is_float = step.outputs[0]._value.dtype.kind == "f"
        if not step.op.has_rule(edge.index) or not is_float:
            return "op-without-gradient"
    if moment == "listening":
        return None
    if moment in ("paused", "forgotten"):
        return "stop-recording" if moment == "paused" else "tape-reset"
    if edge.way == "gradient" or (step is not None and step.during):
        return "inner-gradient-outside-outer-tape"
    if moment == "before":
        return "computed-before-tape"
    takes_apart = step is not None and step.op.name in TAKING_APART
    return "sliced-after-tape" if takes_apart else "computed-after-tape"


def is_plain_read(edge: Edge) -> bool:
    """The read of a variable shares the fate of the operation that it is read for."""
    return edge.step is not None and edge.step.op is READ


def explain_cut(case: Case, edge: Edge, kind: str) -> Cause:
    study = case.study
    site = study.site(edge.place)
    parent, child = study.called(edge.parent), study.called(edge.child)
    block = f"the `with` block of `{case.tape}`"
    if case.query.tape.of_the_cell:
        block = "the cell that the tape recorded"
    match kind:
        case "left-tensorflow":
            assert isinstance(edge.fact, Escape)
            return _left_tensorflow(case, edge, edge.fact)
        case "through-assign":
            assignment = study.assignment(edge)
            assert assignment is not None
            variable = study.called(assignment.variable)
            because = (
                f"{at(site)} assigns to the variable {variable}. An assignment stores the "
                "numbers and forgets how they were computed."
            )
            fix = f"Keep the result in a plain name, with `=`, and use that instead of {variable}."
        case "rewrapped":
            because = (
                f"{at(site)} wraps {parent} in a new variable or constant, which copies "
                "its numbers and starts a history of its own."
            )
            fix = f"Use {parent} as it is: the result of an operation is a tensor already."
        case "stop-gradient":
            because = (
                f"{at(site)} passes {parent} through `tf.stop_gradient`, which makes it a constant."
            )
            fix = f"If the gradient should flow there, use {parent} without `tf.stop_gradient`."
        case "op-without-gradient":
            assert edge.step is not None
            because, fix = _without_gradient(case, edge.step, parent)
        case "stop-recording":
            pause = case.history.event_before(edge.fact.time)
            because = (
                f"{at(site)} computes {child} under `stop_recording`, so the tape never saw it."
            )
            fix = f"Move {site or 'it'} out of the `stop_recording` block."
            site = (study.site(pause.place) if pause else None) or site
        case "tape-reset":
            assert case.history.reset is not None
            made, site = site, study.site(case.history.reset.place)
            because = (
                f"`reset()` on {at(site)} made the tape forget how {at(made)} computed {child}."
            )
            fix = f"Remove the `reset()`, or compute {child} again after it."
        case "inner-gradient-outside-outer-tape":
            inner = edge.step.during if edge.step else edge.fact
            assert isinstance(inner, Query)
            because = (
                f"{at(site)} calls `{case.names.question(inner)}` while `{case.tape}` is not "
                "recording, so the tape never saw that gradient being computed."
            )
            fix = f"Indent that call so that it runs inside {block}."
        case "computed-before-tape":
            because = f"{at(site)} computes {child} from {parent} before the tape starts recording."
            fix = f"Compute {child} inside {block}."
        case "sliced-after-tape":
            because = (
                f"{at(site)} takes {child} out of {parent} after the tape has stopped "
                "recording. Indexing is an operation too."
            )
            fix = f"Take it out inside {block}, or ask `{case.tape}.jacobian` for every element."
        case _:
            because = f"{at(site)} computes {child} after the tape has stopped recording."
            fix = f"Move {site or 'that'} inside {block}."
    return Cause(kind, site, because, fix, cut=edge)


def _left_tensorflow(case: Case, edge: Edge, escape: Escape) -> Cause:
    site, value = case.study.site(escape.place), case.study.called(edge.parent)
    became = "a numpy array" if escape.how == "numpy" else f"a Python {escape.how}"
    because = f"{at(site)} turned {value} into {became}, which the tape cannot follow."
    fix = f"Keep {value} a tensor, and compute with `tf.` functions and operators only."
    node: ast.AST | None = site.node if site else None
    if site and syntax.called(node) == "numpy":  # perhaps on its way into np.something(...)
        node = site.file.parents.get(node) if node else None
        fix = f"Drop the `.numpy()`. {fix}"
    name = syntax.called(node)
    if isinstance(node, ast.Call) and name in ("float", "int"):
        fix = f"Drop the `{name}(...)`. {fix}"
    elif isinstance(node, ast.Call) and name in _SPELT_ALIKE | _SPELT_DIFFERENTLY.keys():
        given = ", ".join(ast.unparse(a).removesuffix(".numpy()") for a in node.args)
        fix = f"Use `tf.{_SPELT_DIFFERENTLY.get(name, name)}({shorten(given, 40)})` there."
    return Cause("left-tensorflow", site, because, fix, cut=edge)


def _without_gradient(case: Case, step: Step, parent: str) -> tuple[str, str]:
    dtype = step.outputs[0].dtype
    what = f"{at(case.study.site(step.place))} computes {case.study.code(step)}"
    if dtype.is_floating:
        return (
            f"{what}, and TensorFlow has no gradient for {step.op.name}.",
            "Use a smooth function instead. To treat the step as if it were not there, wrap it: "
            "`tf.grad_pass_through(tf.round)(x)`.",
        )
    return (
        f"{what}, which turns {parent} into {dtype.name}. Only floats have gradients.",
        "Stay in floats, with a smooth stand-in: `tf.sigmoid` for a comparison, "
        "`tf.nn.softmax` for `argmax`.",
    )
