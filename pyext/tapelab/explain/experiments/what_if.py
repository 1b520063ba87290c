"""Another target, or another value for a source: the recording replayed, the user's code not."""

from dataclasses import dataclass, replace

import numpy as np

from tapelab.engine.errors import OpError
from tapelab.engine.op import Tensors
from tapelab.engine.replay import replay
from tapelab.engine.tensor import Tensor, tensor_with_id
from tapelab.engine.variable import READ
from tapelab.explain.case import Case, at
from tapelab.explain.dataflow.flow import Edge
from tapelab.explain.experiments.per_element import replayable
from tapelab.trace.aside import answer
from tapelab.trace.facts import Escape, Query

MOST_STEPS = 5_000
_CURVE_POINTS = 41
_CURVE_WORK = 40_000


class CannotSay(Exception):
    """The recording does not hold the answer. The message says why."""


@dataclass(frozen=True)
class Nudge:
    source: Tensor
    value: float


def reach(source: Tensor) -> tuple[float, float]:
    """The range over which a scalar's slider moves."""
    value = float(source._value.item())
    half = max(2.0, abs(value)) if abs(value) >= 0.01 or value == 0 else 10 * abs(value)
    return value - half, value + half


def ask(case: Case, target: Tensor | None, nudge: Nudge | None) -> Case:
    """The case again, with another target or with one source moved."""
    query = case.query
    if target is not None:
        query = replace(query, targets=[target], options={})
    changed = {} if nudge is None else _Replayer(case, query, nudge.source).at(nudge.value)

    def now(tensors: Tensors) -> list[Tensor]:
        return [changed.get(x._id, x) for x in tensors]

    entries = [(s.op, now(s.inputs), now(s.outputs), s.attrs) for s in case.history.steps]
    fresh = Query(query.time, (), query.tape, "gradient", now(query.targets), now(query.sources))
    fresh.options = {"output_gradients": query.options.get("output_gradients")}
    if answer(fresh, entries, case.history.followed).error is not None:
        raise CannotSay(f"The backward pass fails here. {fresh.error}")
    return Case(case.study, fresh, changed)


def curve(case: Case, target: Tensor | None, source: Tensor) -> list[tuple[float, float | None]]:
    """The target's sum over the slider's range; None where the recording cannot say."""
    query = case.query if target is None else replace(case.query, targets=[target], options={})
    replayer = _Replayer(case, query, source)
    count = max(5, min(_CURVE_POINTS, _CURVE_WORK // (len(replayer.entries) + 1)))
    points: list[tuple[float, float | None]] = []
    for x in np.linspace(*reach(source), count).tolist():
        try:
            changed = replayer.at(x)
            points.append(
                (x, height(replace(query, targets=[changed.get(t._id, t) for t in query.targets])))
            )
        except CannotSay:
            points.append((x, None))
    return points


def height(query: Query) -> float:
    """The one number that the query differentiates."""
    pairs = zip(query.targets, query.seeds, strict=True)
    return sum(float(np.sum(t._value * (1 if s is None else s._value))) for t, s in pairs)


class _Replayer:
    def __init__(self, case: Case, query: Query, source: Tensor) -> None:
        self.case, self.source = case, source
        flow, trace = case.flow, case.trace
        edges = [e for key in flow.descendants([source._id], self._moves) for e in flow.out_of[key]]
        self.edges = sorted(filter(self._moves, edges), key=lambda edge: edge.child)
        moved = {source._id, *(edge.child for edge in self.edges)}
        shown = flow.ancestors((y._id for s in case.history.steps for y in s.outputs), self._moves)
        self._refuse_blind_spots(
            shown | flow.ancestors((t._id for t in query.targets), self._moves)
        )
        self.entries = replayable(case, self.edges)
        if len(self.entries) > MOST_STEPS:
            raise CannotSay(f"What-if is limited to {MOST_STEPS:,} operations.")
        escapes = [e for e in trace.all(Escape) if case.history.opened < e.time < query.time]
        self.escapes = [escape for escape in escapes if escape.tensor._id in moved]

    def _moves(self, edge: Edge) -> bool:
        """Whether the child would change with the parent, in the run up to this call."""
        history, step = self.case.history, edge.step
        if edge.fact.time > history.until:
            return False
        if step is not None and step.op is READ and step.time < history.opened:
            return step.inputs[0]._value is self.source._value  # not in an earlier round
        if edge.way in ("assign", "rewrap"):
            return edge.fact.time > history.opened
        return edge.way != "gradient" or history.moment(edge.fact.time) != "listening"

    def _refuse_blind_spots(self, shown: set[int]) -> None:
        name = self.case.study.called(self.source._id)
        for edge in self.edges:
            if edge.child not in shown:
                continue
            where, step = at(self.case.study.site(edge.place)), edge.step
            if "numpy" in edge.way:
                raise CannotSay(
                    f"The path from {name} goes through numpy or Python on {where}, which a "
                    "replay cannot follow."
                )
            if edge.way in ("gradient", "earlier"):
                raise CannotSay(
                    f"The path from {name} goes through {where}, whose operations were not "
                    "recorded."
                )
            if step is not None and step.op.carried:
                raise CannotSay(
                    f"The gradient function of `{step.op.name}` on {where} remembers the values "
                    "of the real run, so it cannot be asked about others."
                )
            is_read = step is not None and step.op is READ and edge.parent == self.source._id
            if is_read and step is not None and step.inputs[0]._value is not self.source._value:
                raise CannotSay(
                    f"{name} is assigned while the tape records, so it has no one value to move."
                )

    def at(self, x: float) -> dict[int, Tensor]:
        """The tensors that change, under their old ids."""
        moved = Tensor(np.full_like(self.source._value, x)[()])
        try:
            values = replay(self.entries, {self.source._id: moved})
        except OpError as error:
            raise CannotSay(f"At this value an operation fails. {error}") from None
        for escape in self.escapes:
            new = values.get(escape.tensor._id, escape.tensor)
            if not np.array_equal(new._value, escape.tensor._value):
                self._refuse_if_it_steers(escape)
        return {key: tensor_with_id(tensor._value, key) for key, tensor in values.items()}

    def _refuse_if_it_steers(self, escape: Escape) -> None:
        where = at(self.case.study.site(escape.place))
        if escape.how == "bool":
            raise CannotSay(
                f"At this value the branch on {where} would go the other way, and the recording "
                "holds only the way that it went."
            )
        if escape.how == "index":
            raise CannotSay(f"At this value {where} would use another index or size.")
        if decisions := self.case.flow.round_trips.python_flow_of(escape).decisions:
            raise CannotSay(
                f"The branch on {at(decisions[0])} tests a number that left TensorFlow on "
                f"{where}, so a replay cannot tell which way it would go."
            )
