"""Where the NaN or inf in a gradient was born."""

from dataclasses import replace

import numpy as np

from tapelab.explain.case import Case, Share
from tapelab.explain.findings.cause import Cause, at
from tapelab.explain.findings.custom_gradient import rule_site
from tapelab.explain.findings.signal.guards import away_from_the_point, safe_side
from tapelab.source.program import Site
from tapelab.trace.facts import Step, Values
from tapelab.trace.numbers import is_finite, number
from tapelab.trace.values import NEW, Value, summarise
from tapelab.vocabulary import Array, Trait


def _is_finite(value: Value) -> bool:
    return is_finite(value.numbers)


def why_not_finite(case: Case, source: Value) -> Cause | None:
    share = _first_bad_share(case, source.id)
    if share is None:  # a Jacobian, whose backward steps are not kept
        bad = [target for target in case.query.targets if not _is_finite(target)]
        return _born_forwards(case, bad[0]) if bad else _infinite_slope_somewhere(case, source)
    if (choice := _unselected_by(case, share)) is not None:
        return _where_nan(case, share, choice)
    op, step = share.step.op, share.step
    used = [x for i, x in enumerate(step.inputs) if op.keeps_input(i) or op.carried]
    bad = [x for x in (*used, *step.outputs) if not _is_finite(x)]
    if bad and not op.carried:
        return _born_forwards(case, bad[0])
    return _born_backwards(case, step, share.index, share.gradient.array)


def _first_bad_share(case: Case, key: int) -> Share | None:
    """Follow the bad numbers upstream, to the step that was handed good ones."""
    found = None
    while share := next((s for s in case.shares[key] if not _is_finite(s.gradient)), None):
        found = share
        pairs = zip(share.step.outputs, share.backward.upstream, strict=True)
        bad = [output.id for output, upstream in pairs if not _is_finite(upstream)]
        if not bad:
            break
        key = bad[0]
    return found


def _unselected_by(case: Case, share: Share) -> Step | None:
    """The `where` that sent zeros to just the elements that went bad."""
    upstream, gradient = share.backward.upstream[0].array, share.gradient.array
    if upstream.shape == gradient.shape:
        if np.any(upstream[~np.isfinite(gradient)]):
            return None
    elif np.all(upstream):
        return None
    todo, seen = [share.step.outputs[0].id], set()
    while todo:
        for above in case.shares[todo.pop()]:
            if Trait.SELECTS in above.step.op:
                condition = above.step.inputs[0].array
                if not np.all(condition if above.index == 1 else ~condition):
                    return above.step
            if above.step not in seen and not np.all(above.gradient.array):
                seen.add(above.step)
                todo.append(above.step.outputs[0].id)
    return None


def _where_nan(case: Case, share: Share, choice: Step) -> Cause:
    site, made = case.study.culprit(choice), case.study.culprit(share.step)
    elsewhere = f" ({at(made)})" if made and site and made.line != site.line else ""
    fault = "has no finite slope, and 0 × inf is NaN"
    if any(summarise(x.numbers).nans for x in share.step.inputs):
        fault = "is handed NaN, and 0 × NaN is NaN"
    return Cause(
        "where-nan",
        site,
        f"`tf.where` on {at(site)} sends 0 back to the side that it did not select, but that side "
        f"is still differentiated. There {case.study.code(share.step)}{elsewhere} {fault}.",
        safe_side(case, share.step, choice),
        culprit=share.step.outputs[0].id,
    )


def _born_forwards(case: Case, tensor: Value) -> Cause:
    """The bad number was there before the backward pass began."""
    while (step := case.trace.made_by.get(tensor.id)) is not None:
        bad = [x for x in step.inputs if not _is_finite(x)]
        if not bad:
            break
        # The newest was computed; an older one may be a mask that is meant to be -inf.
        tensor = max(bad, key=lambda x: (x.id in case.trace.made_by, x.id))
    if step is None or not step.inputs:
        site, name = case.study.origin(tensor) or case.site, case.study.called(tensor.id)
        return Cause(
            "not-finite-input",
            site,
            f"{name} holds NaN or inf already, before any operation uses it.",
            "Clean the data. If it is a weight, an earlier update was too large: lower the "
            "learning rate.",
            culprit=tensor.id,
        )
    site, code = case.study.culprit(step), case.study.code(step)
    operands = _at_first_bad(step, tensor.array)
    result = number(float(np.ravel(tensor.array)[np.argmin(np.isfinite(tensor.array))]))
    gives = f"{code} on {at(site)} gives {result}{_where(case, step.inputs, operands)}"
    if Trait.GROWS in step.op or (result != "NaN" and _is_large(step.inputs, operands)):
        return _overflow(step, site, f"{gives}: the result is too large for {tensor.dtype.name}.")
    return _singular(case, step, site, f"{gives}, and that spreads to the gradient.")


def _born_backwards(case: Case, step: Step, index: int, gradient: Array) -> Cause:
    site, code = case.study.culprit(step), case.study.code(step)
    if step.op.carried:
        site = rule_site(case, step.op) or site
        because = f"the gradient function of `{step.op.name}` on {at(site)} returns NaN or inf."
        fix = "Rewrite its formula so that it stays finite for these inputs."
        return Cause("custom-gradient-wrong", site, because, fix, culprit=step.outputs[0].id)
    operands = _at_first_bad(step, gradient)
    has_a_pole = Trait.NO_POLE not in step.op
    if has_a_pole and not _is_large(step.inputs, operands):
        there = _where(case, step.inputs, operands)
        return _singular(case, step, site, f"{code} on {at(site)} has no finite slope{there}.")
    dtype = step.inputs[index].dtype.name
    return _overflow(
        step, site, f"the gradient grows too large for {dtype} at {code} on {at(site)}."
    )


def _infinite_slope_somewhere(case: Case, source: Value) -> Cause | None:
    for step in case.history.steps:
        if step.op.elementwise:
            # Ids of their own, so that a tensor that is both inputs gets each slope apart.
            inputs = [Value(NEW - i, x.numbers) for i, x in enumerate(step.inputs)]
            pairs = zip(inputs, step.inputs, strict=True)
            followed = {new.id for new, x in pairs if x.id in case.history.followed}
            alone = [replace(step, inputs=inputs)]
            slopes = case.replayer.backward(alone, followed, step.outputs, [None], inputs)
            for i, slope in enumerate(slopes):
                if slope is not None and not _is_finite(slope):
                    return _born_backwards(case, step, i, slope.array)
    return None


def _at_first_bad(step: Step, bad: Array) -> list[float]:
    """An elementwise op's operands at the first element that went bad."""
    if not step.op.elementwise or bad.shape != step.outputs[0].shape:
        return []
    first = np.argmin(np.isfinite(bad))
    return [_real(np.broadcast_to(x.array, bad.shape).flat[first]) for x in step.inputs]


def _real(element: Array) -> float:
    """A complex number counts by its size."""
    return float(abs(element) if np.iscomplexobj(element) else element)


def _where(case: Case, inputs: Values, operands: list[float]) -> str:
    pairs = [(x, v) for x, v in zip(inputs, operands, strict=False) if not case.trace.is_literal(x)]
    facts = dict.fromkeys(f"{case.study.called(x.id)} is {number(v)}" for x, v in pairs)
    return f" where {' and '.join(facts)}" if facts else ""


def _is_large(inputs: Values, operands: list[float]) -> bool:
    """Whether size, rather than a zero or the edge of a domain, is what went wrong."""
    sizes = (
        np.abs(operands) if operands else np.concatenate([np.ravel(abs(x.array)) for x in inputs])
    )
    return bool(sizes.max(initial=0) > 10 and (not operands or sizes.min() > 0))


def _overflow(step: Step, site: Site | None, because: str) -> Cause:
    fix = (
        "Keep the numbers smaller: scale the inputs, lower the learning rate, or clip the gradient."
    )
    if Trait.GROWS in step.op:
        fix = (
            "Use the stable form of what you compute (`tf.sigmoid`, `tf.nn.softplus`, "
            "`tf.nn.softmax`, `tf.reduce_logsumexp`), or subtract the largest value first."
        )
    return Cause("overflow", site, because, fix, culprit=step.outputs[0].id)


def _singular(case: Case, step: Step, site: Site | None, because: str) -> Cause:
    fix = away_from_the_point(case, step)
    return Cause("singular-point", site, because, fix, culprit=step.outputs[0].id)
