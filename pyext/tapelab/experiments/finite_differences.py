"""--check: each gradient beside central differences of the recording, replayed in float64."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tapelab.analysis.call_context import CallContext
from tapelab.analysis.dataflow.flow import Edge
from tapelab.analysis.symptoms.cuts import Cut, why_cut
from tapelab.analysis.symptoms.symptom import Symptom
from tapelab.analysis.wording import at
from tapelab.common.arrays import Array
from tapelab.experiments.paths import records_along
from tapelab.trace.facts import BackwardStep, OpRecord, Values
from tapelab.trace.numbers import is_finite, largest, number
from tapelab.trace.replayer import ReplayError
from tapelab.trace.values import CannotReplay, Value

MOST_ELEMENTS = 12
MOST_WORK = 2_000_000  # replayed operations for one call
_NUDGE = 1e-6
_TOLERANCE = 2e-3  # of the gradient's largest element; float32 sums are no better


@dataclass(eq=False)
class Mismatch(Symptom):
    """Finite differences give another gradient, and no cut lies on the path."""

    text: str
    wrong_rule: OpRecord | None  # an op whose custom gradient is not its derivative


@dataclass(frozen=True)
class Check:
    verdict: Literal["agrees", "differs", "unchecked"]
    text: str
    symptom: Symptom | None = None


@dataclass(frozen=True)
class _Comparison:
    compared: int
    kinks: int
    worst: tuple[float, float] | None  # the claimed and the measured slope, if they differ


def check_all(context: CallContext) -> dict[int, Check]:
    call = context.call
    if call.error is not None:
        return {}
    if not (context.trace.is_complete_at(call.time) and call.tape.seen_recording):
        return {s.id: Check("unchecked", "its operations were not recorded") for s in call.sources}
    checks = {}
    budget = MOST_WORK // (3 * context.replayer.slowness * len(call.sources) or 1)
    for source, result in zip(call.sources, call.results, strict=True):
        try:
            checks[source.id] = _check(context, source, result, budget)
        except (ReplayError, CannotReplay) as error:
            checks[source.id] = Check("unchecked", f"the replay failed: {error}")
    return checks


def _check(context: CallContext, source: Value, result: Value | None, budget: int) -> Check:
    if not source.is_float or (result is not None and not is_finite(result.numbers)):
        return Check("unchecked", "there is no finite gradient to compare")
    edges = _between(context, source)
    if not source.size or (result is None and not edges):
        return Check("unchecked", "no path leads from it to the target")
    if trip := next((edge for edge in edges if "numpy" in edge.kind), None):
        where = at(context.index.site(trip.call_stack))
        return Check(
            "unchecked",
            f"the path goes through numpy or Python on {where}, which replay cannot follow",
        )
    records = records_along(context, edges)
    if len(records) > budget or any(edge.kind in ("gradient", "earlier") for edge in edges):
        return Check("unchecked", "the path is too long, or part of it was not recorded")
    weights, claimed = _weighted(context, source, result)
    measure = _measurer(context, records, source, context.call.targets, weights)
    found = _compare(
        measure, source.array, claimed, min(MOST_ELEMENTS, budget // (len(records) or 1))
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
    return Check("differs", text, _blame(context, source, edges, text))


def _between(context: CallContext, source: Value) -> list[Edge]:
    """The edges on the ways from a source to the targets. A round's update is no such way."""

    def counts(edge: Edge) -> bool:
        phase = context.history.phase(edge.fact.time)
        if edge.child in context.call.options.stops:
            return False
        if edge.kind == "gradient":
            return phase != "recording"
        if edge.record is not None and edge.index >= edge.record.op.carried > 0:
            return False  # the body computes the value, not the rule
        return edge.kind in ("op", "carried", "earlier") or phase != "before"

    needed = context.flow.ancestors((target.id for target in context.call.targets), counts)
    between = context.flow.descendants([source.id], lambda e: counts(e) and e.child in needed)
    edges = [
        e for key in between for e in context.flow.into[key] if e.parent in between and counts(e)
    ]
    return sorted(edges, key=lambda edge: edge.child)


def _weighted(
    context: CallContext, source: Value, result: Value | None
) -> tuple[list[Array], Array]:
    """Weights that make the targets one number, and the claimed gradient of that number."""
    call = context.call
    if "jacobian" not in call.method:
        weights = [1.0 if seed is None else seed.array for seed in call.seeds]
        return weights, np.zeros_like(source.array) if result is None else result.array
    shape = call.targets[0].shape
    weight = np.random.default_rng(0).uniform(0.5, 1.5, shape)
    if result is None:
        return [weight], np.zeros_like(source.array)
    if call.method == "jacobian":
        return [weight], np.tensordot(weight, result.array, weight.ndim)
    blocks = zip(weight, result.array, strict=True)
    return [weight], np.array([np.tensordot(w, block, w.ndim) for w, block in blocks])


def _wide(tensor: Value) -> Value:
    return Value(tensor.id, tensor.array.astype(np.float64)) if tensor.dtype.kind == "f" else tensor


def _measurer(
    context: CallContext,
    records: Sequence[OpRecord],
    source: Value,
    targets: Values,
    weights: Sequence[Array],
) -> Callable[[Array], float]:
    """The weighted sum of the targets, as a function of a nudge to the source."""
    made = {y.id for record in records for y in record.outputs}
    fixed = {x.id: _wide(x) for record in records for x in record.inputs if x.id not in made}
    # A variable can hold other numbers at each read, so each read is nudged.
    reads = [
        record.outputs[0]
        for record in records
        if record.is_read and record.inputs[0].id == source.id
    ]

    def measure(nudge: Array) -> float:
        nudged = {x.id: Value(x.id, _wide(x).array + nudge) for x in (source, *reads)}
        values = context.replayer.forward(records, fixed | nudged, wide=True)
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


def _blame(context: CallContext, source: Value, edges: list[Edge], text: str) -> Symptom:
    words, taken = "differs from finite differences", {b.outputs[0]: b for b in context.call.steps}
    for record in {e.record: None for e in reversed(edges) if e.record and e.kind == "carried"}:
        backward = taken.get(record.outputs[0].id)
        # A Jacobian keeps no backward steps, so there the rule is the suspect by default.
        if _rule_differs(context, backward) if backward else not taken:
            return Mismatch(context, [source], words, text, record, may_be_meant=True)
    for edge in (e for e in edges if e.kind != "carried" and not e.is_read):
        if reason := why_cut(context, edge):
            return Cut(context, [source], words, edge, reason, may_be_meant=True, measurement=text)
    return Mismatch(context, [source], words, text, None, may_be_meant=True)


def _rule_differs(context: CallContext, backward: BackwardStep) -> bool:
    """Check one custom rule by itself, against its own body."""
    record = context.trace.made_by[backward.outputs[0]]
    results, weights = record.inputs[: record.op.carried], [g.array for g in backward.upstream]
    for argument, sent in _arguments(context, record, backward):
        others = {x.id for x in record.inputs[record.op.carried :]} - {argument.id}
        needed = context.flow.ancestors(
            (y.id for y in results), lambda e: e.kind in ("op", "carried")
        )
        body = context.flow.descendants([argument.id], lambda e, n=needed - others: e.child in n)  # type: ignore[misc]
        records = {context.trace.made_by[key]: None for key in sorted(body - {argument.id})}
        measure = _measurer(context, list(records), argument, results, weights)
        if _compare(measure, argument.array, sent, MOST_ELEMENTS).worst is not None:
            return True
    return False


def _arguments(
    context: CallContext, record: OpRecord, backward: BackwardStep
) -> Iterator[tuple[Value, Array]]:
    """The followed arguments of a custom rule, each with what the rule sent it."""
    for x, sent in list(zip(record.inputs, backward.sent, strict=False))[record.op.carried :]:
        if x.id in context.history.followed:
            yield x, np.zeros_like(x.array) if sent is None else sent.array
