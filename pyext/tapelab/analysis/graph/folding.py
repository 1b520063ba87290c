"""Folding a scene into units: calls become boxes, and a loop's rounds become one body."""

import ast
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from tapelab.analysis.call_context import CallContext, Contribution
from tapelab.analysis.graph.chain_rule import shares_by_value
from tapelab.analysis.graph.labels import Labels
from tapelab.analysis.graph.scene import Scene, Vertex
from tapelab.common.frames import PENALTY, TANGENT
from tapelab.common.traits import Trait
from tapelab.source import syntax
from tapelab.source.program import Site
from tapelab.trace.numbers import shorten

# An operation with more outputs than this, such as the unstacking of a sequence, is one node.
_MOST_OUTPUTS = 8


@dataclass(frozen=True)
class Output:
    """In a path, a further result of a call. It stands beside the first."""

    call: Site | str
    index: int


Path = tuple[Site | str | Output, ...]


@dataclass(eq=False)
class Unit:
    """Values that are drawn as one node: the rounds of one operation, or a box of several."""

    values: list[Vertex]
    depth: int = 0  # a box's values have this much of their paths in common
    is_box: bool = False
    frame: str = ""  # the title of the opened box that it came out of
    parts: "list[Unit] | None" = None  # set for a box that is merely a stretch of a long graph
    head: "Unit | None" = None  # and for one that is an expression, its outermost operation

    @property
    def is_stretch(self) -> bool:
        return self.parts is not None and self.head is None


class Folding:
    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.path: dict[Vertex, Path] = {}
        self.slot: dict[Vertex, Hashable] = {}  # equal for the rounds of one operation
        self.round: dict[Vertex, int] = {}
        self.rounds: Counter[Hashable] = Counter()
        self._slots_at: dict[Path, set[Hashable]] = {}
        self._repeats: dict[Unit, int] = {}
        within_call: Counter[object] = Counter()
        paths: dict[Hashable, Path] = {}  # by slot
        names = scene.context.names
        for value in scene.values.values():
            record = value.record
            if record is None:
                continue
            stack = names.stack(record)
            # Two operations of a backward pass can come from the same lines of the engine.
            if record.during is not None:
                within_call[record.during] += 1
            is_few = record.op.carried or (record.outputs[1:] and not self.is_one_of_many(value))
            output = [y.id for y in record.outputs].index(value.tensor.id) if is_few else 0
            occurrence = within_call.get(record.during, 0), names.library_calls.visit.get(record)
            self.slot[value] = slot = (stack, record.op.name, occurrence, output)
            if slot not in paths:
                ends_in_a_label = stack.path and isinstance(stack.path[-1], str)
                is_beside = record.op.carried or not ends_in_a_label
                paths[slot] = _path(stack.path, output if is_beside else 0)
                self._slots_at.setdefault(paths[slot], set()).add(slot)
            self.path[value] = paths[slot]
            self.round[value] = self.rounds[slot] + record.skipped
            self.rounds[slot] = self.round[value] + 1

    @cached_property
    def labels(self) -> Labels:
        return Labels(self.scene)

    def shares(self, context: CallContext) -> dict[Vertex, list[Contribution]]:
        """`context` is the scene's own, or a what-if about it."""
        is_own = context is self.scene.context
        return self._own_shares if is_own else shares_by_value(self.scene, context)

    @cached_property
    def _own_shares(self) -> dict[Vertex, list[Contribution]]:
        return shares_by_value(self.scene, self.scene.context)

    def is_part_of_a_call(self, value: Vertex) -> bool:
        """Whether it is one of several operations that one call into the library ran."""
        is_op = value.record is not None and not value.record.op.carried
        return is_op and len(self._slots_at[self.path[value]]) > 1

    def is_one_of_many(self, value: Vertex) -> bool:
        """Whether its operation has so many outputs that they are drawn as one node."""
        record = value.record
        if record is None or record.op.carried or len(record.outputs) < 2:
            return False
        labels = self.scene.context.names.stack(record).labels
        is_a_sequence = Trait.TAKES_APART in record.op and bool(labels) and labels[-1].loops
        return is_a_sequence or len(record.outputs) > _MOST_OUTPUTS

    def round_of(self, value: Vertex) -> tuple[int, int] | None:
        """Counted from 1, and out of how many. None outside a loop."""
        count = self.rounds[self.slot.get(value)]
        return (
            (self.round[value] + 1, count) if count > 1 and not self.is_one_of_many(value) else None
        )

    def results(self, unit: Unit) -> list[Vertex]:
        """What a unit gives in each of its rounds."""
        if not unit.is_box:
            return unit.values
        last = self.slot.get(unit.values[-1])
        return [value for value in unit.values if self.slot.get(value) == last]

    def repeats(self, unit: Unit) -> int:
        if unit not in self._repeats:
            self._repeats[unit] = sum(1 + value.skipped for value in self.results(unit))
        return self._repeats[unit]

    def site(self, unit: Unit) -> Site | None:
        """The user's expression that a unit is, unless it is a layer or a part of one."""
        path = self.path.get(unit.values[-1], ())
        is_whole = unit.parts is None and 0 < unit.depth == len(path)
        return path[-1] if is_whole and isinstance(path[-1], Site) else None

    def top(self) -> list[Unit]:
        """The computed values. If one function did it all, what is inside that function."""
        units = self.group(list(self.path), 0)
        while len(units) == 1 and units[0].is_box and self.kind(units[0]) != "sealed":
            units = self.group(units[0].values, units[0].depth)
        return units

    def inside(self, box: Unit) -> list[Unit]:
        """What a box holds, skipping boxes that hold nothing but one other box."""
        if box.parts is not None:
            return box.parts
        units = self.group(box.values, box.depth)
        return self.inside(units[0]) if len(units) == 1 and units[0].is_box else units

    def group(self, values: Sequence[Vertex], depth: int) -> list[Unit]:
        """A unit for each call that is made at this depth of the values' paths."""
        groups: dict[Hashable, list[Vertex]] = {}
        for value in values:
            path = self.path[value]
            groups.setdefault(path[depth] if depth < len(path) else self.slot[value], []).append(
                value
            )
        return [
            Unit(group, depth + 1, is_box=len({self.slot[value] for value in group}) > 1)
            for group in groups.values()
        ]

    def leaves(self, together: bool) -> list[Unit]:
        """Sources and constants; if `together`, those that one line made in a loop are one."""
        trace = self.scene.context.trace
        groups: dict[Hashable, list[Vertex]] = {}
        for value in self.scene.values.values():
            if value.record is None:
                key = (
                    (value.role, trace.program.stack(trace.origin(value.tensor)))
                    if together
                    else value
                )
                groups.setdefault(key, []).append(value)
        parts = [[g] if len(g) > 4 else [[value] for value in g] for g in groups.values()]
        return [Unit(values) for part in parts for values in part]

    def label(self, box: Unit) -> str:
        """What was called: a layer's name, or the user's expression."""
        part = self.path[box.values[-1]][box.depth - 1]
        part = part.call if isinstance(part, Output) else part
        if isinstance(part, str):
            return part
        return shorten(syntax.expression_text(part.node) or f"line {part.line}", 48)

    def kind(self, box: Unit) -> str:
        """Whether a box is a "model", a "backward pass", a user's "function", or "sealed"."""
        record, below = box.values[-1].record, [self.path[v][box.depth :] for v in box.values]
        if box.parts is not None or record is None or record.op.carried:
            return "sealed"
        if record.during is not None and not any(below):
            return "backward pass"
        labels = {tuple(p for p in path if isinstance(p, str)) for path in below}
        if len(labels) > 1:
            return "model"
        is_users = any(path and isinstance(path[0], Site) for path in below)
        is_layer = box.depth and isinstance(self.path[box.values[-1]][box.depth - 1], str)
        return "function" if is_users and not is_layer else "sealed"

    def is_recurrent(self, unit: Unit) -> bool:
        """Whether all of it is inside a layer that goes through a sequence."""
        names = self.scene.context.names
        return all(value.record and names.stack(value.record).loops for value in unit.values)

    def loop(self, unit: Unit) -> str:
        """The header of the loop that repeats a unit."""
        if self.is_one_of_many(unit.values[-1]) and not unit.is_box:
            return "outputs"
        records = [value.record for value in self.results(unit) if value.record]
        calls = self.scene.context.names.library_calls
        sites = calls.stacks[records[-1]].sites
        # The innermost loop that is at work lies just inside the last call that two rounds share.
        depth = max((calls.shared(*pair) for pair in pairwise(records)), default=0)
        loop = syntax.enclosing_loop(sites[depth]) if depth < len(sites) else None
        if isinstance(loop, (ast.For, ast.While)):
            header = "".join(sites[depth].file.lines[loop.lineno - 1 : loop.lineno])
            return shorten(header.strip().removesuffix(":"), 36)
        if self.is_recurrent(unit) and calls.stacks[records[-1]].is_keras_own:
            return "along the sequence"  # the user's line is only a `fit`
        if loop is None and depth and (call := syntax.expression_text(sites[depth - 1].node)):
            return shorten(f"inside {call}", 36)
        return f"line {sites[min(depth, len(sites) - 1)].line}" if sites else "repeated"

    def stays_inside(self, box: Unit) -> bool:
        """Whether the call that a box stands for goes on from its value, and returns another."""
        value = box.values[-1]
        path = self.path.get(value, ())[: box.depth]
        if value.record is None or not path:
            return False
        if not isinstance(path[-1], Site):
            this, last = self.round_of(value) or (1, 1)
            return this < last and getattr(path[-1], "loops", False)
        depth = sum(isinstance(part, Site) for part in path)
        return self.scene.context.names.library_calls.unreturned(value.record) >= depth


def _path(path: tuple[Site | str, ...], output: int) -> Path:
    """Tangents, penalties and an operation's further outputs, stand beside their call's box."""
    if path[-1:] == (TANGENT,):
        return (*path[:-2], TANGENT)
    if PENALTY in path[1:]:
        at = path.index(PENALTY, 1)
        call = max((i for i in range(at) if isinstance(path[i], Site)), default=0)
        return (*path[:call], f"{path[at - 1]}'s penalty", *path[at + 1 :])
    return (*path[:-1], Output(path[-1], output)) if output and path else path
