"""Each assignment to a variable, with the gradients that went into it."""

import bisect
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from tapelab.analysis.dataflow.flow import Edge, is_op
from tapelab.analysis.trace_index import TraceIndex
from tapelab.common.arrays import Array
from tapelab.trace.facts import Assignment, GradientCall, OpRecord, OptimizerCall
from tapelab.trace.values import Value


@dataclass(frozen=True)
class ReturnedGradient:
    """One gradient of one call."""

    call: GradientCall
    source: Value
    gradient: Value


@dataclass
class WeightUpdate:
    assignment: Assignment
    optimizer_call: OptimizerCall | None = None  # if an optimizer made it
    answers: list[ReturnedGradient] = field(default_factory=list)
    before: Value | None = None

    @property
    def variable(self) -> int:
        return self.assignment.variable

    @property
    def given(self) -> int | None:
        """The id of what the optimizer was handed, or else of what was assigned."""
        return self.optimizer_call.gradient if self.optimizer_call else self.assignment.value.id

    @property
    def own(self) -> ReturnedGradient | None:
        """The latest gradient of this very variable that went into it."""
        own = [answer for answer in self.answers if answer.source.id == self.variable]
        return max(own, key=lambda answer: answer.call.time, default=None)

    @property
    def step(self) -> Array | None:
        after = self.assignment.value
        is_known = self.before is not None and self.before.shape == after.shape
        return after.array - self.before.array if is_known and self.before else None


class WeightUpdates:
    def __init__(self, index: TraceIndex) -> None:
        self._trace, self._flow = index.trace, index.flow
        self.answers: defaultdict[int, list[ReturnedGradient]] = defaultdict(
            list
        )  # by the source's id
        self._by_gradient: defaultdict[int, list[ReturnedGradient]] = defaultdict(list)
        for call in self._trace.all(GradientCall):
            for source, gradient in zip(call.sources, call.results, strict=False):
                if gradient is not None and call.by_code and "jacobian" not in call.method:
                    self.answers[source.id].append(
                        answer := ReturnedGradient(call, source, gradient)
                    )
                    self._by_gradient[gradient.id].append(answer)
        self._sources = index.sources

    @cached_property
    def by_variable(self) -> defaultdict[int, list[WeightUpdate]]:
        pending: dict[int, OptimizerCall] = {}
        updates: defaultdict[int, list[WeightUpdate]] = defaultdict(list)
        for fact in self._trace.facts:
            if isinstance(fact, OptimizerCall):
                pending[fact.variable] = fact
            elif isinstance(fact, Assignment) and not fact.first:
                earlier = updates[fact.variable]
                update = WeightUpdate(fact, pending.pop(fact.variable, None))
                update.answers = self._answers_in(update)
                update.before = self._before(update, earlier[-1] if earlier else None)
                earlier.append(update)
        return updates

    @cached_property
    def all(self) -> list[WeightUpdate]:
        updates = (update for some in self.by_variable.values() for update in some)
        return sorted(updates, key=lambda update: update.assignment.time)

    @cached_property
    def by_call(self) -> defaultdict[GradientCall, list[WeightUpdate]]:
        """The updates of each call's own sources, by their own gradients."""
        updates = defaultdict(list)
        for update in self.all:
            if own := update.own:
                updates[own.call].append(update)
        return updates

    @cached_property
    def fed(self) -> set[int]:
        """The gradients, and what was made of them."""
        return self._flow.descendants(self._by_gradient, self.carries)

    def carries(self, edge: Edge) -> bool:
        """A momentum or a sum in a variable is still a gradient. An updated weight is not."""
        if edge.kind == "assign":
            return isinstance(edge.fact, Assignment) and edge.fact.variable not in self._sources
        return is_op(edge) or "numpy" in edge.kind

    def records_into(self, update: WeightUpdate) -> list[OpRecord]:
        """What the code did to the gradients on their way into an update, in order."""
        start = update.given
        reached = self._flow.ancestors([start or 0], lambda e: is_op(e) and e.parent in self.fed)
        made = reached - self._by_gradient.keys()
        return list(filter(None, map(self._trace.made_by.get, sorted(made))))

    def _answers_in(self, update: WeightUpdate) -> list[ReturnedGradient]:
        start = update.given
        if start is None:  # a sparse gradient, which is taken for the variable's own
            return self._asked_before(update)[-1:]
        if start not in self.fed:
            return []
        reached = self._flow.ancestors([start], lambda e: e.parent in self.fed and self.carries(e))
        return [answer for key in sorted(reached) for answer in self._by_gradient.get(key, ())]

    def _asked_before(self, update: WeightUpdate) -> list[ReturnedGradient]:
        answers = self.answers.get(update.variable, [])
        return answers[: bisect.bisect(answers, update.assignment.time, key=lambda a: a.call.time)]

    def _before(self, update: WeightUpdate, previous: WeightUpdate | None) -> Value | None:
        """Assignments in rounds that were let go are missing, so the later witness counts."""
        seen = [(answer.call.time, answer.source) for answer in self._asked_before(update)[-1:]]
        seen += [(previous.assignment.time, previous.assignment.value)] if previous else []
        return max(seen, key=lambda pair: pair[0])[1] if seen else None
