"""Each assignment to a variable, with the gradients that went into it."""

import bisect
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from tapelab.explain.dataflow.flow import Edge, is_op
from tapelab.explain.study import Study
from tapelab.trace.facts import Assignment, Query, Step, Update
from tapelab.trace.values import Value
from tapelab.vocabulary import Array


@dataclass(frozen=True)
class Answer:
    """One gradient of one call."""

    query: Query
    source: Value
    gradient: Value


@dataclass
class Move:
    assignment: Assignment
    update: Update | None = None  # if an optimizer made it
    answers: list[Answer] = field(default_factory=list)
    before: Value | None = None

    @property
    def variable(self) -> int:
        return self.assignment.variable

    @property
    def given(self) -> int | None:
        """The id of what the optimizer was handed, or else of what was assigned."""
        return self.update.gradient if self.update else self.assignment.value.id

    @property
    def own(self) -> Answer | None:
        """The latest gradient of this very variable that went into it."""
        own = [answer for answer in self.answers if answer.source.id == self.variable]
        return max(own, key=lambda answer: answer.query.time, default=None)

    @property
    def step(self) -> Array | None:
        after = self.assignment.value
        is_known = self.before is not None and self.before.shape == after.shape
        return after.array - self.before.array if is_known and self.before else None


class Moves:
    def __init__(self, study: Study) -> None:
        self._trace, self._flow = study.trace, study.flow
        self.answers: defaultdict[int, list[Answer]] = defaultdict(list)  # by the source's id
        self._by_gradient: defaultdict[int, list[Answer]] = defaultdict(list)
        for query in self._trace.all(Query):
            for source, gradient in zip(query.sources, query.results, strict=False):
                if gradient is not None and query.by_code and "jacobian" not in query.method:
                    self.answers[source.id].append(answer := Answer(query, source, gradient))
                    self._by_gradient[gradient.id].append(answer)
        self.sources = {source.id for query in self._trace.all(Query) for source in query.sources}

    @cached_property
    def by_variable(self) -> defaultdict[int, list[Move]]:
        updates: dict[int, Update] = {}
        moves: defaultdict[int, list[Move]] = defaultdict(list)
        for fact in self._trace.facts:
            if isinstance(fact, Update):
                updates[fact.variable] = fact
            elif isinstance(fact, Assignment) and not fact.first:
                earlier = moves[fact.variable]
                move = Move(fact, updates.pop(fact.variable, None))
                move.answers = self._answers_in(move)
                move.before = self._before(move, earlier[-1] if earlier else None)
                earlier.append(move)
        return moves

    @cached_property
    def all(self) -> list[Move]:
        moves = (move for some in self.by_variable.values() for move in some)
        return sorted(moves, key=lambda move: move.assignment.time)

    @cached_property
    def by_query(self) -> defaultdict[Query, list[Move]]:
        """The moves of each call's own sources, by their own gradients."""
        moves = defaultdict(list)
        for move in self.all:
            if own := move.own:
                moves[own.query].append(move)
        return moves

    @cached_property
    def fed(self) -> set[int]:
        """The gradients, and what was made of them."""
        return self._flow.descendants(self._by_gradient, self.carries)

    def carries(self, edge: Edge) -> bool:
        """A momentum or a sum in a variable is still a gradient. An updated weight is not."""
        if edge.way == "assign":
            return isinstance(edge.fact, Assignment) and edge.fact.variable not in self.sources
        return is_op(edge) or "numpy" in edge.way

    def steps_into(self, move: Move) -> list[Step]:
        """What the code did to the gradients on their way into a move, in order."""
        start = move.given
        reached = self._flow.ancestors([start or 0], lambda e: is_op(e) and e.parent in self.fed)
        made = reached - self._by_gradient.keys()
        return list(filter(None, map(self._trace.made_by.get, sorted(made))))

    def _answers_in(self, move: Move) -> list[Answer]:
        start = move.given
        if start is None:  # a sparse gradient, which is taken for the variable's own
            return self._asked_before(move)[-1:]
        if start not in self.fed:
            return []
        reached = self._flow.ancestors([start], lambda e: e.parent in self.fed and self.carries(e))
        return [answer for key in sorted(reached) for answer in self._by_gradient.get(key, ())]

    def _asked_before(self, move: Move) -> list[Answer]:
        answers = self.answers.get(move.variable, [])
        return answers[: bisect.bisect(answers, move.assignment.time, key=lambda a: a.query.time)]

    def _before(self, move: Move, previous: Move | None) -> Value | None:
        """Assignments in rounds that were let go are missing, so the later witness counts."""
        seen = [(answer.query.time, answer.source) for answer in self._asked_before(move)[-1:]]
        seen += [(previous.assignment.time, previous.assignment.value)] if previous else []
        return max(seen, key=lambda pair: pair[0])[1] if seen else None
