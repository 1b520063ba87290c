"""Which ops belong to one execution of one of the user's expressions.

A call stack that comes up again may be the user's loop, or the library's, as in a model that uses
one layer twice. The invocations in it tell the two apart, except in Python's own loops.
"""

import ast
import enum
import functools
from dataclasses import dataclass

from tapelab.common.frames import invoked
from tapelab.common.invocations import Invocation
from tapelab.source import syntax
from tapelab.source.program import Site, SourceStack
from tapelab.trace.facts import OpRecord

_TOTALS = {"sum": "AddV2", "prod": "Mul"}
_COLLECTING = ("list", "tuple", "dict", "sorted", "zip", "max", "min")


class _Kind(enum.Enum):
    """Functions written in C have no frame, so each thing that they call looks like a new call."""

    CALL = enum.auto()
    ITERATION = enum.auto()
    COLLECTION = enum.auto()
    TOTAL = enum.auto()


@dataclass(eq=False, slots=True)
class Execution:
    site: Site
    gives_items: bool = False  # to a built-in function, which returns something else


Chain = tuple[Execution, ...]  # one for each site of a stack


def executions_of(stacks: dict[OpRecord, SourceStack]) -> dict[OpRecord, Chain]:
    reader = _Reader()
    return {
        record: () if record.is_read else reader.chain(record, stack)
        for record, stack in stacks.items()
    }


def in_common(a: Chain, b: Chain) -> int:
    """How many of the outermost executions hold both."""
    shared = 0
    for one, other in zip(a, b, strict=False):
        if one is not other:
            break
        shared += 1
    return shared


class _Reader:
    def __init__(self) -> None:
        self._calls: dict[object, Execution] = {}
        self._totals: dict[int, Execution] = {}  # by the id of the total so far
        self._latest: Chain = ()
        self._latest_op = ""
        self._kind = functools.cache(_kind)

    def chain(self, record: OpRecord, stack: SourceStack) -> Chain:
        chain: Chain = ()
        for site, frame in zip(stack.sites, stack.frames, strict=True):
            kind = self._kind(site)
            if kind is _Kind.CALL:
                chain += (self._call(site, invoked(record.call_stack[frame])),)
            elif kind is _Kind.TOTAL and site is stack.site and _adds_up(record, site):
                chain += (self._total(site, record),)
            else:
                chain += (self._run(site, chain, kind),)
        self._latest, self._latest_op = chain, record.op.name if chain else ""
        return chain

    def _call(self, site: Site, invocation: Invocation | None) -> Execution:
        if invocation is None:  # an operator, which runs one op after packing any list
            is_packed = self._latest_op == "Pack" and self._latest[-1].site is site
            return self._latest[-1] if is_packed else Execution(site)
        if (site, invocation) not in self._calls:
            self._calls[site, invocation] = Execution(site)
        return self._calls[site, invocation]

    def _total(self, site: Site, record: OpRecord) -> Execution:
        """It goes on adding to its own total, also with a generator's ops in between."""
        execution = self._totals.pop(record.inputs[0].id, None)
        if execution is None or execution.site is not site:
            execution = Execution(site)
        self._totals[record.outputs[0].id] = execution
        return execution

    def _run(self, site: Site, outer: Chain, kind: _Kind) -> Execution:
        """It lasts until an op runs somewhere else."""
        new, depth = Execution(site, gives_items=kind is not _Kind.ITERATION), len(outer)
        if len(self._latest) <= depth or self._latest[:depth] != outer:
            return new
        latest = self._latest[depth]
        return latest if (latest.site, latest.gives_items) == (site, new.gives_items) else new


def _kind(site: Site) -> _Kind:
    called = syntax.called(site.node)
    if syntax.calls_builtin(site, "sum") or called == "prod":
        return _Kind.TOTAL
    if syntax.calls_builtin(site, *_COLLECTING):
        return _Kind.COLLECTION
    is_a_loop = isinstance(site.node, (*syntax.LOOPS, ast.Starred)) or called == "reduce"
    return _Kind.ITERATION if is_a_loop else _Kind.CALL


def _adds_up(record: OpRecord, site: Site) -> bool:
    return record.op.name == _TOTALS[syntax.called(site.node) or ""]
