"""The mirror of each of the user's tapes, made when it is first needed."""

import weakref
from typing import Any

from tapelab.backends.tensorflow import operands, private
from tapelab.backends.tensorflow.eager.records import note_constants, remember
from tapelab.backends.tensorflow.thread_state import TapeMirror
from tapelab.trace.tracer import TapeState

_mirrors: weakref.WeakKeyDictionary[Any, TapeMirror] = weakref.WeakKeyDictionary()


def mirror_of(tape: Any) -> TapeMirror:
    if (mirror := _mirrors.get(tape)) is None:
        state = TapeState(operands.clock(), *private.settings_of(tape), None)
        mirror = _mirrors[tape] = TapeMirror(weakref.ref(tape), state, is_complete=False)
    mirror.was_started |= private.raw_tape(tape) is not None
    return mirror


def restart(tape: Any, is_observed: bool) -> None:
    """The tape has begun anew, with nothing on it."""
    if is_observed or tape in _mirrors:
        mirror = mirror_of(tape)
        mirror.followed, mirror.variables, mirror.is_complete = set(), set(), is_observed


def state_of(tape: Any) -> TapeState:
    mirror = mirror_of(tape)
    if not mirror.is_complete:
        mirror.followed.update(map(operands.id_of, private.variables_on(tape)))
    state, is_started = mirror.state, private.raw_tape(tape) is not None
    state.followed = mirror.followed if is_started else None
    state.is_empty = is_started and mirror.is_complete and not mirror.followed
    state.used_up = not is_started and bool(mirror.was_started or tape.watched_variables())
    state.recording = private.is_recording(tape)
    return state


def follow(mirror: TapeMirror, source: Any) -> None:
    note_constants([source], ())
    key = operands.id_of(source)
    if operands.variable_info(source):
        remember(operands.unwrapped(source))
        mirror.variables.add(key)
    if operands.dtype_of(source).kind in "fc":
        mirror.followed.add(key)
