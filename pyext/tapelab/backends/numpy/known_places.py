"""Where an op ran, found quickly in a loop: it is most likely where it was the round before."""

import sys
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any

from tapelab.engine.observing.call_stack import here
from tapelab.engine.op import Op
from tapelab.engine.state import thread
from tapelab.engine.variable import READ, Variable
from tapelab.invocations import Invocation, invocation_of
from tapelab.source.places import is_users, place_key
from tapelab.trace.values import Stamp
from tapelab.vocabulary import Place, invoked

Calls = tuple[Invocation | None, ...]  # those that the user's frames are making

# These run one op, beside reading variables. So it need not be told from the next call's.
_ONE_OP = {
    getattr(Variable, name).__code__
    for name in (
        *("__add__", "__radd__", "__sub__", "__rsub__", "__mul__", "__rmul__", "__pow__"),
        *("__matmul__", "__neg__", "assign_add", "assign_sub"),
    )
}


@dataclass(slots=True, eq=False)
class KnownPlace:
    op: Op | str  # or the kind of event
    place: Place  # without its calls, which change from visit to visit
    line: Place  # the user's innermost frame
    scopes: tuple[str, ...]
    checks: list[tuple[int, CodeType, int]]  # each frame of the user's: its depth, code and offset
    callers: list[int]  # where in the place the frames are whose calls must be noted
    stamp: Stamp | None = None  # the last that was made here
    next: "dict[Op | str, KnownPlace]" = field(default_factory=dict)  # what last followed it

    def with_calls(self, calls: Calls) -> Place:
        place: list[Any] = list(self.place)
        for i, call in zip(self.callers, calls, strict=True):
            place[i] += (call,)
        return tuple(place)


class KnownPlaces:
    """`skip` is how many frames, from the caller of `of` up, are always ours."""

    def __init__(self, top: FrameType | None, skip: int) -> None:
        self._top, self._skip = top, skip
        self._last = KnownPlace("start", (), (), (), [], [])
        self._known: dict[object, KnownPlace] = {}

    def of(self, op: Op | str) -> KnownPlace:
        """The user's frames confirm a guess. Given those and the op, the library's follow."""
        guess, state = self._last.next.get(op), thread.state
        if guess and guess.scopes == state.scopes and state.place is None:
            try:
                for depth, code, offset in guess.checks:
                    frame = sys._getframe(depth)
                    if frame.f_lasti != offset or frame.f_code is not code:
                        break
                else:
                    self._last = guess
                    return guess
            except ValueError:  # the stack is not that deep
                pass
        place = here(self._top, self._skip + 1)
        key = op, place_key(place), state.scopes
        if key not in self._known:
            self._known[key] = self._learn(op, place, state.scopes)
        known = self._known[key]
        if known.checks and state.place is None:
            self._last.next[op] = known
        self._last = known
        return known

    def calls_at(self, known: KnownPlace) -> Calls:
        """Ask it from the same frame as `of`."""
        if (built_at := thread.state.place) is not None:
            return tuple(invoked(built_at[i]) for i in known.callers)
        calls: Calls = ()
        for i in known.callers:
            calls += (invocation_of(sys._getframe(i + self._skip)),)
        return calls

    def _learn(self, op: Op | str, visit: Place, scopes: tuple[str, ...]) -> KnownPlace:
        place: Any = tuple(frame if isinstance(frame, str) else frame[:2] for frame in visit)
        users = [i for i, f in enumerate(visit) if invoked(f) and is_users(place[i][0].co_filename)]
        checks = [(i + self._skip + 1, place[i][0], place[i][1]) for i in users]
        callers = [i for i in users if op is not READ and not (i and place[i - 1][0] in _ONE_OP)]
        return KnownPlace(op, place, tuple(place[i] for i in users[:1]), scopes, checks, callers)
