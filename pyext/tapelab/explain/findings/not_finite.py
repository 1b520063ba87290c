"""Where the NaN or inf in a gradient was born."""

import numpy as np

from tapelab.engine.op import Tensors
from tapelab.engine.operators.comparison import SELECT
from tapelab.engine.operators.elementwise import Elementwise
from tapelab.engine.tensor import Array, Tensor
from tapelab.explain.case import Case, Cause, Share, at
from tapelab.explain.findings.custom_gradient import rule_site
from tapelab.source.program import Site
from tapelab.trace.facts import Step
from tapelab.trace.numbers import number

_GROWING = ("Exp", "Expm1", "Sinh", "Cosh")


def is_finite(*tensors: Tensor) -> bool:
    return all(np.isfinite(tensor._value).all() for tensor in tensors)


def why_not_finite(case: Case, source: Tensor) -> Cause | None:
    share = _first_bad_share(case, source._id)
    if share is None:  # a Jacobian, whose backward steps are not kept
        bad = [target for target in case.query.targets if not is_finite(target)]
        return _born_forwards(case, bad[0]) if bad else _infinite_slope_somewhere(case, source)
    if (choice := _unselected_by(case, share)) is not None:
        return _where_nan(case, share, choice)
    op, step = share.step.op, share.step
    used = [x for i, x in enumerate(step.inputs) if op.keeps_input(i) or op.carried]
    bad = [x for x in (*used, *step.outputs) if not is_finite(x)]
    if bad and not op.carried:
        return _born_forwards(case, bad[0])
    return _born_backwards(case, step, share.index, share.gradient._value)


def _first_bad_share(case: Case, key: int) -> Share | None:
    """Follow the bad numbers upstream, to the step that was handed good ones."""
    found = None
    while share := next((s for s in case.shares[key] if not is_finite(s.gradient)), None):
        found = share
        pairs = zip(share.step.outputs, share.backward.upstream, strict=True)
        bad = [output._id for output, upstream in pairs if not is_finite(upstream)]
        if not bad:
            break
        key = bad[0]
    return found


def _unselected_by(case: Case, share: Share) -> Step | None:
    """The `where` that sent zeros to just the elements that went bad."""
    upstream, gradient = share.backward.upstream[0]._value, share.gradient._value
    if upstream.shape == gradient.shape:
        if np.any(upstream[~np.isfinite(gradient)]):
            return None
    elif np.all(upstream):
        return None
    todo, seen = [share.step.outputs[0]._id], set()
    while todo:
        for above in case.shares[todo.pop()]:
            if above.step.op is SELECT:
                condition = above.step.inputs[0]._value
                if not np.all(condition if above.index == 1 else ~condition):
                    return above.step
            if above.step not in seen and not np.all(above.gradient._value):
                seen.add(above.step)
                todo.append(above.step.outputs[0]._id)
    return None


def _where_nan(case: Case, share: Share, choice: Step) -> Cause:
    site, made = case.study.site(choice.place), case.study.site(share.step.place)
    operand = case.names.symbol(share.step.inputs[share.index])
    elsewhere = f" ({at(made)})" if made and site and made.line != site.line else ""
    fault = "has no finite slope, and 0 × inf is NaN"
    if any(np.isnan(x._value).any() for x in share.step.inputs):
        fault = "is handed NaN, and 0 × NaN is NaN"
    return Cause(
        "where-nan",
        site,
        f"`tf.where` on {at(site)} sends 0 back to the side that it did not select, but that side "
        f"is still differentiated. There {case.study.code(share.step)}{elsewhere} {fault}.",
        f"Make the input safe first: `safe = tf.where(condition, {operand}, 1.0)`, and use "
        "`safe` in that side.",
        culprit=share.step.outputs[0]._id,
    )


def _born_forwards(case: Case, tensor: Tensor) -> Cause:
    """The bad number was there before the backward pass began."""
    while (step := case.trace.made_by.get(tensor._id)) is not None:
        bad = [x for x in step.inputs if not is_finite(x)]
        if not bad:
            break
        # The newest was computed; an older one may be a mask that is meant to be -inf.
        tensor = max(bad, key=lambda x: (x._id in case.trace.made_by, x._id))
    if step is None or not step.inputs:
        site, name = case.study.origin(tensor) or case.site, case.study.called(tensor._id)
        return Cause(
            "not-finite-input",
            site,
            f"{name} holds NaN or inf already, before any operation uses it.",
            "Clean the data. If it is a weight, an earlier update was too large: lower the "
            "learning rate.",
            culprit=tensor._id,
        )
    site, code = case.study.site(step.place), case.study.code(step)
    operands = _at_first_bad(step, tensor._value)
    result = number(float(np.ravel(tensor._value)[np.argmin(np.isfinite(tensor._value))]))
    gives = f"{code} on {at(site)} gives {result}{_where(case, step.inputs, operands)}"
    if step.op.name in _GROWING or (result != "NaN" and _is_large(step.inputs, operands)):
        return _overflow(step, site, f"{gives}: the result is too large for {tensor.dtype.name}.")
    return _singular(step, site, f"{gives}, and that spreads to the gradient.")


def _born_backwards(case: Case, step: Step, index: int, gradient: Array) -> Cause:
    site, code = case.study.site(step.place), case.study.code(step)
    if step.op.carried:
        site = rule_site(case, step.op) or site
        because = f"the gradient function of `{step.op.name}` on {at(site)} returns NaN or inf."
        fix = "Rewrite its formula so that it stays finite for these inputs."
        return Cause("custom-gradient-wrong", site, because, fix, culprit=step.outputs[0]._id)
    operands = _at_first_bad(step, gradient)
    has_a_pole = step.op.name not in ("Mul", "MatMul", "AddV2", "Square", *_GROWING)
    if has_a_pole and not _is_large(step.inputs, operands):
        there = _where(case, step.inputs, operands)
        return _singular(step, site, f"{code} on {at(site)} has no finite slope{there}.")
    dtype = step.inputs[index].dtype.name
    return _overflow(
        step, site, f"the gradient grows too large for {dtype} at {code} on {at(site)}."
    )


def _infinite_slope_somewhere(case: Case, source: Tensor) -> Cause | None:
    for step in case.history.steps:
        if isinstance(step.op, Elementwise):
            ones = [Tensor(np.ones_like(y._value)) for y in step.outputs]
            slopes = step.op.backward(
                ones, step.inputs, step.outputs, step.attrs, case.history.followed
            )
            for i, slope in enumerate(slopes):
                if slope is not None and not is_finite(slope):
                    return _born_backwards(case, step, i, slope._value)
    return None


def _at_first_bad(step: Step, bad: Array) -> list[float]:
    """An elementwise op's operands at the first element that went bad."""
    if not isinstance(step.op, Elementwise) or bad.shape != step.outputs[0]._value.shape:
        return []
    first = np.argmin(np.isfinite(bad))
    return [float(np.broadcast_to(x._value, bad.shape).flat[first]) for x in step.inputs]


def _where(case: Case, inputs: Tensors, operands: list[float]) -> str:
    pairs = [(x, v) for x, v in zip(inputs, operands, strict=False) if not case.trace.is_literal(x)]
    facts = dict.fromkeys(f"{case.study.called(x._id)} is {number(v)}" for x, v in pairs)
    return f" where {' and '.join(facts)}" if facts else ""


def _is_large(inputs: Tensors, operands: list[float]) -> bool:
    """Whether size, rather than a zero or the edge of a domain, is what went wrong."""
    sizes = (
        np.abs(operands) if operands else np.concatenate([np.ravel(abs(x._value)) for x in inputs])
    )
    return bool(sizes.max(initial=0) > 10 and (not operands or sizes.min() > 0))


def _overflow(step: Step, site: Site | None, because: str) -> Cause:
    fix = (
        "Keep the numbers smaller: scale the inputs, lower the learning rate, or clip the gradient."
    )
    if step.op.name in _GROWING:
        fix = (
            "Use the stable form of what you compute (`tf.sigmoid`, `tf.nn.softplus`, "
            "`tf.nn.softmax`, `tf.reduce_logsumexp`), or subtract the largest value first."
        )
    return Cause("overflow", site, because, fix, culprit=step.outputs[0]._id)


def _singular(step: Step, site: Site | None, because: str) -> Cause:
    fix = "Keep the input away from that point, as in `x + 1e-6` or `tf.maximum(x, 1e-6)`."
    if step.op.name in ("Log", "Sqrt", "Rsqrt", "Pow") and np.any(step.inputs[0]._value < 0):
        fix = "It is not defined below 0. Keep the input positive, as in `tf.maximum(x, 1e-6)`."
    elif step.op.name == "Log":
        fix += " For probabilities, work from the logits with `tf.nn.log_softmax`."
    return Cause("singular-point", site, because, fix, culprit=step.outputs[0]._id)
