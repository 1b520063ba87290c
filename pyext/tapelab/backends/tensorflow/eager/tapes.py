"""Hearing tf.GradientTape. In a plain cell this is all that the sidebar hears."""

import contextlib
import inspect
import weakref
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import tensorflow as tf

from tapelab.backends.tensorflow import operands, private
from tapelab.backends.tensorflow.eager.listener import (
    Listener,
    Listeners,
    Shadow,
    TensorFlowObserver,
)
from tapelab.backends.tensorflow.eager.routine import Routine
from tapelab.backends.tensorflow.eager.steps import remember, settle
from tapelab.backends.tensorflow.functions.script import Scribe
from tapelab.backends.tensorflow.heap import heap
from tapelab.backends.tensorflow.hooks import Hooks
from tapelab.backends.tensorflow.private import Name
from tapelab.common.events import TapeChange
from tapelab.trace.facts import Options
from tapelab.trace.tracer import TapeState
from tapelab.trace.values import Value

_METHODS = ("gradient", "jacobian", "batch_jacobian")


class TapeHooks:
    def __init__(self, threads: Listeners, scribe: Scribe) -> None:
        self._threads, self._scribe = threads, scribe
        self._shadows: weakref.WeakKeyDictionary[Any, Shadow] = weakref.WeakKeyDictionary()
        self._signatures = {m: inspect.signature(getattr(tf.GradientTape, m)) for m in _METHODS}
        self._latest: Shadow | None = None
        self.routine = Routine(threads, self._shadows)

    def add_hooks(self, hooks: Hooks) -> None:
        own: dict[str, Callable[..., Any]] = {m: partial(self._ask, m) for m in _METHODS}
        own |= {
            "__enter__": partial(self.routine.enter, self._enter),
            "__exit__": partial(self.routine.exit, self._exit),
            "gradient": partial(self.routine.gradient, own["gradient"]),
            "watch": self._watch,
            "reset": self._reset,
            "stop_recording": self._stop_recording,
        }
        for name, hook in own.items():
            hooks.around(Name(tf.GradientTape, name), hook)
        for name, change in (("__enter__", 1), ("__exit__", -1)):
            hooks.around(Name(tf.autodiff.ForwardAccumulator, name), partial(self._count, change))

    def _count(self, change: int, original: Callable[..., Any], *args: Any) -> Any:
        result, listener = original(*args), self._threads.listener
        listener.accumulators = max(0, listener.accumulators + change)
        return result

    def shadow_of(self, tape: Any) -> Shadow:
        shadow = self._latest
        if shadow is None or shadow.tape() is not tape:
            if tape not in self._shadows:
                self._shadows[tape] = _first_shadow(tape)
            shadow = self._latest = self._shadows[tape]
        return shadow

    def state_of(self, tape: Any) -> TapeState:
        shadow = self.shadow_of(tape)
        state, is_started = shadow.state, private.raw_tape(tape) is not None
        state.followed = shadow.followed if is_started else None
        state.is_empty = is_started and shadow.is_complete and not shadow.followed
        state.used_up = not is_started and bool(state.used_up or tape.watched_variables())
        state.recording = private.is_recording(tape)
        return state

    def _audience(self, listener: Listener) -> Sequence[TensorFlowObserver]:
        if listener.is_muted or not tf.executing_eagerly():
            return ()
        return listener.observers or [*filter(None, [self.routine.observer])]

    def _enter(self, original: Callable[..., Any], tape: Any) -> Any:
        __tracebackhide__ = True
        if private.is_recording(tape):
            self._changed(tape, "enter twice")
        is_new = private.raw_tape(tape) is None
        entered = original(tape)
        self._changed(tape, "enter", is_new)
        return entered

    def _exit(self, original: Callable[..., Any], tape: Any, *exception: Any) -> Any:
        result = original(tape, *exception)
        self._changed(tape, "exit")
        return result

    def _reset(self, original: Callable[..., None], tape: Any) -> None:
        __tracebackhide__ = True
        original(tape)
        self._changed(tape, "reset", is_new=True)

    @contextlib.contextmanager
    def _stop_recording(self, original: Callable[..., Any], tape: Any) -> Iterator[None]:
        __tracebackhide__ = True
        paused = False
        try:
            self.shadow_of(tape)  # while it is still recording
            with original(tape):
                paused = True
                self._changed(tape, "pause")
                yield
        finally:
            if paused:
                self._changed(tape, "resume")

    def _changed(self, tape: Any, change: TapeChange, is_new: bool = False) -> None:
        listener = self._threads.listener
        was_muted = listener.is_muted
        try:  # `guarded` and `muted`, written out: they show in the time of a small step
            if not private.is_eager():
                self._scribe.tape_changed(tape, change, is_new)
            elif not was_muted and (listener.observers or self.routine.observer):
                listener.is_muted = True
                self._announce(listener, tape, change, is_new)
        except Exception as error:
            listener.failed(error)
        finally:
            listener.is_muted = was_muted

    def _announce(self, listener: Listener, tape: Any, change: TapeChange, is_new: bool) -> None:
        shadow, recorders = self.shadow_of(tape), listener.observers
        if is_new:
            shadow.followed, shadow.variables = set(), set()
            shadow.is_complete, shadow.state.used_up = bool(recorders), False
        if change == "exit":
            self._catch_up(listener, shadow)
        if recorders:
            others = [other for other in listener.shadows if other is not shadow]
            listener.shadows = others if change == "exit" else [*others, shadow]
            for observer in recorders:
                observer.tape_changed(tape, change)
        elif (plain := self.routine.observer) and plain.watchlist:
            plain.watchlist.tape_changed(plain.backend, tape, change)

    def _catch_up(self, listener: Listener, shadow: Shadow) -> None:
        """Where no op was heard, ask the tape which variables it has come to watch."""
        tape, plain = shadow.tape(), None if listener.observers else self.routine.observer
        for variable in () if shadow.is_complete else private.variables_on(tape):
            key = operands.id_of(variable)
            if key not in shadow.variables:
                shadow.variables.add(key)
                shadow.followed.add(key)
                if plain and plain.watchlist and key not in plain.watchlist.familiar:
                    plain.watched(tape, variable, True)

    def _watch(self, original: Callable[..., None], tape: Any, tensor: Any) -> None:
        __tracebackhide__ = True
        original(tape, tensor)
        listener = self._threads.listener
        with listener.guarded():
            self._scribe.watched(tape, tensor)
            if audience := self._audience(listener):
                with listener.muted():
                    for source in filter(
                        is_operand, tf.nest.flatten(tensor, expand_composites=False)
                    ):
                        follow(listener, self.shadow_of(tape), source)
                        for observer in audience:
                            observer.watched(tape, source, False)

    def _ask(
        self, method: str, original: Callable[..., Any], tape: Any, *args: Any, **kwargs: Any
    ) -> Any:
        __tracebackhide__ = True
        listener = self._threads.listener
        if not private.is_eager():
            return self._scribe.asked(
                tape, method, original, self._given(method, args, kwargs), args, kwargs
            )
        audience, call = self._audience(listener), None
        with listener.guarded(), listener.muted():
            call = self._begin(listener, audience, tape, method, self._given(method, args, kwargs))
        if call is None:
            return original(tape, *args, **kwargs)
        # A backward pass matters only to a tape around it. A Jacobian's is compiled.
        around = [s for s in listener.recording() if s.tape() is not tape or s.state.persistent]
        answer = error = None
        try:
            is_gradient = method == "gradient"
            with (
                listener.hearing(is_gradient and bool(around)),
                listener.changed(is_asking=is_gradient),
                heap.minded_cheaply(is_gradient and bool(listener.observers)),
            ):
                answer = original(tape, *args, **kwargs)
                return answer
        except BaseException as raised:
            error = raised
            raise
        finally:
            with listener.guarded(), listener.muted():
                call(answer, error)
            error = None

    def _given(self, method: str, args: Any, kwargs: Any) -> dict[str, Any] | None:
        if method == "gradient" and len(args) == 2 and not kwargs:
            return {"target": args[0], "sources": args[1]}
        try:
            return dict(self._signatures[method].bind(None, *args, **kwargs).arguments)
        except TypeError:  # which the call is about to raise too
            return None

    def _begin(
        self,
        listener: Listener,
        audience: Sequence[TensorFlowObserver],
        tape: Any,
        method: str,
        given: dict[str, Any] | None,
    ) -> Callable[[Any, BaseException | None], None] | None:
        """Announce a call. Returns what announces its end."""
        if given is None or not audience:
            return None
        targets = tf.nest.flatten(given["target"])
        sources = tf.nest.flatten(given.get("sources", given.get("source")))
        if not _are_operands(listener, targets, sources):
            return None
        method, amend = listener.pending.pop("amend", (method, list))
        shadow = self.shadow_of(tape)
        if listener.observers:
            settle(listener, [*targets, *sources], ())
        elif not shadow.is_complete:
            self._catch_up(listener, shadow)
            # Of a computed tensor there is no telling, so it is not called unwatched.
            shadow.followed.update(
                operands.id_of(x)
                for x in sources
                if operands.provenance_of(x) is None and not operands.variable_info(x)
            )
        for observer in audience:
            observer.asked(tape, method, targets, sources, partial(_options, observer, given))

        def end(answer: Any, error: BaseException | None) -> None:
            results = [] if error else amend(tf.nest.flatten(answer) if sources else [])
            shadow.state.used_up |= error is None and not shadow.state.persistent
            for other in listener.recording() if "jacobian" in method else ():
                other.followed.update(operands.id_of(g) for g in results if g is not None)
            for observer in audience:
                observer.answered(tape, method, sources, results, error)

        return end


def _first_shadow(tape: Any) -> Shadow:
    """If its block is over, it went the short way, and the sidebar knows of its variables."""
    state = TapeState(operands.clock(), *private.settings_of(tape), None)
    known = () if private.is_recording(tape) else private.variables_on(tape)
    keys = {*map(operands.id_of, known)}
    return Shadow(weakref.ref(tape), state, keys, set(keys), is_complete=False)


def is_operand(thing: Any) -> bool:
    kinds = (tf.Tensor, private.Variable, private.KerasVariable)
    return isinstance(thing, kinds) and operands.is_eager(thing)


def follow(listener: Listener, shadow: Shadow, source: Any) -> None:
    settle(listener, [source], ())
    key = operands.id_of(source)
    if operands.variable_info(source):
        remember(operands.unwrapped(source))
        shadow.variables.add(key)
    if operands.dtype_of(source).kind in "fc":
        shadow.followed.add(key)


def _are_operands(listener: Listener, targets: Sequence[Any], sources: Sequence[Any]) -> bool:
    """If they are not, the recording is told what they are instead."""
    for role, things in (("target", targets), ("source", sources)):
        for thing in things:
            if not is_operand(thing):
                for observer in listener.observers:
                    observer.refused_argument(role, thing, _is_symbolic(thing))
                return False
    return True


def _is_symbolic(thing: Any) -> bool:
    return isinstance(thing, (tf.Tensor, private.KerasTensor))


def _options(observer: TensorFlowObserver, given: dict[str, Any]) -> Options:
    weights, unconnected = given.get("output_gradients"), given.get("unconnected_gradients", "none")
    return Options(
        weights=None
        if weights is None
        else [_weight(observer, w) for w in tf.nest.flatten(weights)],
        unconnected=str(getattr(unconnected, "value", unconnected)),
        parallel_iterations=given.get("parallel_iterations"),
        use_pfor=given.get("experimental_use_pfor", True),
    )


def _weight(observer: TensorFlowObserver, given: Any) -> Value | None:
    try:
        return observer.value_of(given if is_operand(given) else tf.constant(given))
    except (TypeError, ValueError):  # None, or something that the call is about to refuse
        return None
