"""What happened while a function was traced that its graph does not keep: places and tapes."""

import contextlib
import inspect
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import tensorflow as tf

from tapelab.backends.tensorflow import operands, private
from tapelab.backends.tensorflow.call_stack import CallStacks
from tapelab.backends.tensorflow.eager.listener import Listeners
from tapelab.backends.tensorflow.eager.steps import remember
from tapelab.backends.tensorflow.hooks import Hooks
from tapelab.common.events import OptimizerInfo, TapeChange
from tapelab.common.frames import CallStack
from tapelab.source.call_stacks import is_users

# An op of a gradient is not played, since an eager tape does that work. An update is, unheard.
Role = Literal["forward", "gradient", "update"]


@dataclass
class Cue:
    """Something to do between two ops. Variables go by their handles, so as not to hold them."""

    after: int  # the serial number of the op before it
    call_stack: CallStack


@dataclass
class TapeCue(Cue):
    tape: int
    change: TapeChange
    settings: tuple[bool, bool]
    is_new: bool


@dataclass
class WatchCue(Cue):
    tape: int
    sources: list[Any]


@dataclass
class AskCue(Cue):
    tape: int | None  # None for tf.gradients
    method: str
    targets: list[Any]
    sources: list[Any]
    options: dict[str, Any]
    results: list[Any] | None = None  # stays None if the call raised
    names: dict[str, Any] = field(default_factory=dict)  # what Keras calls its tensors


@dataclass
class UpdateCue(Cue):
    variables: list[Any]
    gradients: list[Any]
    optimizer: OptimizerInfo


@dataclass
class Script:
    began: int = field(default_factory=operands.clock)
    call_stacks: dict[int, CallStack] = field(default_factory=dict)  # by the op's serial number
    roles: dict[int, Role] = field(default_factory=dict)
    cues: list[Cue] = field(default_factory=list)
    latest: int = -1  # the serial number of the last op so far
    calls: int = 0  # how often it has run, as far as anyone saw


def script_of(graph: Any) -> Script | None:
    script: Script | None = getattr(graph, "_tapelab_script", None)
    return script


class Scribe:
    """Writes a graph's script as it is traced, in any cell: a later one may call the function."""

    def __init__(self, threads: Listeners, stacks: CallStacks) -> None:
        self._threads, self._stacks = threads, stacks

    def add_hooks(self, hooks: Hooks) -> None:
        hooks.around(private.MAKE_GRAPH, self._make_graph)
        hooks.around(private.ADD_GRAPH_OP, self._add_op)
        hooks.around(private.GRAPH_GRADIENTS, self._gradients)

    def tape_changed(self, tape: Any, change: TapeChange, is_new: bool) -> None:
        if (cue := self._cue()) is not None:
            self._add(TapeCue(*cue, id(tape), change, private.settings_of(tape), is_new))

    def watched(self, tape: Any, tensors: Any) -> None:
        if (cue := self._cue()) is not None:
            self._add(WatchCue(*cue, id(tape), _by_handle(tensors)))

    def asked(
        self,
        tape: Any,
        method: str,
        original: Callable[..., Any],
        given: dict[str, Any] | None,
        args: Any,
        kwargs: Any,
    ) -> Any:
        __tracebackhide__ = True
        cue = None
        with self._threads.listener.guarded():
            if given is not None and (where := self._cue()) is not None:
                sources = given.get("sources", given.get("source"))
                options = {
                    k: v
                    for k, v in given.items()
                    if k not in ("self", "target", "sources", "source")
                }
                cue = AskCue(
                    *where,
                    id(tape),
                    method,
                    _by_handle(given["target"]),
                    _by_handle(sources),
                    options,
                    names=_keras_names(),
                )
                self._add(cue)
        return self._answered(cue, lambda: original(tape, *args, **kwargs))

    @contextlib.contextmanager
    def updating(
        self, variables: list[Any], gradients: list[Any], optimizer: OptimizerInfo
    ) -> Iterator[None]:
        with self._in_role("update"):
            yield
        with self._threads.listener.guarded():
            if (cue := self._cue()) is not None:
                self._add(UpdateCue(*cue, _by_handle(variables), gradients, optimizer))

    def _gradients(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        cue = None
        with self._threads.listener.guarded():
            given = inspect.signature(original).bind(*args, **kwargs).arguments
            # With a graph of its own to differentiate, TensorFlow is making a backward function.
            if given.get("src_graph") is None and (where := self._cue()) is not None:
                options = {
                    "output_gradients": given.get("grad_ys"),
                    "stops": given.get("stop_gradients"),
                }
                options = {name: value for name, value in options.items() if value is not None}
                cue = AskCue(
                    *where,
                    None,
                    "gradients",
                    _by_handle(given["ys"]),
                    _by_handle(given["xs"]),
                    options,
                )
                self._add(cue)
        return self._answered(cue, lambda: original(*args, **kwargs))

    def _answered(self, cue: AskCue | None, ask: Callable[[], Any]) -> Any:
        __tracebackhide__ = True
        with self._in_role("gradient"):
            answer = ask()
        if cue is not None:
            cue.results = tf.nest.flatten(answer) if cue.sources else []
        return answer

    @contextlib.contextmanager
    def _in_role(self, role: Role) -> Iterator[None]:
        pending = self._threads.listener.pending
        if "role" in pending:
            yield
            return
        try:
            pending["role"] = role, operands.clock()
            yield
        finally:
            pending.pop("role", None)

    def _add_op(self, original: Callable[..., Any], graph: Any, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        op, listener = original(graph, *args, **kwargs), self._threads.listener
        try:
            if (script := script_of(graph)) is not None:
                self._note_op(script, private.serial_of(op))
        except Exception as error:
            listener.failed(error)
        return op

    def _note_op(self, script: Script, serial: int) -> None:
        script.latest = serial
        role, since = self._threads.listener.pending.get("role", ("forward", 0))
        if role != "forward" and script.began < since:
            script.roles[serial] = role
            return
        call_stack = script.call_stacks[serial] = self._stacks.here(None)
        codes = {id(frame[0]) for frame in call_stack if not isinstance(frame, str)}
        if id(private.METRIC_UPDATE) in codes and id(private.KERAS_STEP) in codes:
            script.roles[serial] = "update"  # Keras averages the loss inside its tape

    def _make_graph(
        self, original: Callable[..., None], graph: Any, *args: Any, **kwargs: Any
    ) -> None:
        __tracebackhide__ = True
        original(graph, *args, **kwargs)
        graph._tapelab_script = Script()
        self._threads.listener.pending.get("traced", []).append(graph)

    def _cue(self) -> tuple[int, CallStack] | None:
        if tf.executing_eagerly() or "role" in self._threads.listener.pending:
            return None
        graph = tf.compat.v1.get_default_graph()
        script = script_of(graph)
        return None if script is None else (script.latest, self._stacks.here(None))

    def _add(self, cue: Cue) -> None:
        script = script_of(tf.compat.v1.get_default_graph())
        assert script is not None
        script.cues.append(cue)


def _by_handle(structure: Any) -> list[Any]:
    things = map(operands.unwrapped, tf.nest.flatten(structure))
    return [remember(x).handle if isinstance(x, private.Variable) else x for x in things]


def _keras_names() -> dict[str, Any]:
    """In Keras's own train_step there is no line of the user's to take names from."""
    frame: Any = sys._getframe()
    while frame is not None and not is_users(frame.f_code.co_filename):
        if frame.f_code.co_name == "train_step":
            return {name: x for name, x in frame.f_locals.items() if isinstance(x, tf.Tensor)}
        frame = frame.f_back
    return {}
