"""Where an op ran, found quickly in a loop: it is most likely where it was the time before."""

import sys
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any

from tapelab.backends.numpy.origins import ASSIGNING, Origin
from tapelab.common.frames import CallStack, invoked
from tapelab.common.invocations import Invocation, invocation_of
from tapelab.engine.observing.call_stack import here
from tapelab.engine.op import Op
from tapelab.engine.state import thread
from tapelab.engine.variable import READ, Variable
from tapelab.source.call_stacks import call_stack_key, is_users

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
class CallSite:
    op: Op | str  # or the kind of event
    call_stack: CallStack  # without its calls, which change from visit to visit
    line: CallStack  # the user's innermost frame
    scopes: tuple[str, ...]
    checks: list[tuple[int, CodeType, int]]  # each frame of the user's: its depth, code and offset
    callers: list[int]  # where in the call stack the frames are whose calls must be noted
    origin: Origin
    next: "dict[Op | str, CallSite]" = field(default_factory=dict)  # what last followed it

    def with_calls(self, calls: Calls) -> CallStack:
        call_stack: list[Any] = list(self.call_stack)
        for i, call in zip(self.callers, calls, strict=True):
            call_stack[i] += (call,)
        return tuple(call_stack)


class CallSites:
    """`skip` is how many frames, from the caller of `of` up, are always ours."""

    def __init__(self, top: FrameType | None, skip: int) -> None:
        self._top, self._skip = top, skip
        self._last = CallSite("start", (), (), (), [], [], Origin(None))
        self._known: dict[object, CallSite] = {}

    def of(self, op: Op | str) -> CallSite:
        """The user's frames confirm a guess. Given those and the op, the library's follow."""
        guess, state = self._last.next.get(op), thread.state
        if guess and guess.scopes == state.scopes and state.call_stack is None:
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
        call_stack = here(self._top, self._skip + 1)
        key = op, call_stack_key(call_stack), state.scopes
        if key not in self._known:
            self._known[key] = self._learn(op, call_stack, state.scopes)
        known = self._known[key]
        if known.checks and state.call_stack is None:
            self._last.next[op] = known
        self._last = known
        return known

    def calls_at(self, known: CallSite) -> Calls:
        """Ask it from the same frame as `of`."""
        if (built_at := thread.state.call_stack) is not None:
            return tuple(invoked(built_at[i]) for i in known.callers)
        calls: Calls = ()
        for i in known.callers:
            calls += (invocation_of(sys._getframe(i + self._skip)),)
        return calls

    def _learn(self, op: Op | str, visit: CallStack, scopes: tuple[str, ...]) -> CallSite:
        call_stack: Any = tuple(frame if isinstance(frame, str) else frame[:2] for frame in visit)
        users = [
            i for i, f in enumerate(visit) if invoked(f) and is_users(call_stack[i][0].co_filename)
        ]
        checks = [(i + self._skip + 1, call_stack[i][0], call_stack[i][1]) for i in users]
        callers = [
            i for i in users if op is not READ and not (i and call_stack[i - 1][0] in _ONE_OP)
        ]
        line = tuple(call_stack[i] for i in users[:1])
        is_assigning = any(frame[0] is ASSIGNING for frame in call_stack)
        origin = Origin(None if is_assigning else line)
        return CallSite(op, call_stack, line, scopes, checks, callers, origin)
