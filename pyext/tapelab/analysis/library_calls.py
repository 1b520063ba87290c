"""Which value each call into the library returned.

It is the last that the call computed, unless the flow of values speaks against that.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from tapelab.analysis.executions import Execution, executions_of, in_common
from tapelab.common.frames import PENALTY, TANGENT
from tapelab.common.traits import Trait
from tapelab.source import syntax
from tapelab.source.program import SourceStack
from tapelab.trace.facts import GradientCall, OpRecord
from tapelab.trace.trace import Trace

_SQUASHING = {Trait.SQUASHES, Trait.NORMALISES}


@dataclass(slots=True)
class Returned:
    record: OpRecord
    unreturned: int  # how many of the outermost calls around it do not return it
    doubted: int  # and how many may not, since other values come out of them too


class LibraryCalls:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self.stacks = {
            record: trace.program.stack(record.call_stack) for record in trace.all(OpRecord)
        }
        self._chains = executions_of(self.stacks)
        forward = [record for record in self.stacks if self._is_forward(record)]
        self._used_up = self._find_used_up(forward)
        self._calls = self._by_call(forward)
        self.visit: dict[OpRecord, int] = {}  # how often its call had had its call stack before
        self._match_rounds()

    @property
    def results(self) -> Iterator[Returned]:
        seen_outside = self._seen_outside()
        for record in self._last_of_each_series():
            chain, unreturned = self._chains[record], self.unreturned(record)
            # Keras's RNN ends by stacking its outputs, even where it returns only the last.
            is_spare = self.stacks[record].loops and record not in self._used_up
            if unreturned < len(chain) and not is_spare:
                rivals = [seen_outside.get(call, {record}) != {record} for call in chain]
                yield Returned(record, unreturned, max(unreturned, _up_to_the_last(rivals)))

    @cached_property
    def internal(self) -> set[OpRecord]:
        """A recurrent layer's ops that matter only if they lead to what the call gave out.

        Keras tries its cell once before the sequence, and stacks outputs that nobody asked for.
        """
        found: set[OpRecord] = set()
        for records in self._calls:
            if any(self.stacks[record].loops for record in records):
                kept_in = [record for record in records if not self._has_left(record)]
                if len(kept_in) < len(records):
                    found.update(record for record in kept_in if self.stacks[record].loops)
        return found

    def shared(self, a: OpRecord, b: OpRecord) -> int:
        """How many of the outermost calls hold both."""
        return in_common(self._chains[a], self._chains[b])

    def unreturned(self, record: OpRecord) -> int:
        """How many of the outermost calls around an op keep its value to themselves."""
        are_items = [execution.gives_items for execution in self._chains[record]]
        return max(self._used_up.get(record, 0), _up_to_the_last(are_items))

    def _has_left(self, record: OpRecord) -> bool:
        """Whether its value was seen outside the call that made it."""
        depth = len(self._chains[record])
        return self._used_up.get(record, depth) < depth or record.outputs[0].id in self._trace.bound

    def _is_forward(self, record: OpRecord) -> bool:
        stack = self.stacks[record]
        is_backward = record.during and stack.site is self._trace.program.site(
            record.during.call_stack
        )
        is_aside = TANGENT in stack.path or stack.path[-1:] == (PENALTY,)
        return not (record.is_read or is_backward or is_aside)

    def _find_used_up(self, forward: list[OpRecord]) -> dict[OpRecord, int]:
        """For each op whose value is used, how many of the outermost calls hold all its uses."""
        trace = self._trace
        depths: dict[OpRecord, int] = {}
        for user in forward:
            for x in user.inputs:
                if maker := trace.made_by.get(x.id):
                    depth = self.shared(maker, user)
                    depths[maker] = min(depth, depths.get(maker, depth))
        asked = [y.id for call in trace.all(GradientCall) for y in (*call.targets, *call.sources)]
        return depths | {trace.made_by[key]: 0 for key in asked if key in trace.made_by}

    def _by_call(self, forward: list[OpRecord]) -> list[list[OpRecord]]:
        """The ops that each call ran itself, not through a function of the user's.

        A call that makes several results in the same way counts as a call for each.
        """
        calls: list[list[OpRecord]] = []
        latest: dict[Execution, tuple[list[OpRecord], set[SourceStack]]] = {}
        for record in filter(self._chains.get, forward):
            chain, stack = self._chains[record], self.stacks[record]
            records, visited = latest.get(chain[-1]) or ([], set())
            is_again = stack in visited and not stack.loops
            if not records or (is_again and self._used_up.get(records[-1], 0) < len(chain)):
                records, visited = latest[chain[-1]] = [], set()
                calls.append(records)
            records.append(record)
            visited.add(stack)
        return calls

    def _match_rounds(self) -> None:
        """Give the same stack to the ops that play the same part in each round of a loop.

        `y + w` takes another way through the library in the round in which `y` is still 0.
        """
        first: dict[tuple[object, str], SourceStack] = {}
        for records in self._calls:
            ops, visits = [record.op.name for record in records], dict[SourceStack, int]()
            repeated = {op for op, count in Counter(ops).items() if count > 1} if ops[1:] else ()
            for record, op in zip(records, ops, strict=True):
                stack = self.stacks[record]
                if op not in repeated and not stack.labels:
                    self.stacks[record] = first.setdefault((stack.path, op), stack)
                elif stack in visits and not stack.loops:  # whose ops are rounds
                    self.visit[record] = visits[stack]
                visits[stack] = visits.get(stack, 0) + 1

    def _last_of_each_series(self) -> Iterator[OpRecord]:
        """In `for layer in layers: y = layer(y)`, all results but the last go by their layers."""
        last: OpRecord | None = None
        visited: set[SourceStack] = set()
        for records in self._calls:
            stacks = [self.stacks[record] for record in records]
            if last and not (visited.isdisjoint(stacks) and _follows(stacks[0], self.stacks[last])):
                yield last
                visited.clear()
            last = records[-1]
            visited.update(stacks)
        yield from [last] if last else []

    def _seen_outside(self) -> dict[Execution, set[OpRecord]]:
        """For each call, the ops whose values it may have returned, and that did leave it."""
        made_by = self._trace.made_by
        depths = self._used_up | {made_by[key]: 0 for key in self._trace.bound if key in made_by}
        # Keras's losses reach behind a probability for its logits, and masks travel by themselves.
        logits = {
            x.id for record in self.stacks if record.op.traits & _SQUASHING for x in record.inputs
        }
        found: defaultdict[Execution, set[OpRecord]] = defaultdict(set)
        for record in (record for records in self._calls for record in records if record in depths):
            chain, value = self._chains[record], record.outputs[0]
            if value.id not in logits and value.dtype.kind != "b":
                for i in reversed(range(depths[record], len(chain))):
                    found[chain[i]].add(record)
                    if not syntax.is_returned(chain[i].site):
                        break
        return found


def _up_to_the_last(flags: list[bool]) -> int:
    """How many there are, up to and with the last that is set."""
    return len(flags) - flags[::-1].index(True) if True in flags else 0


def _follows(stack: SourceStack, before: SourceStack) -> bool:
    """A compiled function's later calls look new only because they are not re-executed op by op."""
    is_compiled = bool(before.labels) and before.labels[0].kind == "function"
    return stack.sites == before.sites and not is_compiled
