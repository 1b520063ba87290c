"""The examined rounds of one line that asks for gradients."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from tapelab.explain.case import Case
from tapelab.explain.dataflow.flow import is_op
from tapelab.explain.training.depth import Chain, chain_of
from tapelab.explain.training.losses import CrossEntropy, cross_entropies
from tapelab.explain.training.moves import Move, Moves
from tapelab.explain.training.network import Network
from tapelab.trace.facts import Query
from tapelab.trace.numbers import is_finite
from tapelab.trace.values import Value


@dataclass(eq=False)
class Series:
    networks: list[Network]
    moves: Moves  # of the whole run

    @property
    def first(self) -> Network:
        return self.networks[0]

    @cached_property
    def last(self) -> Network:
        """The last whose loss is still a number."""
        finite = [network for network in self.networks if is_finite(network.target.numbers)]
        return (finite or self.networks)[-1]

    @property
    def losses(self) -> tuple[float, float]:
        """Of the first round and the last."""
        return float(self.first.target.array.sum()), float(self.last.target.array.sum())

    @cached_property
    def entropies(self) -> list[CrossEntropy]:
        return cross_entropies(self.first)

    @cached_property
    def own_moves(self) -> list[Move]:
        """What its gradients did to their own variables."""
        return [move for n in self.networks for move in self.moves.by_query[n.case.query]]

    @cached_property
    def chains(self) -> tuple[Chain | None, Chain | None]:
        """Of the first round and the last."""
        first = chain_of(self.first)
        return first, first if self.last is self.first else chain_of(self.last)

    @cached_property
    def asked(self) -> set[int]:
        """All that goes into the target of any call, from this line or another."""
        queries = self.first.trace.all(Query)
        return self.first.flow.ancestors((t.id for query in queries for t in query.targets), is_op)

    def leaves_alone(self, variable: Value) -> bool:
        """Whether it is trainable and never changes. A round that was let go would show later."""
        network, info = self.first, self.first.trace.variables.get(variable.id)
        if info is None or not info.trainable or not variable.is_kept:
            return False
        began, reads = network.case.query.time, network.users(variable)
        if any(move.assignment.time > began for move in self.moves.by_variable[variable.id]):
            return False
        return all(variable.has_numbers_of(read.outputs[0]) for read in reads[-1:])


def series_of(cases: list[Case]) -> list[Series]:
    by_line: defaultdict[object, list[Network]] = defaultdict(list)
    for case in filter(_is_whole, cases):
        query = case.query
        # A helper that trains now one model and now another makes two series.
        variables = tuple(x.id for x in query.sources if x.id in case.trace.variables)
        by_line[case.trace.program.stack(query.place), variables].append(Network(case))
    moves = Moves(cases[0].study) if by_line else None
    return [Series(networks, moves) for networks in by_line.values() if moves]


def _is_whole(case: Case) -> bool:
    query = case.query
    is_a_gradient = query.method in ("gradient", "gradients") and query.error is None
    return is_a_gradient and bool(query.steps) and case.trace.is_complete_at(query.time)
