"""Mistakes in how a tape is asked, most of which raise an error."""

import ast
from collections.abc import Iterator

import numpy as np

from tapelab.explain.case import Case
from tapelab.explain.dataflow.python_flow import follow
from tapelab.explain.findings.cause import Cause, at
from tapelab.explain.findings.custom_gradient import rule_site
from tapelab.explain.study import Study
from tapelab.source import syntax
from tapelab.trace.facts import Escape, Query, TapeEvent, has_users_rule
from tapelab.trace.numbers import largest
from tapelab.trace.values import NEW, Value
from tapelab.vocabulary import Trait


def why_it_raised(case: Case) -> Cause | None:
    query = case.query
    assert query.error is not None
    if query.found_it_used_up:
        return _used_twice(case)
    if wrong := wrong_output_gradients(case):
        return wrong
    failed = query.failed_rule
    if failed and failed.output is not None and (step := case.trace.made_by.get(failed.output)):
        op = step.op
        site = rule_site(case, op) or case.site
        return Cause(
            "custom-gradient-wrong",
            site,
            f"The gradient function of `{op.name}` on {at(site)} failed. {query.error}",
            f"It must take one upstream gradient per output of `{op.name}`, and return one "
            "gradient (or None) per argument.",
            culprit=failed.output,
        )
    return None


def _used_twice(case: Case) -> Cause:
    asked = [q for q in case.trace.all(Query) if q.tape is case.query.tape and q.by_code]
    first = next((case.study.site(q.place) for q in asked if q.error is None), None)
    when = f"on {at(first)}" if first else "in an earlier cell"
    is_same_line = first is not None and str(first) == str(case.site)
    second = "The next call there" if is_same_line else f"The call on {at(case.site)}"
    keep = (
        "`%%tape --persistent`"
        if case.query.tape.of_the_cell
        else "`tf.GradientTape(persistent=True)`"
    )
    return Cause(
        "tape-used-twice",
        case.site,
        f"`{case.tape}` is not persistent, so its first answer, {when}, used it up. "
        f"{second} finds it empty.",
        f"Ask for all sources in one call, as a list, or use {keep}.",
    )


def wrong_output_gradients(case: Case) -> Cause | None:
    query, seeds = case.query, case.query.options.weights
    if seeds is None:
        return None
    if len(seeds) != len(query.targets):
        because = (
            f"`output_gradients` on {at(case.site)} has {len(seeds)} entries for "
            f"{len(query.targets)} target(s): a Python list means one entry per target."
        )
        fix = "Give one tensor per target, as in `output_gradients=tf.constant([...])`."
        return Cause("output-gradients-shape", case.site, because, fix)
    for target, seed in zip(query.targets, seeds, strict=True):
        shape = () if seed is None else seed.shape
        if shape != target.shape and (shape or query.error):
            name = case.study.called(target.id)
            return Cause(
                "output-gradients-shape",
                case.site,
                f"`output_gradients` on {at(case.site)} has shape {shape}, but it weights the "
                f"target, and {name} has shape {target.shape}.",
                f"Give it the shape of {name}, as `tf.ones_like({name.strip('`')})` has.",
                culprit=target.id,
            )
    return None


def no_sources(case: Case) -> Cause | None:
    if case.query.sources or not case.query.by_code:
        return None
    return Cause(
        "no-sources",
        case.site,
        f"The call on {at(case.site)} was given no sources, so it returns nothing.",
        "A Keras layer has no variables until its first call: read `trainable_variables` after it.",
    )


def summed_targets(case: Case) -> Cause | None:
    query = case.query
    count = sum(target.size for target in query.targets)
    is_weighted = query.options.weights is not None
    if count < 2 or is_weighted or "jacobian" in query.method or _is_elementwise(case):
        return None
    site = case.site or case.study.origin(query.targets[0])
    return Cause(
        "summed-targets",
        site,
        f"{case.target} has {count} elements, so each gradient is that of their sum.",
        f"For one gradient per element, use `{case.tape}.jacobian`.",
        "note",
    )


def _is_elementwise(case: Case) -> bool:
    """Then the sum loses nothing: each element of the source has one of the target."""
    shapes = {x.shape for x in (*case.query.targets, *case.query.sources)}
    ops = [step.op for step in case.query.steps]
    one_each = len(shapes) == 1 and len(case.query.targets) == 1
    return one_each and all(
        op.elementwise or Trait.READS_VARIABLE in op or op.carried for op in ops
    )


def coupled_examples(case: Case) -> Cause | None:
    """batch_jacobian takes it that each example's output depends on its own input alone."""
    query = case.query
    if query.method != "batch_jacobian":
        return None
    target, steps = query.targets[0], case.history.steps
    if not target.size or has_users_rule(steps):
        return None
    for example in {0, target.shape[0] - 1}:
        seed = np.zeros(target.shape, target.dtype)
        seed[example] = np.random.default_rng(0).uniform(0.5, 1.5, target.shape[1:])
        (sent,) = case.replayer.backward(
            steps, case.history.followed, query.targets, [Value(NEW, seed)], query.sources
        )
        if sent is not None and largest(np.delete(sent.numbers, example, axis=0)) > 0:
            return Cause(
                "coupled-examples",
                case.site,
                f"Example {example} of {case.target} depends on other examples of "
                f"{case.study.called(query.sources[0].id)}, so `batch_jacobian` on "
                f"{at(case.site)} "
                "adds their derivatives into each example's block.",
                f"Use `{case.tape}.jacobian`, which keeps them apart, or take out what mixes "
                "the batch.",
            )
    return None


def entered_twice(study: Study) -> Iterator[Cause]:
    for event in study.trace.all(TapeEvent):
        if event.change == "enter twice" and event.time > study.trace.start:
            site, name = study.site(event.place), study.names.tape(event.tape)
            yield Cause(
                "tape-re-entered",
                site,
                f"`{name}` is recording already when {at(site)} enters it again.",
                "Remove the inner `with`. To nest tapes, make a second `tf.GradientTape()`.",
            )


def target_is_no_tensor(study: Study) -> Iterator[Cause]:
    """The run died in a gradient call, because its target had left TensorFlow for good."""
    program = study.trace.program
    failed = program.site(study.trace.raised_at)
    if failed is None or syntax.called(failed.node) not in ("gradient", "jacobian"):
        return
    assert isinstance(failed.node, ast.Call)
    target = syntax.argument(failed.node, 0, "target")
    ends = {failed.node, *study.flow.round_trips.tensor_sites}
    by_stack = {program.stack(escape.place): escape for escape in study.trace.all(Escape)}
    for stack, escape in by_stack.items():
        arrivals = follow(program, stack.sites, ends).arrivals if stack.sites else []
        if target is not None and any(carrier.node is target for _, carrier in arrivals):
            yield Cause(
                "left-tensorflow",
                stack.site,
                f"The target `{ast.unparse(target)}` is not a tensor: {at(stack.site)} handed "
                f"{study.called(escape.tensor.id)} to numpy or Python, which the tape cannot "
                "follow.",
                "Compute it with `tf.` functions and operators only.",
            )
            return
