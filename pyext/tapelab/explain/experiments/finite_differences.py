"""--check: each gradient beside central differences of the recording, replayed in float64."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from tapelab.explain.case import Case
from tapelab.explain.dataflow.flow import Edge
from tapelab.explain.experiments.paths import steps_along
from tapelab.explain.findings.cause import Cause, at
from tapelab.explain.findings.custom_gradient import rule_site
from tapelab.explain.findings.paths.cut_path import cut_kind, explain_cut, is_plain_read
from tapelab.explain.findings.tape_misuse import coupled_examples
from tapelab.trace.facts import BackwardStep, Step, Values
from tapelab.trace.numbers import is_finite, largest, number
from tapelab.trace.replayer import ReplayError
from tapelab.trace.values import CannotReplay, Value
from tapelab.vocabulary import Array

MOST_ELEMENTS = 12
MOST_WORK = 2_000_000  # replayed operations for one call
_NUDGE = 1e-6
_TOLERANCE = 2e-3  # of the gradient's largest element; float32 sums are no better


@dataclass(frozen=True)
class Check:
    verdict: Literal["agrees", "differs", "unchecked"]
    text: str
    cause: Cause | None = None


@dataclass(frozen=True)
class _Comparison:
    compared: int
    kinks: int
    worst: tuple[float, float] | None  # the claimed and the measured slope, if they differ


def check_all(case: Case) -> dict[int, Check]:
    query = case.query
    if query.error is not None:
        return {}
    if not (case.trace.is_complete_at(query.time) and query.tape.seen_recording):
        return {s.id: Check("unchecked", "its operations were not recorded") for s in query.sources}
    checks = {}
    budget = MOST_WORK // (3 * case.replayer.slowness * len(query.sources) or 1)
    for source, result in zip(query.sources, query.results, strict=True):
        try:
            checks[source.id] = _check(case, source, result, budget)
        except (ReplayError, CannotReplay) as error:
            checks[source.id] = Check("unchecked", f"the replay failed: {error}")
    return checks


def _check(case: Case, source: Value, result: Value | None, budget: int) -> Check:
    if not source.is_float or (result is not None and not is_finite(result.numbers)):
        return Check("unchecked", "there is no finite gradient to compare")
    edges = _between(case, source)
    if not source.size or (result is None and not edges):
        return Check("unchecked", "no path leads from it to the target")
    if trip := next((edge for edge in edges if "numpy" in edge.way), None):
        where = at(case.study.site(trip.place))
        return Check(
            "unchecked",
            f"the path goes through numpy or Python on {where}, which replay cannot follow",
        )
    steps = steps_along(case, edges)
    if len(steps) > budget or any(edge.way in ("gradient", "earlier") for edge in edges):
        return Check("unchecked", "the path is too long, or part of it was not recorded")
    weights, claimed = _weighted(case, source, result)
    measure = _measurer(case, steps, source, case.query.targets, weights)
    found = _compare(
        measure, source.array, claimed, min(MOST_ELEMENTS, budget // (len(steps) or 1))
    )
    size = source.size
    sample = f" on {found.compared} of {size} elements" if found.compared < size else ""
    if found.worst is None:
        if not found.compared:
            return Check(
                "unchecked",
                "it has no element with a slope that can be measured: each sits on a kink or a "
                "cliff",
            )
        kinks = f"; {found.kinks} at a kink left out" if found.kinks else ""
        return Check("agrees", f"agrees with finite differences{sample}{kinks}")
    claim = "None" if result is None else number(found.worst[0])
    text = f"gives {claim} where finite differences give {number(found.worst[1])}"
    return Check("differs", text, coupled_examples(case) or _blame(case, edges, text))


def _between(case: Case, source: Value) -> list[Edge]:
    """The edges on the ways from a source to the targets. A round's update is no such way."""

    def counts(edge: Edge) -> bool:
        moment = case.history.moment(edge.fact.time)
        if edge.child in case.query.options.stops:
            return False
        if edge.way == "gradient":
            return moment != "listening"
        if edge.step is not None and edge.index >= edge.step.op.carried > 0:
            return False  # the body computes the value, not the rule
        return edge.way in ("op", "carried", "earlier") or moment != "before"

    needed = case.flow.ancestors((target.id for target in case.query.targets), counts)
    between = case.flow.descendants([source.id], lambda e: counts(e) and e.child in needed)
    edges = [e for key in between for e in case.flow.into[key] if e.parent in between and counts(e)]
    return sorted(edges, key=lambda edge: edge.child)


def _weighted(case: Case, source: Value, result: Value | None) -> tuple[list[Array], Array]:
    """Weights that make the targets one number, and the claimed gradient of that number."""
    query = case.query
    if "jacobian" not in query.method:
        weights = [1.0 if seed is None else seed.array for seed in query.seeds]
        return weights, np.zeros_like(source.array) if result is None else result.array
    shape = query.targets[0].shape
    weight = np.random.default_rng(0).uniform(0.5, 1.5, shape)
    if result is None:
        return [weight], np.zeros_like(source.array)
    if query.method == "jacobian":
        return [weight], np.tensordot(weight, result.array, weight.ndim)
    blocks = zip(weight, result.array, strict=True)
    return [weight], np.array([np.tensordot(w, block, w.ndim) for w, block in blocks])


def _wide(tensor: Value) -> Value:
    return Value(tensor.id, tensor.array.astype(np.float64)) if tensor.dtype.kind == "f" else tensor


def _measurer(
    case: Case, steps: Sequence[Step], source: Value, targets: Values, weights: Sequence[Array]
) -> Callable[[Array], float]:
    """The weighted sum of the targets, as a function of a nudge to the source."""
    made = {y.id for step in steps for y in step.outputs}
    fixed = {x.id: _wide(x) for step in steps for x in step.inputs if x.id not in made}
    # A variable can hold other numbers at each read, so each read is nudged.
    reads = [step.outputs[0] for step in steps if step.is_read and step.inputs[0].id == source.id]

    def measure(nudge: Array) -> float:
        nudged = {x.id: Value(x.id, _wide(x).array + nudge) for x in (source, *reads)}
        values = case.replayer.forward(steps, fixed | nudged, wide=True)
        pairs = zip(targets, weights, strict=True)
        return sum(float(np.sum(values.get(t.id, t).array * w)) for t, w in pairs)

    return measure


def _compare(measure: Callable[[Array], float], x: Array, claimed: Array, most: int) -> _Comparison:
    centre, scale = measure(np.zeros(x.shape)), largest(claimed)
    tolerance = max(_TOLERANCE, 50 * float(np.finfo(x.dtype).eps))  # float16 needs more
    compared, kinks, worst, worst_gap = 0, 0, None, 0.0
    for index in _sample(claimed, most):
        size = _NUDGE * max(abs(float(np.ravel(x)[index])), 1e-4)
        nudge = np.zeros(x.shape)
        nudge.flat[index] = size
        left, right = (centre - measure(-nudge)) / size, (measure(nudge) - centre) / size
        slope, claim = (left + right) / 2, float(np.broadcast_to(claimed, x.shape).flat[index])
        # What rounding may do to the gradient in its own dtype, and to our differences.
        slack = tolerance * max(scale, abs(slope)) + 1e-5 + 1e-15 * abs(centre) / size
        if not abs(left - right) <= slack:
            kinks += 1
            continue
        compared += 1
        if abs(claim - slope) > max(slack, worst_gap):
            worst, worst_gap = (claim, slope), abs(claim - slope)
    return _Comparison(compared, kinks, worst)


def _sample(claimed: Array, most: int) -> list[int]:
    """The largest element, and others drawn in a way that is the same on every run."""
    if claimed.size <= most:
        return list(range(claimed.size))
    drawn = np.random.default_rng(0).choice(claimed.size, most, replace=False)
    return list(dict.fromkeys([int(np.argmax(np.abs(claimed))), *map(int, drawn)]))[:most]


def _blame(case: Case, edges: list[Edge], mismatch: str) -> Cause:
    taken = {backward.outputs[0]: backward for backward in case.query.steps}
    for step in {edge.step: None for edge in reversed(edges) if edge.way == "carried"}:
        assert step is not None
        backward = taken.get(step.outputs[0].id)
        # A Jacobian keeps no backward steps, so there the rule is the suspect by default.
        if _rule_differs(case, backward) if backward else not taken:
            site, name = rule_site(case, step.op) or case.study.site(step.place), step.op.name
            return Cause(
                "custom-gradient-wrong",
                site,
                f"the tape {mismatch}, because the gradient function of `{name}` on {at(site)} "
                f"is not the derivative of what `{name}` computes.",
                "If that is on purpose, as in clipping or a straight-through estimator, all is "
                "well. Otherwise check its formula.",
                "note",
                culprit=step.outputs[0].id,
            )
    for edge in edges:
        if edge.way != "carried" and not is_plain_read(edge) and (kind := cut_kind(case, edge)):
            cut = explain_cut(case, edge, kind)
            return replace(
                cut, because=f"the tape {mismatch}, because {cut.because}", severity="note"
            )
    return Cause(
        "check-mismatch",
        case.site,
        f"the tape {mismatch}, and no custom gradient or cut explains that.",
        "Rounding can do this. Try the same code in `tf.float64`.",
        "note",
    )


def _rule_differs(case: Case, backward: BackwardStep) -> bool:
    """Check one custom rule by itself, against its own body."""
    step = case.trace.made_by[backward.outputs[0]]
    results, weights = step.inputs[: step.op.carried], [g.array for g in backward.upstream]
    for argument, sent in _arguments(case, step, backward):
        others = {x.id for x in step.inputs[step.op.carried :]} - {argument.id}
        needed = case.flow.ancestors((y.id for y in results), lambda e: e.way in ("op", "carried"))
        body = case.flow.descendants([argument.id], lambda e, n=needed - others: e.child in n)  # type: ignore[misc]
        steps = {case.trace.made_by[key]: None for key in sorted(body - {argument.id})}
        measure = _measurer(case, list(steps), argument, results, weights)
        if _compare(measure, argument.array, sent, MOST_ELEMENTS).worst is not None:
            return True
    return False


def _arguments(case: Case, step: Step, backward: BackwardStep) -> Iterator[tuple[Value, Array]]:
    """The followed arguments of a custom rule, each with what the rule sent it."""
    for x, sent in list(zip(step.inputs, backward.sent, strict=False))[step.op.carried :]:
        if x.id in case.history.followed:
            yield x, np.zeros_like(x.array) if sent is None else sent.array
