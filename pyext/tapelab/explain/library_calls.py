"""The steps of each call into the library. Only the last makes the value of the user's expression.

A place that comes up again may be the user's loop, or the library's: `sum`, or a model that uses
one layer twice. Only the user's starts a new call.
"""

import ast
import bisect
import functools
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from tapelab.source import syntax
from tapelab.source.program import Site, Stack
from tapelab.trace.facts import Query, Step, TapeEvent
from tapelab.trace.trace import Trace
from tapelab.vocabulary import TANGENT

_OPS_OF_OPERATORS = {
    *("AddV2", "Sub", "Mul", "RealDiv", "FloorDiv", "FloorMod", "Pow", "MatMul"),
    *("Neg", "Abs", "StridedSlice"),
}


def stacks_of(trace: Trace) -> dict[Step, Stack]:
    """`y + w` is one place, though `y` takes another way through the library when it is 0."""
    first: dict[tuple[object, str], Stack] = {}

    @functools.cache
    def usual(stack: Stack, op: str) -> Stack:
        if op in _OPS_OF_OPERATORS and not stack.labels and syntax.is_an_operator(stack.site):
            return first.setdefault((stack.path, op), stack)
        return stack

    return {step: usual(trace.program.stack(step.place), step.op.name) for step in trace.all(Step)}


@dataclass(eq=False)
class _Call:
    last: Step
    epoch: int  # of its first step
    visits: dict[Stack, int] = field(default_factory=dict)


class LibraryCalls:
    def __init__(self, trace: Trace, stacks: dict[Step, Stack]) -> None:
        self._trace, self._stacks = trace, stacks
        self._events = trace.all(TapeEvent)
        self._times = [event.time for event in self._events]
        self._may_repeat = functools.cache(lambda stack: syntax.may_repeat(stack, self._blocks))
        self._up_to = functools.cache(_up_to)
        self._calls: list[_Call] = []
        self._sums: dict[Site | None, _Call] = {}
        self.visit: dict[Step, int] = {}  # how often its call had been at its place, if it had
        for step, stack in stacks.items():
            is_backward = step.during and stack.site is trace.program.site(step.during.place)
            if not (step.is_read or is_backward or TANGENT in stack.path):
                self._add(step, stack)

    @property
    def results(self) -> Iterator[tuple[Step, int]]:
        """Each with how many of the outermost calls around it do not return its value."""
        for call in self._calls:
            step, stack = call.last, self._stacks[call.last]
            # Keras's RNN ends by stacking its outputs, even where it returns only the last.
            if not stack.loops or self._users_of(step):
                is_alone = len(stack.sites) == 1 and stack.site not in self._compound
                sites = [] if is_alone else self._used_up_in(step)
                if stack.site not in sites:
                    yield step, len(sites)

    @functools.cached_property
    def _compound(self) -> set[Site]:
        """The outermost expressions in which more than one call was heard."""
        stacks = {self._stacks[call.last] for call in self._calls}
        counts = Counter(stack.sites[0] for stack in stacks if stack.sites)
        return {site for site, count in counts.items() if count > 1}

    def _used_up_in(self, step: Step) -> list[Site]:
        """The calls that use its value and never return it, as a model does a middle layer's."""
        stack = self._stacks[step]
        users = [user for y in step.outputs for user in self._users.get(y.id, ())]
        users = [user for user in users if not (user and TANGENT in self._stacks[user].path)]
        sites = stack.sites if users else []
        for user in users:
            theirs = self._stacks[user].sites if user else []
            while sites != theirs[: len(sites)]:
                sites = sites[:-1]
        if sites and any(user and self._epoch(user) != self._epoch(step) for user in users):
            return []
        while sites and self._may_repeat(self._up_to(stack, sites[-1])):  # a later call's use
            sites = sites[:-1]
        return sites

    def _epoch(self, step: Step) -> int:
        """How many tape events came before it."""
        return bisect.bisect(self._times, step.time)

    def _add(self, step: Step, stack: Stack) -> None:
        is_sum = syntax.calls_builtin(stack.site, "sum") and step.op.name == "AddV2"
        call = self._sum_of(step, stack) if is_sum else self._call_of(step, stack)
        if call is None:
            self._calls.append(call := _Call(step, self._epoch(step)))
            if is_sum:
                self._sums[stack.site] = call
        visits = call.visits.get(stack, 0)
        if visits and not stack.loops:  # whose steps are rounds
            self.visit[step] = visits
        call.last, call.visits[stack] = step, visits + 1

    def _sum_of(self, step: Step, stack: Stack) -> _Call | None:
        """It goes on adding to its own total, also with a generator's steps in between."""
        call = self._sums.get(stack.site)
        is_total = call and step.inputs and step.inputs[0].id == call.last.outputs[0].id
        return call if is_total else None

    def _call_of(self, step: Step, stack: Stack) -> _Call | None:
        """The latest call, if the step goes on with it."""
        call = self._calls[-1] if self._calls else None
        if call is None or stack.sites != (before := self._stacks[call.last]).sites:
            return None
        if stack not in call.visits or (stack.loops and before.loops):
            return call
        is_new = (
            self._may_repeat(stack)
            or call.epoch < self._epoch(step)
            or self._users_of(call.last) != {stack.site}  # so it was handed to the user
        )
        return None if is_new else call

    def _users_of(self, step: Step) -> set[Site | None]:
        users = self._users.get(step.outputs[0].id, ())
        return {self._stacks[user].site if user else None for user in users}

    @functools.cached_property
    def _users(self) -> dict[int, list[Step | None]]:
        """By id, the steps that use each value. None stands for a gradient call."""
        users: defaultdict[int, list[Step | None]] = defaultdict(list)
        for step in self._stacks:
            for x in step.inputs:
                users[x.id].append(step)
        for query in self._trace.all(Query):
            for y in (*query.targets, *query.sources):
                users[y.id].append(None)
        return users

    @functools.cached_property
    def _blocks(self) -> set[ast.AST]:
        """The `with` statements of tapes. A loop around one of those shows in the events."""
        sites = {self._trace.program.site(event.place) for event in self._events}
        statements = (syntax.statement_of(site) for site in sites if site)
        return {statement for statement in statements if isinstance(statement, ast.With)}


def _up_to(stack: Stack, site: Site) -> Stack:
    return Stack(stack.path[: stack.path.index(site) + 1])
