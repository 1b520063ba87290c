"""The facts in order, kept within bounds however long the program runs."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

from tapelab.common.frames import CallStack
from tapelab.source.call_stacks import call_stack_key
from tapelab.trace.budget import Budget
from tapelab.trace.facts import Fact, GradientCall, OpRecord, TapeInfo
from tapelab.trace.unseen import Unseen

MOST_FACTS = 400_000
MOST_BYTES = 512 * 2**20
MOST_CALLS = 200
MOST_NOTABLE_CALLS = 1_000  # beyond those
_BEFORE_BACKLOG = 200
# Of a loop with a tape per training step, these steps are kept whole.
FIRST_STEPS, LATEST_STEPS = 4, 2


@dataclass(eq=False, slots=True)
class TrainingStep:
    """All that happened from the opening of one outermost tape to that of the next."""

    facts: list[Fact] = field(default_factory=list)
    tapes: list[TapeInfo] = field(default_factory=list)
    nbytes: int = 0
    calls: int = 0
    notable: bool = False
    is_late: bool = False  # so it is unlikely to be kept
    # In a late or a long step, an engine may only note its ops, in a form of its own. When the
    # run is over it makes records of them.
    uses_backlog: bool = False
    backlog: list[Any] = field(default_factory=list)
    charged: int = 0  # how many of those count against the limits so far
    backlog_records: Sequence[OpRecord] = ()
    # By id, what a library calls a value that the user does not name.
    hints: dict[int, str] = field(default_factory=dict)
    # Those of the step before, since a batch is named before its tape opens.
    earlier_hints: dict[int, str] = field(default_factory=dict)


class EventLog:
    def __init__(self) -> None:
        self.current = TrainingStep()
        self.steps = {self.current: None}  # a set that keeps its order
        self.full_since: int | None = None
        self._was_stopped = False
        self.budget = Budget(MOST_BYTES)
        self.count = self.calls = self.calls_left_out = self._notable_calls = 0
        self._loops: defaultdict[object, list[TrainingStep]] = defaultdict(list)
        self._opened_at: CallStack | None = None
        self._loop: list[TrainingStep] = []  # the steps that began there
        self._last_call: GradientCall | None = None

    def add(self, fact: Fact, nbytes: int = 0) -> None:
        is_free = not nbytes and self.full_since is None and self.count < MOST_FACTS
        if is_free or self.has_room(fact.time, nbytes):
            current = self.current
            current.facts.append(fact)
            self.count += 1
            if len(current.facts) > _BEFORE_BACKLOG:
                current.uses_backlog = True

    def has_room(self, time: int, nbytes: int) -> bool:
        """Charge for small arrays. They may fill half; the rest is for large ones and the tape."""
        if self.full_since is not None:
            return False
        budget = self.budget
        if self.count >= MOST_FACTS or 2 * (budget.fixed + nbytes) > budget.limit:
            self._fill(time)
            return False
        self.current.nbytes += nbytes
        budget.fixed += nbytes
        return True

    def charge_backlog(self, step: TrainingStep, time: int, nbytes: int) -> None:
        """For ops that are held already, up to this time."""
        self.count += len(step.backlog) - step.charged
        step.charged = len(step.backlog)
        step.nbytes += nbytes
        self.budget.fixed += nbytes
        if step.uses_backlog and step is self.current:
            self.has_room(time + 1, 0)

    def _fill(self, time: int) -> None:
        self.full_since, self.current.uses_backlog = time, False

    def stop(self, time: int) -> None:
        """For a reason that is not a limit, which the caller will give."""
        if self.full_since is None:
            self._fill(time)
            self._was_stopped = True

    def add_call(self, call: GradientCall) -> None:
        """Questions are kept even when operations no longer are; the last one always."""
        self.calls_left_out += self._last_call is not None
        self._last_call = None if self.calls < MOST_CALLS else call
        if self._last_call is None:
            self._keep(call)

    def mark_notable(self, call: GradientCall, step: TrainingStep | None = None) -> None:
        """The call and its training step are kept, however many came before them."""
        call.notable = (step or self.current).notable = True
        if call is self._last_call and self._notable_calls < MOST_NOTABLE_CALLS:
            self._notable_calls += 1
            self._last_call = None
            self._keep(call)

    def _keep(self, call: GradientCall) -> None:
        self.current.facts.append(call)
        self.current.calls += 1
        self.count += 1
        self.calls += 1

    def withdraw(self, is_unwanted: Callable[[GradientCall], bool]) -> None:
        if self._last_call is not None and is_unwanted(self._last_call):
            self._last_call = None
        for step in self.steps:
            step.facts = [f for f in step.facts if not (type(f) is GradientCall and is_unwanted(f))]

    def start_step(self, call_stack: CallStack) -> list[TapeInfo]:
        """Returns the tapes of the step that was dropped to make room, if any was."""
        if call_stack is not self._opened_at:  # late in a loop, it may be the very same tuple
            self._opened_at, self._loop = call_stack, self._loops[call_stack_key(call_stack)]
        loop, step = self._loop, TrainingStep(earlier_hints=self.current.hints)
        self.current, self.steps[step] = step, None
        loop.append(step)
        step.is_late = len(loop) > FIRST_STEPS
        step.uses_backlog = step.is_late and self.full_since is None
        if len(loop) <= FIRST_STEPS + LATEST_STEPS:
            return []
        old = loop.pop(FIRST_STEPS)
        if old.notable:
            return []
        del self.steps[old]
        self.count -= len(old.facts) + old.charged
        self.budget.fixed -= old.nbytes
        self.calls -= old.calls
        return old.tapes

    def bring_back(self, step: TrainingStep) -> None:
        """It is kept after all, even if it was dropped."""
        if step not in self.steps:
            self.steps[step] = None
            self.count += len(step.facts) + step.charged
            self.budget.fixed += step.nbytes
            self.calls += step.calls
        step.notable = True

    def latest_record_of(self, key: int) -> OpRecord | None:
        """The op that made a value in the current step, unless it is in the backlog."""
        for fact in reversed(self.current.facts):
            if type(fact) is OpRecord and fact.inputs:  # a constant's record may be out of order
                if fact.outputs[0].id == key:
                    return fact
                if fact.time < key:
                    break
        return None

    def facts(self) -> list[Fact]:
        facts = [fact for step in self.steps for fact in (*step.facts, *step.backlog_records)]
        facts += [self._last_call] if self._last_call else []
        return sorted(facts, key=attrgetter("time"))

    def hints(self) -> dict[int, str]:
        return {k: name for s in self.steps for k, name in (s.earlier_hints | s.hints).items()}

    def unseen(self) -> Iterator[Unseen]:
        if self.full_since is not None and not self._was_stopped:
            yield Unseen(
                "Later operations are not drawn or explained, though the code ran to its end.",
                f"The recording stopped at its limit of {MOST_FACTS:,} events or "
                f"{MOST_BYTES // 2**20} MiB of values.",
                "Record a shorter part of the code.",
            )
        if self.budget.has_summarised:
            yield Unseen(
                "Of some values only the shape, range and norm were kept, so findings that need "
                "their numbers are left out.",
                f"The values passed the recording's budget of {MOST_BYTES // 2**20} MiB.",
                "Record a smaller batch or fewer steps.",
            )
        if self.calls_left_out:
            yield Unseen(
                f"{self.calls_left_out:,} gradient calls are left out.",
                f"A recording holds the first {MOST_CALLS} calls, the last, and up to "
                f"{MOST_NOTABLE_CALLS:,} that are the first to go wrong in some way.",
                "Ask for several sources in one call, or record fewer calls.",
            )
