"""Hearing the calls of tf.functions, and choosing the few that are looked into."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from tapelab.backends.tensorflow import operands, private
from tapelab.backends.tensorflow.eager.listener import Listener, Listeners
from tapelab.backends.tensorflow.eager.rules import reporting
from tapelab.backends.tensorflow.eager.steps import note_read, note_step, variable_used
from tapelab.backends.tensorflow.functions.batches import take_batches
from tapelab.backends.tensorflow.functions.graphs import is_keras_step, label_for, name_of, survey
from tapelab.backends.tensorflow.functions.script import script_of
from tapelab.backends.tensorflow.functions.snapshot import Snapshot
from tapelab.backends.tensorflow.functions.steps import (
    FIRST_CALLS,
    CallSeries,
    examine,
)
from tapelab.backends.tensorflow.hooks import Hooks
from tapelab.common.frames import CallStack
from tapelab.source.call_stacks import call_stack_key, filename_of, is_users
from tapelab.trace.op_info import OpInfo, UserRule

_MOST_SERIES = 12


@dataclass
class _Call:
    snapshot: Snapshot
    add: Callable[[Snapshot], None]
    is_training_step: bool = False
    on_record: Any = None  # given the rule that a real tape is about to record for it

    def after(self, result: Any) -> None:
        leaves = tf.nest.flatten(result, expand_composites=True)
        self.snapshot.outputs = [y for y in leaves if type(y) is private.EagerTensor]
        self.add(self.snapshot)


class CallHooks:
    def __init__(self, threads: Listeners) -> None:
        self._threads = threads
        self._running: list[Snapshot] = []  # in any thread, as TensorFlow's own call Python

    def add_hooks(self, always: Hooks, recording: Hooks) -> None:
        always.around(private.CALL_CONCRETE, self._call)
        recording.around(private.CALL_FUNCTION, self._trace_and_call)
        recording.around(private.CALL_PYTHON, self._call_python)

    def finish(self, listener: Listener, may_play: bool) -> None:
        """The recording is about to end, so the latest step of each loop is its last."""
        for series in listener.pending.pop("series", {}).values():
            with listener.guarded():
                series.finish(may_play)

    def _call(
        self, original: Callable[..., Any], concrete: Any, tensor_inputs: Any, captured_inputs: Any
    ) -> Any:
        __tracebackhide__ = True
        listener, call = self._threads.listener, None
        if not tf.executing_eagerly():
            return original(concrete, tensor_inputs, captured_inputs)
        is_heard = listener.is_on
        with listener.muted():
            with listener.guarded():
                graph = private.graph_of(concrete)
                call = (
                    self._before(listener, graph, [*tensor_inputs, *captured_inputs])
                    if is_heard
                    else None
                )
                if (script := script_of(graph)) is not None:
                    script.calls += 1
            if call is None:
                return original(concrete, tensor_inputs, captured_inputs)
            if call.is_training_step:
                arguments, count = take_batches(call.snapshot), len(tensor_inputs)
                tensor_inputs, captured_inputs = arguments[:count], arguments[count:]
            with self._calling(call):
                result = original(concrete, tensor_inputs, captured_inputs)
            with listener.guarded():
                call.after(result)
        return result

    def _before(self, listener: Listener, graph: Any, arguments: list[Any]) -> _Call | None:
        if private.is_distributed():
            listener.report_unseen(
                "What ran under `tf.distribute` was not seen.",
                "tapelab cannot follow a step across replicas.",
                "Build and train the model without a strategy while you debug it.",
            )
            for observer in listener.observers:
                observer.has_own_tape()
            return None
        is_idle = not (graph.outputs or survey(graph).has_tapes)  # as TensorFlow's initialisers are
        if is_idle or not any(tracer.wants_ops for tracer in listener.tracers):
            return None
        call_stack, calls = _call_stack_of(graph, listener), getattr(script_of(graph), "calls", 0)
        snapshot = Snapshot(
            graph,
            [x if type(x) is private.EagerTensor else tf.convert_to_tensor(x) for x in arguments],
            call_stack,
            calls,
        )
        snapshot.read_variables(survey(graph).handles)
        series, found = self._series(listener, snapshot), survey(graph)
        # Hiding a play from the real tapes would upset their order among forward accumulators.
        may_play = not listener.accumulators
        if (
            may_play
            and found.has_tapes
            and not any(shadow.tape() for shadow in listener.recording())
        ):
            return _Call(snapshot, series.add_step, is_training_step=True)
        is_repeatable = may_play and not (found.draws or found.has_unseen_gradients)
        if series.count < FIRST_CALLS and is_repeatable and listener.recording():
            return _Call(snapshot, series.add_played_call)
        whole = _WholeCall(self._threads, snapshot)
        return _Call(
            snapshot, partial(series.add_whole_call, whole.note), on_record=whole.on_record
        )

    def _series(self, listener: Listener, snapshot: Snapshot) -> CallSeries:
        """The calls from one line, on one model. The last batch may have a graph of its own."""
        everyone = listener.pending.setdefault("series", {})
        key = call_stack_key(snapshot.call_stack), min(snapshot.variables, default=0)
        if key not in everyone:
            is_crowded = sum(series.is_training for series in everyone.values()) >= _MOST_SERIES
            everyone[key] = CallSeries(self._threads, is_passed_over=is_crowded)
        series: CallSeries = everyone[key]
        return series

    @contextlib.contextmanager
    def _calling(self, call: _Call) -> Iterator[None]:
        pending, snapshot = self._threads.listener.pending, call.snapshot
        try:
            self._running.append(snapshot)
            pending["record"] = call.on_record
            yield
        finally:
            pending.pop("record", None)
            self._running[:] = [other for other in self._running if other is not snapshot]

    def _call_python(
        self, original: Callable[..., Any], registry: Any, token: Any, *args: Any
    ) -> Any:
        __tracebackhide__ = True
        result = original(registry, token, *args)
        for snapshot in list(self._running):
            parts = result if isinstance(result, list) else [result]
            snapshot.python_results[tf.compat.as_str(token)].append([np.array(x) for x in parts])
        return result

    def _trace_and_call(
        self, original: Callable[..., Any], function: Any, /, *args: Any, **kwargs: Any
    ) -> Any:
        """If tracing fails, as when an optimizer gets only None, what it had traced is played."""
        __tracebackhide__ = True
        listener = self._threads.listener
        if not (listener.is_on and tf.executing_eagerly()) or "traced" in listener.pending:
            return original(function, *args, **kwargs)
        try:
            traced = listener.pending["traced"] = []
            return original(function, *args, **kwargs)
        except Exception:
            with listener.guarded(), listener.muted():
                for graph in [g for g in traced if not g.outputs and survey(g).cues][:1]:
                    self._play_unfinished(listener, graph, (args, kwargs))
            raise
        finally:
            listener.pending.pop("traced", None)

    def _play_unfinished(self, listener: Listener, graph: Any, given: Any) -> None:
        captured = {id(inside): outside for outside, inside in graph.captures}
        placeholders = [op.outputs[0] for op in graph.get_operations() if op.type == "Placeholder"]
        free = [x for x in placeholders if id(x) not in captured]
        if is_keras_step(graph):  # the `fit` has failed, so nobody will miss its iterator's batch
            given = [next(x) if isinstance(x, tf.data.Iterator) else x for x in given[0]]
        leaves = tf.nest.flatten(given, expand_composites=True)
        tensors = [
            tf.convert_to_tensor(x) for x in leaves if isinstance(x, (tf.Tensor, np.ndarray))
        ]
        if [x.dtype for x in tensors] != [x.dtype for x in free]:
            listener.report_unseen(
                f"{name_of(graph)} was not examined.",
                "It failed while it was traced.",
                "Call it without `tf.function`.",
            )
            return
        inputs = [*free, *(x for x in placeholders if id(x) in captured)]
        arguments = [*tensors, *(captured[id(x)] for x in inputs[len(free) :])]
        snapshot = Snapshot(graph, arguments, _call_stack_of(graph, listener))
        snapshot.read_variables(survey(graph).handles)
        examine(self._threads, snapshot, inputs)


def _call_stack_of(graph: Any, listener: Listener) -> CallStack:
    """Without the library's frames, which differ between a function's first call and the rest."""
    stack = listener.here()
    return *label_for(graph), *[f for f in stack if isinstance(f, str) or is_users(filename_of(f))]


class _WholeCall:
    """A call that is not played is one step. A real tape tells us what its rule answers."""

    def __init__(self, threads: Listeners, snapshot: Snapshot) -> None:
        self._threads, self._snapshot = threads, snapshot
        name = snapshot.graph.name
        self._info = OpInfo(
            name,
            written=f"{name}({{inputs}})",
            formulas={0: f"{name}Grad({{grad}})"},
            rule=UserRule(),
        )
        self._inputs: list[int] = []  # filled in by `note`, which is long before a rule is called
        self._outputs: list[int] = []
        self._positions: list[int] = []

    def on_record(
        self, outputs: Any, arguments: Any, rule: Callable[..., Any]
    ) -> Callable[..., Any]:
        positions = self._positions
        return reporting(
            self._threads,
            self._info,
            self._inputs,
            self._outputs,
            rule,
            lambda sent: [sent[i] for i in positions],
        )

    def note(self) -> None:
        listener, snapshot, inputs = self._threads.listener, self._snapshot, []
        with listener.changed(call_stack=snapshot.caller):
            for i, x in enumerate(snapshot.arguments):
                if id(x) in snapshot.variables:
                    variable, value = snapshot.variables[id(x)]
                    variable_used(listener, variable)
                    x = note_read(listener, variable, value)
                if x.dtype is not tf.resource:
                    inputs.append(x)
                    self._positions.append(i)
            note_step(listener, self._info, inputs, snapshot.outputs or [], {})
        self._inputs += map(operands.id_of, inputs)
        self._outputs += map(operands.id_of, snapshot.outputs or [])
