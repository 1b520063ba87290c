"""Hooks on tf.GradientTape. Each reports to a graph's log, a recording or the sidebar."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import tensorflow as tf

from tapelab.backends.tensorflow import operands, private
from tapelab.backends.tensorflow.eager import composites, mirrors, plain_cells
from tapelab.backends.tensorflow.eager.records import note_constants
from tapelab.backends.tensorflow.heap import heap
from tapelab.backends.tensorflow.hooks import Hooks
from tapelab.backends.tensorflow.keras_versions import in_use
from tapelab.backends.tensorflow.private import Name
from tapelab.backends.tensorflow.thread_state import thread
from tapelab.backends.tensorflow.tracing import graph_recorder
from tapelab.common.events import TapeChange
from tapelab.trace.unseen import Unseen

_OPTIONS = {
    "gradient": ("output_gradients", "unconnected_gradients"),
    "jacobian": ("unconnected_gradients", "parallel_iterations", "experimental_use_pfor"),
    "batch_jacobian": ("unconnected_gradients", "parallel_iterations", "experimental_use_pfor"),
}
_FORWARD_MODE = Unseen(
    "The tangents of forward mode were not seen.",
    "Real TensorFlow computes them where tapelab cannot observe it.",
    "To see them, run the code on `from tapelab import tf`.",
)


def add_hooks(hooks: Hooks) -> None:
    for method in _OPTIONS:
        hooks.around(Name(tf.GradientTape, method), partial(_ask, method))
    hooks.around(Name(tf.GradientTape, "__enter__"), _enter)
    hooks.around(Name(tf.GradientTape, "__exit__"), _exit)
    hooks.around(Name(tf.GradientTape, "watch"), _watch)
    hooks.around(Name(tf.GradientTape, "reset"), _reset)
    hooks.around(Name(tf.GradientTape, "stop_recording"), _stop_recording)
    for name, change in (("__enter__", 1), ("__exit__", -1)):
        hooks.around(Name(tf.autodiff.ForwardAccumulator, name), partial(_count, change))


def _count(change: int, original: Callable[..., Any], *args: Any) -> Any:
    result = original(*args)
    thread.accumulators = max(0, thread.accumulators + change)
    if thread.is_on:
        thread.report_unseen(_FORWARD_MODE)
    return result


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


def _stop_recording(original: Callable[..., Any], tape: Any) -> Any:
    __tracebackhide__ = True
    return _pausing(tape, original(tape))


@contextlib.contextmanager
def _pausing(tape: Any, pause: Any) -> Iterator[Any]:
    __tracebackhide__ = True
    with contextlib.ExitStack() as afterwards, pause as entered:
        afterwards.callback(_changed, tape, "resume")
        _changed(tape, "pause")
        yield entered


def _changed(tape: Any, change: TapeChange, is_new: bool = False) -> None:
    try:  # cheaper than `thread.guarded`, which would show in the time of a plain cell
        if not private.is_eager():
            graph_recorder.tape_changed(tape, change, is_new)
        elif not thread.is_muted:
            if is_new:
                mirrors.restart(tape, is_observed=bool(thread.observers))
            if thread.observers:
                _record_change(tape, change)
            elif plain_cells.sidebar:
                plain_cells.sidebar.tape_changed(tape, change)
    except Exception as error:
        thread.failed(error)


def _record_change(tape: Any, change: TapeChange) -> None:
    mirror = mirrors.mirror_of(tape)
    others = [other for other in thread.mirrors if other is not mirror]
    thread.mirrors = others if change == "exit" else [*others, mirror]
    with thread.muted():
        for observer in thread.observers:
            observer.tape_changed(tape, change)


def _watch(original: Callable[..., None], tape: Any, tensor: Any) -> None:
    __tracebackhide__ = True
    original(tape, tensor)
    is_wanted, sidebar = private.is_eager() and not thread.is_muted, plain_cells.sidebar
    with thread.guarded():
        graph_recorder.watched(tape, tensors := composites.watched_in(tensor))
        for source in filter(operands.is_operand, tensors) if is_wanted else ():
            mirrors.follow(mirrors.mirror_of(tape), source)
            for observer in thread.observers:
                observer.watched(tape, source, False)
            if sidebar and not thread.observers:
                sidebar.watchlist.watched(sidebar.backend, source, False, False)


def _ask(
    method: str,
    original: Callable[..., Any],
    tape: Any,
    target: Any,
    sources: Any,
    /,
    *args: Any,
    **kwargs: Any,
) -> Any:
    __tracebackhide__ = True
    call = partial(original, tape, target, sources, *args, **kwargs)
    given = {"target": target, "sources": sources}
    if args or kwargs:
        given.update(zip(_OPTIONS[method], args, strict=False))
        given.update({name: kwargs[name] for name in _OPTIONS[method] if name in kwargs})
    if not private.is_eager():
        return graph_recorder.ask(tape, method, given, call)
    if thread.is_muted:
        return call()
    if thread.observers:
        return _record_call(tape, method, given, call)
    thread.report_to_other_threads()
    sidebar = plain_cells.sidebar
    return sidebar.ask(tape, method, sources, call) if sidebar else call()


def _record_call(tape: Any, method: str, given: dict[str, Any], call: Callable[[], Any]) -> Any:
    __tracebackhide__ = True
    end = answer = error = None
    with thread.guarded():
        end = _announce_call(tape, method, given)
    if end is None:
        return call()
    # A backward pass matters only to a tape around it. A Jacobian's is compiled.
    around = [m for m in thread.recording() if m.tape() is not tape or m.state.persistent]
    try:
        is_gradient = method == "gradient"
        with (
            thread.observing(is_gradient and bool(around)),
            thread.changed(is_asking=is_gradient),
            heap.trimming_if_large(is_gradient),
        ):
            answer = call()
            return answer
    except BaseException as raised:
        error = raised
        raise
    finally:
        with thread.guarded():
            end(answer, error)
        error = None


def _announce_call(
    tape: Any, method: str, given: dict[str, Any]
) -> Callable[[Any, BaseException | None], None] | None:
    """Returns what announces its end."""
    targets, sources = composites.asked_in(given["target"]), composites.asked_in(given["sources"])
    if not (_are_operands("target", targets) and _are_operands("source", sources)):
        return None
    method, amend = thread.pending.pop("amend", (method, list))
    note_constants([*targets, *sources], ())
    composites.note_rows(composites.rows_in([given["target"], given["sources"]]))
    for name, tensor in graph_recorder.keras_names().items():
        for tracer in thread.tracers if operands.is_operand(tensor) else ():
            tracer.hints[operands.id_of(tensor)] = name
    for observer in (observers := thread.observers):
        observer.asked(tape, method, targets, sources, given)

    def end(answer: Any, error: BaseException | None) -> None:
        results = [] if error else amend(composites.answers_in(answer, given["sources"]))
        for mirror in thread.recording() if "jacobian" in method else ():
            mirror.followed.update(operands.id_of(g) for g in results if g is not None)
        for observer in observers:
            observer.answered(tape, method, sources, results, error)

    return end


def _are_operands(role: str, things: Sequence[Any]) -> bool:
    """If they are not, the recording is told what they are instead."""
    for thing in things:
        if not operands.is_operand(thing):
            is_symbolic = isinstance(thing, tf.Tensor) or in_use.is_symbol(thing)
            composite = type(thing).__name__ if composites.is_composite(thing) else ""
            for observer in thread.observers:
                observer.refused_argument(role, thing, is_symbolic, composite)
            return False
    return True
