"""Writing a graph's log as it is traced. It is done in any cell, as a later one may call it."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import tensorflow as tf

from tapelab.backends.tensorflow import call_stack, operands, private
from tapelab.backends.tensorflow.eager import composites
from tapelab.backends.tensorflow.eager.records import remember
from tapelab.backends.tensorflow.hooks import Hooks
from tapelab.backends.tensorflow.keras_versions import in_use
from tapelab.backends.tensorflow.thread_state import thread
from tapelab.backends.tensorflow.tracing.graph_log import (
    Asked,
    GraphEvent,
    GraphLog,
    LossFailed,
    Role,
    TapeChanged,
    Updated,
    Watched,
    log_of,
)
from tapelab.common.events import OptimizerInfo, TapeChange
from tapelab.common.label import Label
from tapelab.source.call_stacks import is_users

E = TypeVar("E", bound=GraphEvent)


def add_hooks(hooks: Hooks) -> None:
    hooks.around(private.MAKE_GRAPH, _make_graph)
    hooks.around(private.ADD_GRAPH_OP, _add_op)
    hooks.around(private.GRAPH_GRADIENTS, _gradients)


def tape_changed(tape: Any, change: TapeChange, is_new: bool) -> None:
    _log_event(TapeChanged, id(tape), change, private.settings_of(tape), is_new)


def watched(tape: Any, tensors: Any) -> None:
    _log_event(Watched, id(tape), _by_handle(tensors))


def loss_failed(label: Label, inputs: list[Any]) -> None:
    _log_event(LossFailed, label, inputs)


def ask(tape: Any, method: str, given: dict[str, Any] | None, call: Callable[[], Any]) -> Any:
    """Make a gradient call in a graph, and log it. `given` has its arguments by name."""
    __tracebackhide__ = True
    event = sources = None
    if given is not None:
        with thread.guarded():
            target, sources = given.pop("target"), given.pop("sources")
            ends = (_by_handle(composites.asked_in(end)) for end in (target, sources))
            if given.get("output_gradients") is not None:
                given["output_gradients"] = composites.asked_in(given["output_gradients"])
            rows = composites.rows_in([target, sources])
            event = _log_event(Asked, tape and id(tape), method, *ends, given, keras_names(), rows)
    with _in_role("gradient"):
        answer = call()
    if event is not None:
        event.results = composites.answers_in(answer, sources)
    return answer


@contextlib.contextmanager
def updating(
    variables: list[Any], gradients: list[Any], describe: Callable[[], tuple[OptimizerInfo, Any]]
) -> Iterator[None]:
    """Afterwards, `describe` gives the optimizer and its rate."""
    with _in_role("update"):
        yield
    with thread.guarded():
        _log_event(Updated, _by_handle(variables), gradients, *describe())


def _gradients(original: Callable[..., Any], ys: Any, xs: Any, /, *args: Any, **kwargs: Any) -> Any:
    __tracebackhide__ = True
    given, bound = None, dict(zip(private.GRADIENTS_OPTIONS, args, strict=False)) | kwargs
    # With a graph of its own to differentiate, TensorFlow is making a backward function.
    if bound.get("src_graph") is None:
        options = {"output_gradients": "grad_ys", "stops": "stop_gradients"}
        given = {k: bound[name] for k, name in options.items() if bound.get(name) is not None}
        given |= {"target": ys, "sources": xs}
    return ask(None, "gradients", given, lambda: original(ys, xs, *args, **kwargs))


@contextlib.contextmanager
def _in_role(role: Role) -> Iterator[None]:
    if "role" in thread.pending:
        yield
        return
    try:
        thread.pending["role"] = role, operands.clock()
        yield
    finally:
        thread.pending.pop("role", None)


def _add_op(original: Callable[..., Any], graph: Any, *args: Any, **kwargs: Any) -> Any:
    __tracebackhide__ = True
    op = original(graph, *args, **kwargs)
    if (log := log_of(graph)) is not None:
        with thread.guarded():
            _log_op(log, private.serial_of(op))
    return op


def _log_op(log: GraphLog, serial: int) -> None:
    log.latest = serial
    role, since = thread.pending.get("role", (None, 0))
    if log.began < since:
        log.roles[serial] = role
    if "rule" in thread.pending:  # a custom gradient's own lines, without the call that ran it
        log.call_stacks[serial] = call_stack.here(thread.pending["rule"])
    if log.began < since or "rule" in thread.pending:
        return
    frames = log.call_stacks[serial] = call_stack.here(None)
    codes = {id(frame[0]) for frame in frames if not isinstance(frame, str)}
    log.is_keras_own |= bool(codes & in_use.steps)
    if codes & in_use.metric_updates and codes & in_use.steps:
        log.roles[serial] = "update"  # Keras averages the loss inside its tape


def _make_graph(original: Callable[..., None], graph: Any, *args: Any, **kwargs: Any) -> None:
    __tracebackhide__ = True
    original(graph, *args, **kwargs)
    graph._tapelab_log = GraphLog()
    thread.pending.get("traced", []).append(graph)


def _log_event(kind: Callable[..., E], *fields: Any) -> E | None:
    log = log_of(tf.compat.v1.get_default_graph())
    if log is None or tf.executing_eagerly() or "role" in thread.pending:
        return None
    log.events.append(event := kind(log.latest, call_stack.here(None), *fields))
    return event


def _by_handle(structure: Any) -> list[Any]:
    things = map(operands.unwrapped, tf.nest.flatten(structure))
    return [remember(x).handle if isinstance(x, private.Variable) else x for x in things]


def keras_names() -> dict[str, Any]:
    """In Keras's own train_step there is no line of the user's to take names from."""
    frame: Any = sys._getframe()
    while frame is not None and not is_users(frame.f_code.co_filename):
        if frame.f_code.co_name == "train_step":
            return {name: x for name, x in frame.f_locals.items() if isinstance(x, tf.Tensor)}
        frame = frame.f_back
    return {}
