"""Another target, or another value for a source: the recording replayed, the user's code not."""

from dataclasses import dataclass, replace

import numpy as np

from tapelab.explain.case import Case
from tapelab.explain.dataflow.flow import Edge
from tapelab.explain.experiments.paths import steps_along
from tapelab.explain.findings.cause import at
from tapelab.trace.facts import Escape, Options, Query, Values
from tapelab.trace.replayer import ReplayError
from tapelab.trace.values import CannotReplay, Value

MOST_STEPS = 5_000
_CURVE_POINTS = 41
_CURVE_WORK = 40_000


@dataclass(frozen=True)
class Nudge:
    source: Value
    value: float


def reach(source: Value) -> tuple[float, float]:
    """The range over which a scalar's slider moves."""
    value = float(source.array.item())
    half = max(2.0, abs(value)) if abs(value) >= 0.01 or value == 0 else 10 * abs(value)
    return value - half, value + half


def ask(case: Case, target: Value | None, nudge: Nudge | None) -> Case:
    """The case again, with another target or with one source moved."""
    query = case.query
    if target is not None:
        query = replace(query, targets=[target], options=Options())
    changed = {} if nudge is None else _Mover(case, query, nudge.source).at(nudge.value)

    def now(tensors: Values) -> list[Value]:
        return [changed.get(x.id, x) for x in tensors]

    steps = [replace(s, inputs=now(s.inputs), outputs=now(s.outputs)) for s in case.history.steps]
    fresh = Query(query.time, (), query.tape, "gradient", now(query.targets), now(query.sources))
    fresh.options = Options(weights=query.options.weights)
    if case.replayer.answer(fresh, steps, case.history.followed).error is not None:
        raise CannotReplay(f"The backward pass fails here. {fresh.error}")
    return Case(case.study, fresh, changed)


def curve(case: Case, target: Value | None, source: Value) -> list[tuple[float, float | None]]:
    """The target's sum over the slider's range; None where the recording cannot say."""
    query = (
        case.query if target is None else replace(case.query, targets=[target], options=Options())
    )
    mover = _Mover(case, query, source)
    count = max(
        5, min(_CURVE_POINTS, _CURVE_WORK // (case.replayer.slowness * len(mover.steps) + 1))
    )
    points: list[tuple[float, float | None]] = []
    for x in np.linspace(*reach(source), count).tolist():
        try:
            changed = mover.at(x)
            points.append(
                (x, height(replace(query, targets=[changed.get(t.id, t) for t in query.targets])))
            )
        except CannotReplay:
            points.append((x, None))
    return points


def height(query: Query) -> float:
    """The one number that the query differentiates."""
    pairs = zip(query.targets, query.seeds, strict=True)
    return sum(float(np.sum(t.array * (1 if s is None else s.array))) for t, s in pairs)


class _Mover:
    def __init__(self, case: Case, query: Query, source: Value) -> None:
        self.case, self.source = case, source
        flow, trace = case.flow, case.trace
        edges = [e for key in flow.descendants([source.id], self._moves) for e in flow.out_of[key]]
        self.edges = sorted(filter(self._moves, edges), key=lambda edge: edge.child)
        moved = {source.id, *(edge.child for edge in self.edges)}
        shown = flow.ancestors((y.id for s in case.history.steps for y in s.outputs), self._moves)
        self._refuse_blind_spots(shown | flow.ancestors((t.id for t in query.targets), self._moves))
        self.steps = steps_along(case, self.edges)
        if len(self.steps) > MOST_STEPS:
            raise CannotReplay(f"What-if is limited to {MOST_STEPS:,} operations.")
        escapes = [e for e in trace.all(Escape) if case.history.opened < e.time < query.time]
        self.escapes = [escape for escape in escapes if escape.tensor.id in moved]

    def _moves(self, edge: Edge) -> bool:
        """Whether the child would change with the parent, in the run up to this call."""
        history, step = self.case.history, edge.step
        if edge.fact.time > history.until:
            return False
        if step is not None and step.is_read and step.time < history.opened:
            return step.inputs[0].has_numbers_of(self.source)  # not in an earlier round
        if edge.way in ("assign", "rewrap"):
            return edge.fact.time > history.opened
        return edge.way != "gradient" or history.moment(edge.fact.time) != "listening"

    def _refuse_blind_spots(self, shown: set[int]) -> None:
        name = self.case.study.called(self.source.id)
        for edge in self.edges:
            if edge.child not in shown:
                continue
            where, step = at(self.case.study.site(edge.place)), edge.step
            if "numpy" in edge.way:
                raise CannotReplay(
                    f"The path from {name} goes through numpy or Python on {where}, which a "
                    "replay cannot follow."
                )
            if edge.way in ("gradient", "earlier"):
                raise CannotReplay(
                    f"The path from {name} goes through {where}, whose operations were not "
                    "recorded."
                )
            if step is not None and step.op.carried:
                raise CannotReplay(
                    f"The gradient function of `{step.op.name}` on {where} remembers the values "
                    "of the real run, so it cannot be asked about others."
                )
            is_read = step is not None and step.is_read and edge.parent == self.source.id
            if is_read and step is not None and not step.inputs[0].has_numbers_of(self.source):
                raise CannotReplay(
                    f"{name} is assigned while the tape records, so it has no one value to move."
                )

    def at(self, x: float) -> dict[int, Value]:
        """The tensors that change, under their old ids."""
        moved = Value(self.source.id, np.full_like(self.source.array, x)[()])
        try:
            values = self.case.replayer.forward(self.steps, {self.source.id: moved})
        except ReplayError as error:
            raise CannotReplay(f"At this value an operation fails. {error}") from None
        for escape in self.escapes:
            new = values.get(escape.tensor.id, escape.tensor)
            if not new.has_numbers_of(escape.tensor):
                self._refuse_if_it_steers(escape)
        return values

    def _refuse_if_it_steers(self, escape: Escape) -> None:
        where = at(self.case.study.site(escape.place))
        if escape.how == "bool":
            raise CannotReplay(
                f"At this value the branch on {where} would go the other way, and the recording "
                "holds only the way that it went."
            )
        if escape.how == "index":
            raise CannotReplay(f"At this value {where} would use another index or size.")
        if decisions := self.case.flow.round_trips.python_flow_of(escape).decisions:
            raise CannotReplay(
                f"The branch on {at(decisions[0])} tests a number that left TensorFlow on "
                f"{where}, so a replay cannot tell which way it would go."
            )
