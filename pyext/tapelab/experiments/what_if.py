"""Another target, or another value for a source: the recording replayed, the user's code not."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tapelab.analysis.call_context import CallContext
from tapelab.analysis.dataflow.flow import Edge, is_op
from tapelab.analysis.wording import at
from tapelab.experiments.paths import records_along
from tapelab.trace.facts import Escape, GradientCall, Options, Values
from tapelab.trace.replayer import ReplayError
from tapelab.trace.values import CannotReplay, Value

MOST_STEPS = 5_000
_CURVE_POINTS = 41
_CURVE_WORK = 40_000


@dataclass(frozen=True)
class Nudge:
    source: Value
    value: float

    @property
    def moved(self) -> Value:
        return Value(self.source.id, np.full_like(self.source.array, self.value)[()])


def reach(source: Value) -> tuple[float, float]:
    """The range over which a scalar's slider moves."""
    value = float(source.array.item())
    half = max(2.0, abs(value)) if abs(value) >= 0.01 or value == 0 else 10 * abs(value)
    return value - half, value + half


def ask(context: CallContext, target: Value | None, nudges: Sequence[Nudge]) -> CallContext:
    """The call again, with another target or with sources moved."""
    call, moved = _aimed_at(target, context.call), [nudge.moved for nudge in nudges]
    changed = _Mover(context, call, [n.source for n in nudges]).at(moved) if nudges else {}
    return _answered(context, call, changed)


def with_values(context: CallContext, sources: Values, moved: Values) -> CallContext:
    """The call again, with whole new values for some sources, under their old ids."""
    return _answered(context, context.call, _Mover(context, context.call, sources).at(moved))


def require_movable(context: CallContext, source: Value) -> None:
    """Raises CannotReplay if no replay can follow a change in it."""
    _Mover(context, context.call, [source])


def _answered(context: CallContext, call: GradientCall, changed: dict[int, Value]) -> CallContext:
    def now(tensors: Values) -> list[Value]:
        return [changed.get(x.id, x) for x in tensors]

    records = [
        replace(s, inputs=now(s.inputs), outputs=now(s.outputs)) for s in context.history.records
    ]
    fresh = GradientCall(call.time, (), call.tape, "gradient", now(call.targets), now(call.sources))
    fresh.options = Options(call.options.weights, call.options.unconnected)
    if context.replayer.answer(fresh, records, context.history.followed).error is not None:
        raise CannotReplay(f"The backward pass fails here. {fresh.error}")
    return CallContext(context.index, fresh, changed)


def curve(
    context: CallContext, target: Value | None, nudges: Sequence[Nudge]
) -> list[tuple[float, float | None]]:
    """The target's sum as the last source moves; None where the recording cannot say."""
    call, (*held, last) = _aimed_at(target, context.call), nudges
    mover = _Mover(context, call, [nudge.source for nudge in nudges])
    count = max(
        5, min(_CURVE_POINTS, _CURVE_WORK // (context.replayer.slowness * len(mover.records) + 1))
    )
    low, high = reach(last.source)
    points: list[tuple[float, float | None]] = []
    for x in np.linspace(min(low, last.value), max(high, last.value), count).tolist():
        try:
            changed = mover.at([nudge.moved for nudge in (*held, Nudge(last.source, x))])
            points.append(
                (x, height(replace(call, targets=[changed.get(t.id, t) for t in call.targets])))
            )
        except CannotReplay:
            points.append((x, None))
    return points


def _aimed_at(target: Value | None, call: GradientCall) -> GradientCall:
    if target is None:
        return call
    return replace(call, targets=[target], options=Options(None, call.options.unconnected))


def height(call: GradientCall) -> float:
    """The one number that the call differentiates."""
    pairs = zip(call.targets, call.seeds, strict=True)
    return sum(float(np.sum(t.array * (1 if s is None else s.array))) for t, s in pairs)


class _Mover:
    def __init__(self, context: CallContext, call: GradientCall, sources: Values) -> None:
        self.context, self.sources = context, {source.id: source for source in sources}
        flow, trace = context.flow, context.trace
        self._reached = flow.ancestors((target.id for target in call.targets), is_op)
        edges = [e for key in flow.descendants(self.sources, self._moves) for e in flow.out_of[key]]
        self.edges = sorted(filter(self._moves, edges), key=lambda edge: edge.child)
        moved = {*self.sources, *(edge.child for edge in self.edges)}
        shown = flow.ancestors(
            (y.id for s in context.history.records for y in s.outputs), self._moves
        )
        self._refuse_blind_spots(shown | flow.ancestors((t.id for t in call.targets), self._moves))
        self.records = records_along(context, self.edges)
        if sum(1 + record.skipped for record in self.records) > MOST_STEPS:
            raise CannotReplay(f"What-if is limited to {MOST_STEPS:,} operations.")
        escapes = [e for e in trace.all(Escape) if context.history.opened < e.time < call.time]
        self.escapes = [escape for escape in escapes if escape.tensor.id in moved]

    def _moves(self, edge: Edge) -> bool:
        """Whether the child would change with the parent, in the run up to this call."""
        history, record = self.context.history, edge.record
        if edge.fact.time > history.until:
            return False
        if record is not None and record.is_read and edge.parent in self.sources:
            if record.inputs[0].has_numbers_of(self.sources[edge.parent]):
                return True
            # Its other values are another round's, or are drawn apart unless they add up in it.
            return record.time > history.opened and edge.child in self._reached
        if edge.kind in ("assign", "rewrap"):
            maker = self.context.trace.made_by.get(edge.child)
            is_moved_itself = maker is not None and maker.inputs[0].id in self.sources
            return not is_moved_itself and (
                edge.kind == "rewrap" or edge.fact.time > history.opened
            )
        return edge.kind != "gradient" or history.phase(edge.fact.time) != "recording"

    def _refuse_blind_spots(self, shown: set[int]) -> None:
        name = " or ".join(map(self.context.index.called, self.sources))
        for edge in self.edges:
            if edge.child not in shown:
                continue
            where, record = at(self.context.index.site(edge.call_stack)), edge.record
            if "numpy" in edge.kind:
                raise CannotReplay(
                    f"The path from {name} goes through numpy or Python on {where}, which a "
                    "replay cannot follow."
                )
            if edge.kind in ("gradient", "earlier"):
                raise CannotReplay(
                    f"The path from {name} goes through {where}, whose operations were not "
                    "recorded."
                )
            if record is not None and record.op.carried:
                raise CannotReplay(
                    f"The gradient function of `{record.op.name}` on {where} remembers the values "
                    "of the real run, so it cannot be asked about others."
                )
            source = self.sources.get(edge.parent)
            if source and record and record.is_read and not record.inputs[0].has_numbers_of(source):
                raise CannotReplay(
                    f"{name} is assigned while the tape records, so it has no one value to move."
                )

    def at(self, moved: Values) -> dict[int, Value]:
        """The tensors that change, under their old ids."""
        try:
            values = self.context.replayer.forward(
                self.records, {value.id: value for value in moved}
            )
        except ReplayError as error:
            raise CannotReplay(f"At this value an operation fails. {error}") from None
        for escape in self.escapes:
            new = values.get(escape.tensor.id, escape.tensor)
            if not new.has_numbers_of(escape.tensor):
                self._refuse_if_it_steers(escape)
        return values

    def _refuse_if_it_steers(self, escape: Escape) -> None:
        where = at(self.context.index.site(escape.call_stack))
        if escape.how == "bool":
            raise CannotReplay(
                f"At this value the branch on {where} would go the other way, and the recording "
                "holds only the way that it went."
            )
        if escape.how == "index":
            raise CannotReplay(f"At this value {where} would use another index or size.")
        if decisions := self.context.flow.round_trips.python_flow_of(escape).decisions:
            raise CannotReplay(
                f"The branch on {at(decisions[0])} tests a number that left TensorFlow on "
                f"{where}, so a replay cannot tell which way it would go."
            )
