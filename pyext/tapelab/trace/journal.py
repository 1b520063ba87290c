"""The facts in order, kept within bounds however long the program runs."""

from collections import defaultdict
from dataclasses import dataclass, field

from tapelab.engine.places import Place
from tapelab.trace.facts import Fact, Query, TapeInfo, place_key

MOST_FACTS = 400_000
MOST_BYTES = 512 * 2**20
MOST_QUERIES = 200
# Of a loop with a tape per round, these rounds are kept whole.
FIRST_ROUNDS, LATEST_ROUNDS = 4, 2


@dataclass(eq=False)
class Round:
    """All that happened from the opening of one outermost tape to that of the next."""

    facts: list[Fact] = field(default_factory=list)
    tapes: list[TapeInfo] = field(default_factory=list)
    nbytes: int = 0
    queries: int = 0
    notable: bool = False


class Journal:
    def __init__(self) -> None:
        self.current = Round()
        self.rounds = {self.current: None}  # a set that keeps its order
        self.full_since: int | None = None
        self.nbytes = self.count = self.queries = self.queries_left_out = 0
        self._loops: defaultdict[object, list[Round]] = defaultdict(list)
        self._last_query: Query | None = None

    def add(self, fact: Fact, nbytes: int = 0) -> None:
        if self.full_since is not None:
            return
        if self.count >= MOST_FACTS or self.nbytes + nbytes > MOST_BYTES:
            self.full_since = fact.time
            return
        self.current.facts.append(fact)
        self.current.nbytes += nbytes
        self.count += 1
        self.nbytes += nbytes

    def add_query(self, query: Query) -> None:
        """Questions are kept even when operations no longer are; the last one always."""
        if self.queries < MOST_QUERIES:
            self.current.facts.append(query)
            self.current.queries += 1
            self.count += 1
            self.queries += 1
            self._last_query = None
        else:
            self.queries_left_out += self._last_query is not None
            self._last_query = query

    def start_round(self, place: Place) -> list[TapeInfo]:
        """Returns the tapes of the round that was let go to make room, if any was."""
        self.current = Round()
        self.rounds[self.current] = None
        loop = self._loops[place_key(place)]
        loop.append(self.current)
        if len(loop) <= FIRST_ROUNDS + LATEST_ROUNDS:
            return []
        old = loop.pop(FIRST_ROUNDS)
        if old.notable:
            return []
        del self.rounds[old]
        self.count -= len(old.facts)
        self.nbytes -= old.nbytes
        self.queries -= old.queries
        return old.tapes

    def facts(self) -> list[Fact]:
        facts = [fact for one in self.rounds for fact in one.facts]
        return [*facts, self._last_query] if self._last_query else facts

    def left_out(self) -> list[str]:
        notices = []
        if self.full_since is not None:
            notices.append(
                f"The recording stopped at its limit of {MOST_FACTS:,} events or "
                f"{MOST_BYTES // 2**20} MiB of values. The code ran to its end and the "
                "gradients are complete, but later operations are not drawn or explained."
            )
        if self.queries_left_out:
            notices.append(
                f"The recording holds the first {MOST_QUERIES} gradient calls and the last; "
                f"{self.queries_left_out:,} between them are left out."
            )
        return notices
