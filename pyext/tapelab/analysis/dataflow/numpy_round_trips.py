"""Matching each exit to numpy or Python with the place where the numbers came back."""

import ast
import bisect
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from tapelab.analysis.dataflow.python_flow import PythonFlow, follow
from tapelab.source import syntax
from tapelab.source.program import SourceStack
from tapelab.trace.facts import Assignment, Escape, Fact, OpRecord
from tapelab.trace.trace import Trace
from tapelab.trace.values import Value


@dataclass(frozen=True)
class RoundTrip:
    escape: Escape
    returned: Value
    at: Fact  # the op or assignment that took the numbers in
    smooth: bool  # False if they came back through a comparison or a rounding


@dataclass(frozen=True)
class _Entry:
    """A tensor made of plain numbers."""

    tensor: Value
    fact: Fact
    operand: ast.AST | None  # the expression that gave them, where that is clear


class RoundTrips:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._escapes: defaultdict[SourceStack, list[Escape]] = defaultdict(list)
        for escape in trace.all(Escape):
            stack = trace.program.stack(escape.call_stack)
            if escape.how in ("numpy", "float", "int") and stack.sites:
                self._escapes[stack].append(escape)
        self._entries = self._find_entries() if self._escapes else {}
        self._flows = {
            stack: follow(trace.program, stack.sites, self._entries) for stack in self._escapes
        }

    def __iter__(self) -> Iterator[RoundTrip]:
        for stack, escapes in self._escapes.items():
            for node, carrier in self._flows[stack].arrivals:
                entries = [e for e in self._entries[node] if e.operand in (None, carrier.node)]
                yield from _paired(escapes, entries, carrier.smooth)

    @property
    def tensor_sites(self) -> Collection[ast.AST]:
        return self._entries.keys()

    def python_flow_of(self, escape: Escape) -> PythonFlow:
        return self._flows.get(self._trace.program.stack(escape.call_stack), PythonFlow())

    def _find_entries(self) -> dict[ast.AST, list[_Entry]]:
        """Every expression that made a tensor, with those that it made of plain numbers."""
        trace = self._trace
        entries: dict[ast.AST, list[_Entry]] = {}
        for fact in trace.facts:
            if isinstance(fact, Assignment):
                inputs = [fact.value]
            elif isinstance(fact, OpRecord) and not fact.is_read and not fact.during:
                inputs = list(fact.inputs)
            else:
                continue
            site = trace.program.site(fact.call_stack)
            if site is None or site.node is None:
                continue
            here = entries.setdefault(site.node, [])
            given: list[ast.expr | None] = [*syntax.operands(site.node)]
            if len(given) != len(inputs) or getattr(site.node, "keywords", None):
                given = [None] * len(inputs)
            pairs = zip(inputs, given, strict=True)
            here += [_Entry(x, fact, node) for x, node in pairs if trace.is_literal(x)]
            if isinstance(fact, OpRecord) and not inputs:
                here.append(_Entry(fact.outputs[0], fact, None))
        return entries


def _paired(escapes: list[Escape], entries: list[_Entry], smooth: bool) -> Iterator[RoundTrip]:
    """Each entry takes the escapes since the entry before it, or else the latest."""
    times = [escape.time for escape in escapes]
    taken = 0
    for entry in entries:
        before = bisect.bisect(times, entry.fact.time)
        for escape in escapes[max(0, min(taken, before - 1)) : before]:
            yield RoundTrip(escape, entry.tensor, entry.fact, smooth and escape.how != "int")
        taken = before
