"""The facts in order, kept within bounds however long the program runs."""

from collections import defaultdict
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

from tapelab.common.frames import CallStack
from tapelab.source.call_stacks import call_stack_key
from tapelab.trace.budget import Budget
from tapelab.trace.facts import Fact, GradientCall, OpRecord, TapeInfo

MOST_FACTS = 400_000
MOST_BYTES = 512 * 2**20
MOST_QUERIES = 200
_UNHURRIED = 200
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
    is_late: bool = False  # so it is unlikely to be kept
    # In a late or a long round, an engine may only note its ops, in a form of its own. When the
    # run is over it makes steps of them.
    is_hurried: bool = False
    backlog: list[Any] = field(default_factory=list)
    caught_up: list[OpRecord] = field(default_factory=list)


class EventLog:
    def __init__(self) -> None:
        self.current = Round()
        self.rounds = {self.current: None}  # a set that keeps its order
        self.full_since: int | None = None
        self._was_stopped = False
        self.budget = Budget(MOST_BYTES)
        self.count = self.queries = self.queries_left_out = 0
        self._loops: defaultdict[object, list[Round]] = defaultdict(list)
        self._last_call: GradientCall | None = None

    def add(self, fact: Fact, nbytes: int = 0) -> None:
        if self.has_room(fact.time, nbytes):
            current = self.current
            current.facts.append(fact)
            self.count += 1
            current.is_hurried = current.is_hurried or len(current.facts) > _UNHURRIED

    def has_room(self, time: int, nbytes: int) -> bool:
        """Charge for small arrays. They may fill half; the rest is for large ones and the tape."""
        if self.full_since is not None:
            return False
        budget = self.budget
        if self.count >= MOST_FACTS or 2 * (budget.fixed + nbytes) > budget.limit:
            self.full_since = time
            return False
        self.current.nbytes += nbytes
        budget.fixed += nbytes
        return True

    def stop(self, time: int) -> None:
        """For a reason that is not a limit, which the caller will give."""
        if self.full_since is None:
            self.full_since, self._was_stopped = time, True

    def add_call(self, call: GradientCall) -> None:
        """Questions are kept even when operations no longer are; the last one always."""
        if self.queries < MOST_QUERIES:
            self.current.facts.append(call)
            self.current.queries += 1
            self.count += 1
            self.queries += 1
            self._last_call = None
        else:
            self.queries_left_out += self._last_call is not None
            self._last_call = call

    def withdraw(self, call: GradientCall) -> None:
        """It will never have its answer."""
        self._last_call = None if self._last_call is call else self._last_call
        for one in self.rounds:
            one.facts = [fact for fact in one.facts if fact is not call]

    def start_round(self, call_stack: CallStack) -> list[TapeInfo]:
        """Returns the tapes of the round that was let go to make room, if any was."""
        self.current = Round()
        self.rounds[self.current] = None
        loop = self._loops[call_stack_key(call_stack)]
        loop.append(self.current)
        self.current.is_late = self.current.is_hurried = len(loop) > FIRST_ROUNDS
        if len(loop) <= FIRST_ROUNDS + LATEST_ROUNDS:
            return []
        old = loop.pop(FIRST_ROUNDS)
        if old.notable:
            return []
        del self.rounds[old]
        self.count -= len(old.facts) + len(old.backlog)
        self.budget.fixed -= old.nbytes
        self.queries -= old.queries
        return old.tapes

    def facts(self) -> list[Fact]:
        facts = [fact for one in self.rounds for fact in (*one.facts, *one.caught_up)]
        facts += [self._last_call] if self._last_call else []
        return sorted(facts, key=attrgetter("time"))

    def left_out(self) -> list[str]:
        notices = []
        if self.full_since is not None and not self._was_stopped:
            notices.append(
                f"The recording stopped at its limit of {MOST_FACTS:,} events or "
                f"{MOST_BYTES // 2**20} MiB of values. The code ran to its end and the "
                "gradients are complete, but later operations are not drawn or explained."
            )
        if self.budget.has_summarised:
            notices.append(
                f"The values passed the recording's budget of {MOST_BYTES // 2**20} MiB, so of "
                "some it keeps only the shape, range and norm. Findings and replays that need "
                "their numbers are left out."
            )
        if self.queries_left_out:
            notices.append(
                f"The recording holds the first {MOST_QUERIES} gradient calls and the last; "
                f"{self.queries_left_out:,} between them are left out."
            )
        return notices
