"""Where an op ran, found quickly in a loop: it is most likely where it was the round before."""

import sys
from dataclasses import dataclass, field
from types import CodeType, FrameType

from tapelab.engine.observing.call_stack import here
from tapelab.engine.op import Op
from tapelab.engine.state import thread
from tapelab.source.places import is_users, place_key, users_frame
from tapelab.vocabulary import Place


@dataclass(slots=True, eq=False)
class KnownPlace:
    op: Op | str  # or the kind of event
    place: Place
    line: Place  # the user's innermost frame
    scopes: tuple[str, ...]
    checks: list[tuple[int, CodeType, int]]  # each frame of the user's: its depth, code and offset
    next: "dict[Op | str, KnownPlace]" = field(default_factory=dict)  # what last followed it


class KnownPlaces:
    """`skip` is how many frames, from the caller of `of` up, are always ours."""

    def __init__(self, top: FrameType | None, skip: int) -> None:
        self._top, self._skip = top, skip
        self._last = KnownPlace("start", (), (), (), [])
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

    def _learn(self, op: Op | str, place: Place, scopes: tuple[str, ...]) -> KnownPlace:
        checks = [
            (depth, frame[0], frame[1])
            for depth, frame in enumerate(place, self._skip + 1)
            if isinstance(frame, tuple) and isinstance(frame[0], CodeType)
            if isinstance(frame[1], int) and is_users(frame[0].co_filename)
        ]
        return KnownPlace(op, place, users_frame(place), scopes, checks)
