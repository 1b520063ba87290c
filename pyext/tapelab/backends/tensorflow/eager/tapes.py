"""Observing tf.GradientTape. In a plain cell this is all that the sidebar is told of."""

import contextlib
import inspect
import weakref
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import tensorflow as tf

from tapelab.backends.observer import BaseObserver
from tapelab.backends.tensorflow import operands, private
from tapelab.backends.tensorflow.eager.records import note_constants, remember
from tapelab.backends.tensorflow.eager.routine import Routine
from tapelab.backends.tensorflow.functions import graph_recorder
from tapelab.backends.tensorflow.heap import heap
from tapelab.backends.tensorflow.hooks import Hooks
from tapelab.backends.tensorflow.operands import is_operand
from tapelab.backends.tensorflow.private import Name
from tapelab.backends.tensorflow.thread_state import TapeMirror, thread
from tapelab.common.events import TapeChange
from tapelab.trace.tracer import TapeState
from tapelab.trace.unseen import Unseen

_METHODS = ("gradient", "jacobian", "batch_jacobian")
_SIGNATURES = {method: inspect.signature(getattr(tf.GradientTape, method)) for method in _METHODS}
_FORWARD_MODE = Unseen(
    "The tangents of forward mode were not seen.",
    "Real TensorFlow computes them where tapelab cannot observe it.",
    "To see them, run the code on `from tapelab import tf`.",
)
_mirrors: weakref.WeakKeyDictionary[Any, TapeMirror] = weakref.WeakKeyDictionary()
routine = Routine(_mirrors)


def add_hooks(hooks: Hooks) -> None:
    own: dict[str, Callable[..., Any]] = {m: partial(_ask, m) for m in _METHODS}
    own |= {
        "__enter__": partial(routine.enter, _enter),
        "__exit__": partial(routine.exit, _exit),
        "gradient": partial(routine.gradient, own["gradient"]),
        "watch": _watch,
        "reset": _reset,
        "stop_recording": _stop_recording,
    }
    for name, hook in own.items():
        hooks.around(Name(tf.GradientTape, name), hook)
    for name, change in (("__enter__", 1), ("__exit__", -1)):
        hooks.around(Name(tf.autodiff.ForwardAccumulator, name), partial(_count, change))


def _count(change: int, original: Callable[..., Any], *args: Any) -> Any:
    result = original(*args)
    thread.accumulators = max(0, thread.accumulators + change)
    if thread.is_on:
        thread.report_unseen(_FORWARD_MODE)
    return result


def mirror_of(tape: Any) -> TapeMirror:
    if (mirror := _mirrors.get(tape)) is None:
        mirror = _mirrors[tape] = _first_mirror(tape)
    return mirror


def state_of(tape: Any) -> TapeState:
    mirror = mirror_of(tape)
    state, is_started = mirror.state, private.raw_tape(tape) is not None
    state.followed = mirror.followed if is_started else None
    state.is_empty = is_started and mirror.is_complete and not mirror.followed
    state.used_up = not is_started and bool(state.used_up or tape.watched_variables())
    state.recording = private.is_recording(tape)
    return state


def _observers() -> Sequence[BaseObserver]:
    if thread.is_muted or not tf.executing_eagerly():
        return ()
    return thread.observers or [*filter(None, [routine.observer])]


def _enter(original: Callable[..., Any], tape: Any) -> Any:
    __tracebackhide__ = True
    if private.is_recording(tape):
        _changed(tape, "enter twice")
    is_new = private.raw_tape(tape) is None
    entered = original(tape)
    _changed(tape, "enter", is_new)
    return entered


def _exit(original: Callable[..., Any], tape: Any, *exception: Any) -> Any:
    result = original(tape, *exception)
    _changed(tape, "exit")
    return result


def _reset(original: Callable[..., None], tape: Any) -> None:
    __tracebackhide__ = True
    original(tape)
    _changed(tape, "reset", is_new=True)


@contextlib.contextmanager
def _stop_recording(original: Callable[..., Any], tape: Any) -> Iterator[None]:
    __tracebackhide__ = True
    paused = False
    try:
        mirror_of(tape)  # while it is still recording
        with original(tape):
            paused = True
            _changed(tape, "pause")
            yield
    finally:
        if paused:
            _changed(tape, "resume")


def _changed(tape: Any, change: TapeChange, is_new: bool = False) -> None:
    was_muted = thread.is_muted
    try:  # `guarded`, written out: it shows in the time of a small step
        if not private.is_eager():
            graph_recorder.tape_changed(tape, change, is_new)
        elif not was_muted and (thread.observers or routine.observer):
            thread.is_muted = True
            _announce(tape, change, is_new)
    except Exception as error:
        thread.failed(error)
    finally:
        thread.is_muted = was_muted


def _announce(tape: Any, change: TapeChange, is_new: bool) -> None:
    mirror, recorders = mirror_of(tape), thread.observers
    if is_new:
        mirror.followed, mirror.variables = set(), set()
        mirror.is_complete, mirror.state.used_up = bool(recorders), False
    if change == "exit":
        _catch_up(mirror)
    if recorders:
        others = [other for other in thread.mirrors if other is not mirror]
        thread.mirrors = others if change == "exit" else [*others, mirror]
        for observer in recorders:
            observer.tape_changed(tape, change)
    elif (plain := routine.observer) and plain.watchlist:
        plain.watchlist.tape_changed(plain.backend, tape, change)


def _catch_up(mirror: TapeMirror) -> None:
    """Where no op was observed, ask the tape which variables it has come to watch."""
    tape, plain = mirror.tape(), None if thread.observers else routine.observer
    for variable in () if mirror.is_complete else private.variables_on(tape):
        key = operands.id_of(variable)
        if key not in mirror.variables:
            mirror.variables.add(key)
            mirror.followed.add(key)
            if plain and plain.watchlist and key not in plain.watchlist.familiar:
                plain.watched(tape, variable, True)


def _watch(original: Callable[..., None], tape: Any, tensor: Any) -> None:
    __tracebackhide__ = True
    original(tape, tensor)
    observers = _observers()
    with thread.guarded():
        graph_recorder.watched(tape, tensor)
        for source in filter(is_operand, tf.nest.flatten(tensor)) if observers else ():
            follow(mirror_of(tape), source)
            for observer in observers:
                observer.watched(tape, source, False)


def _ask(method: str, original: Callable[..., Any], tape: Any, *args: Any, **kwargs: Any) -> Any:
    __tracebackhide__ = True
    given = _given(method, args, kwargs)
    if not private.is_eager():
        return graph_recorder.ask(tape, method, given, partial(original, tape, *args, **kwargs))
    thread.report_to_other_threads()
    observers, call = _observers(), None
    with thread.guarded():
        call = _begin(observers, tape, method, given)
    if call is None:
        return original(tape, *args, **kwargs)
    # A backward pass matters only to a tape around it. A Jacobian's is compiled.
    around = [s for s in thread.recording() if s.tape() is not tape or s.state.persistent]
    answer = error = None
    try:
        is_gradient = method == "gradient"
        with (
            thread.observing(is_gradient and bool(around)),
            thread.changed(is_asking=is_gradient),
            heap.trimming_if_large(is_gradient and bool(thread.observers)),
        ):
            answer = original(tape, *args, **kwargs)
            return answer
    except BaseException as raised:
        error = raised
        raise
    finally:
        with thread.guarded():
            call(answer, error)
        error = None


def _given(method: str, args: Any, kwargs: Any) -> dict[str, Any] | None:
    if method == "gradient" and len(args) == 2 and not kwargs:
        return {"target": args[0], "sources": args[1]}
    try:
        given = _SIGNATURES[method].bind(None, *args, **kwargs).arguments
    except TypeError:  # which the call is about to raise too
        return None
    return {"sources" if k == "source" else k: v for k, v in given.items() if k != "self"}


def _begin(
    observers: Sequence[BaseObserver],
    tape: Any,
    method: str,
    given: dict[str, Any] | None,
) -> Callable[[Any, BaseException | None], None] | None:
    """Announce a call. Returns what announces its end."""
    if given is None or not observers:
        return None
    targets = tf.nest.flatten(given["target"])
    sources = tf.nest.flatten(given["sources"])
    if not _are_operands(targets, sources):
        return None
    method, amend = thread.pending.pop("amend", (method, list))
    mirror = mirror_of(tape)
    if thread.observers:
        note_constants([*targets, *sources], ())
    elif not mirror.is_complete:
        _catch_up(mirror)
        # Of a computed tensor there is no telling, so it is not called unwatched.
        mirror.followed.update(
            operands.id_of(x)
            for x in sources
            if operands.provenance_of(x) is None and not operands.variable_info(x)
        )
    for observer in observers:
        observer.asked(tape, method, targets, sources, given)

    def end(answer: Any, error: BaseException | None) -> None:
        results = [] if error else amend(tf.nest.flatten(answer) if sources else [])
        mirror.state.used_up |= error is None and not mirror.state.persistent
        for other in thread.recording() if "jacobian" in method else ():
            other.followed.update(operands.id_of(g) for g in results if g is not None)
        for observer in observers:
            observer.answered(tape, method, sources, results, error)

    return end


def _first_mirror(tape: Any) -> TapeMirror:
    """If its block is over, it went the short way, and the sidebar knows of its variables."""
    state = TapeState(operands.clock(), *private.settings_of(tape), None)
    known = () if private.is_recording(tape) else private.variables_on(tape)
    keys = {*map(operands.id_of, known)}
    return TapeMirror(weakref.ref(tape), state, keys, set(keys), is_complete=False)


def follow(mirror: TapeMirror, source: Any) -> None:
    note_constants([source], ())
    key = operands.id_of(source)
    if operands.variable_info(source):
        remember(operands.unwrapped(source))
        mirror.variables.add(key)
    if operands.dtype_of(source).kind in "fc":
        mirror.followed.add(key)


def _are_operands(targets: Sequence[Any], sources: Sequence[Any]) -> bool:
    """If they are not, the recording is told what they are instead."""
    for role, things in (("target", targets), ("source", sources)):
        for thing in things:
            if not is_operand(thing):
                for observer in thread.observers:
                    observer.refused_argument(role, thing, _is_symbolic(thing))
                return False
    return True


def _is_symbolic(thing: Any) -> bool:
    return isinstance(thing, (tf.Tensor, private.KerasTensor))
