"""Giving tensors their provenance. In a loop it is most likely what it was the time before."""

import sys
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

from tapelab.backends.provenance import provenance_from
from tapelab.common.frames import CallStack
from tapelab.engine.op import Entry, Tensors
from tapelab.engine.variable import Variable
from tapelab.source.call_stacks import is_users
from tapelab.trace.values import Provenance

ASSIGNING = Variable._change.__code__  # the arithmetic inside assign_add is never seen again
_MOST_ORIGINS = 4096
_UNKNOWN = object()


@dataclass(slots=True, eq=False)
class Origin:
    """One place where an op runs, and the provenance of what it last made there."""

    line: CallStack | None  # the user's innermost frame; None if its outputs need no provenance
    # That of the first input, the last, and the output. It is one tuple, as threads share it.
    latest: tuple[Any, Any, Provenance | None] = _UNKNOWN, _UNKNOWN, None

    def derive(self, inputs: Tensors) -> Provenance | None:
        sources = [x._provenance for x in inputs]
        provenance = None if self.line is None else provenance_from(self.line, sources, 0)
        # Or a value that is carried round a loop would have a new one at every iteration.
        if provenance and (latest := self.latest[2]) and latest.roots == provenance.roots:
            provenance = latest
        if len(inputs) <= 2:
            self.latest = sources[0], sources[-1], provenance
        return provenance


@dataclass(slots=True, eq=False)
class _Place:
    depth: int  # of the frame that confirms it
    code: CodeType | None
    offset: int
    origin: Origin
    next: "dict[str, _Place]" = field(default_factory=dict)  # what last followed it, by op


class Origins:
    """`skip` is how many frames, from `mark` up, are always ours."""

    def __init__(self, skip: int) -> None:
        self._skip = skip
        self.clear()

    def clear(self) -> None:
        self._known: dict[object, _Place] = {}
        self._last = _Place(0, None, 0, Origin(None))

    def mark(self, entry: Entry) -> None:
        """Mark the outputs with the user's line, and with the variables that they come from."""
        place = self._last.next.get(entry.op.name)  # a user's op would keep tensors alive
        try:
            frame: Any = place and sys._getframe(place.depth)
        except ValueError:  # the stack is not that deep
            place = None
        if place is None or frame.f_lasti != place.offset or frame.f_code is not place.code:
            place = self._find(entry.op.name)
        self._last, origin, inputs = place, place.origin, entry.inputs
        if (line := origin.line) is None:
            return
        if not inputs:
            for output in entry.outputs:
                output._provenance = provenance_from(line, (), output._id)
            return
        first, last, provenance = origin.latest
        if (
            first is not inputs[0]._provenance
            or last is not inputs[-1]._provenance
            or len(inputs) > 2
        ):
            provenance = origin.derive(inputs)
        for output in entry.outputs:
            output._provenance = provenance

    def _find(self, op: str) -> _Place:
        depth = self._skip
        frame: Any = sys._getframe(depth + 1)
        while frame and not (is_users((code := frame.f_code).co_filename) or code is ASSIGNING):
            frame, depth = frame.f_back, depth + 1
        if frame is None:
            return _Place(0, None, 0, Origin(()))
        offset = frame.f_lasti
        key = op, id(code), offset, depth
        if (place := self._known.get(key)) is None:
            if len(self._known) >= _MOST_ORIGINS:
                self.clear()
            line = None if code is ASSIGNING else ((code, offset),)
            place = self._known[key] = _Place(depth, code, offset, Origin(line))
        self._last.next[op] = place
        return place
