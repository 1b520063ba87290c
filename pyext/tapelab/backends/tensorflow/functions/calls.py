"""Observing the calls of tf.functions, and choosing how each is looked into."""

import contextlib
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tapelab.backends.tensorflow import operands, private
from tapelab.backends.tensorflow.eager import plain_cells
from tapelab.backends.tensorflow.eager.records import remember
from tapelab.backends.tensorflow.functions.batches import (
    note_validation,
    several_steps,
    take_batch,
    take_batches,
)
from tapelab.backends.tensorflow.functions.examine import examine
from tapelab.backends.tensorflow.functions.forward_calls import WholeCall, note_op_by_op
from tapelab.backends.tensorflow.functions.sampling import CompiledLoop
from tapelab.backends.tensorflow.functions.snapshot import RUN_EAGERLY, Snapshot
from tapelab.backends.tensorflow.hooks import Hooks
from tapelab.backends.tensorflow.patching.hooked_call import UsersError
from tapelab.backends.tensorflow.thread_state import all_observers, thread
from tapelab.backends.tensorflow.tracing.graph_log import log_of
from tapelab.backends.tensorflow.tracing.graphs import is_keras_step, label_for, name_of, survey
from tapelab.backends.tensorflow.training import fits
from tapelab.backends.tensorflow.training.trained_variables import compiled_step
from tapelab.common.frames import CallStack
from tapelab.source.call_stacks import call_stack_key, filename_of, is_users
from tapelab.trace.unseen import Unseen

_MOST_LOOPS = 12
# Of a function that a tape outside it differentiates, this many calls from a line are re-executed.
_FIRST_CALLS = 4
_TOO_MANY_LOOPS = Unseen(
    "Some compiled training loops were not examined.",
    f"A recording examines the first {_MOST_LOOPS}.",
    "Record the others separately.",
)
_DISTRIBUTED = Unseen(
    "What ran under `tf.distribute` was not seen.",
    "tapelab cannot follow a step across replicas.",
    "Build and train the model without a strategy while you debug it.",
)
_UNSET_WEIGHTS = Unseen(
    "Random numbers stand in for the weights.",
    "The step that would have given them their first values failed before it ran.",
    "Trust the path that is shown, but not its numbers.",
)
GRAPH_MODE = Unseen(
    "What ran in a session was not seen.",
    "TensorFlow 1's graph mode is seen only on tapelab's own `tf`.",
    "Use `from tapelab import tf`, or compute the gradients with a tape.",
)
_running: list[Snapshot] = []  # in any thread, since TensorFlow calls Python from its own


def add_hooks(always: Hooks, recording: Hooks) -> None:
    always.around(private.CALL_CONCRETE, _call)
    recording.around(private.CALL_FUNCTION, _trace_and_call)
    recording.around(private.CALL_PYTHON, _call_python)
    recording.around(private.RUN_SESSION, _run_session)


def finish(is_interrupted: bool) -> None:
    """The recording is about to end, so the latest step of each loop is its last."""
    thread.pending.pop("counts", None)
    for loop in thread.pending.pop("loops", {}).values():
        with thread.guarded():
            loop.finish(is_interrupted)


def _call(
    original: Callable[..., Any], concrete: Any, tensor_inputs: Any, captured_inputs: Any
) -> Any:
    __tracebackhide__ = True
    if not tf.executing_eagerly():
        return original(concrete, tensor_inputs, captured_inputs)
    steps = None
    if thread.is_on:
        graph = private.graph_of(concrete)
        if _is_training_step(graph) or fits.wants_validation():
            steps = several_steps(graph, tensor_inputs)
    if steps is None or private.is_distributed(captured_inputs):
        return _call_once(original, concrete, tensor_inputs, captured_inputs, {})
    results: list[Any] = []
    for _ in range(steps.count):
        with thread.muted():
            taken = take_batch(tensor_inputs[0], steps.taker)
        if taken is None:
            break
        try:
            batches = {steps.taker: taken[0]}
            results = [_call_once(original, concrete, [taken[1]], captured_inputs, batches)]
        except tf.errors.OpError as error:
            raise UsersError from error
    with thread.muted():
        return results[0] if results else original(concrete, tensor_inputs, captured_inputs)


def _call_once(
    original: Callable[..., Any],
    concrete: Any,
    tensor_inputs: Any,
    captured_inputs: Any,
    batches: dict[Any, Sequence[Any]],
) -> Any:
    """`batches` has what each op that takes one from an iterator is known to get."""
    __tracebackhide__ = True
    graph, is_on, count = private.graph_of(concrete), thread.is_on, len(tensor_inputs)
    if all_observers and not thread.observers and survey(graph).has_tapes:
        thread.report_to_other_threads()
    snapshot = note = None
    sidebar = None if thread.is_muted or not survey(graph).has_tapes else plain_cells.sidebar
    with thread.guarded():
        for observer in thread.observers if is_on and survey(graph).has_tapes else ():
            observer.before_step()
        if is_on and (snapshot := _snapshot(graph, [*tensor_inputs, *captured_inputs])):
            snapshot.batches |= batches
            note = _way_to_note(snapshot)
        if is_on and is_keras_step(graph):
            if fits.wants_validation() and not batches:
                tensor_inputs = note_validation(graph.inputs, tensor_inputs)
            else:
                fits.note_step([x for batch in batches.values() for x in batch])
        if (log := log_of(graph)) is not None:
            log.calls += 1
        if sidebar is not None:
            step = compiled_step(graph, tensor_inputs, captured_inputs)
            original = sidebar.around_compiled_call(step, original)
    with thread.muted():
        if snapshot is None or note is None:
            return original(concrete, tensor_inputs, captured_inputs)
        if _is_training_step(graph):
            arguments = take_batches(snapshot, graph.inputs, count)
            tensor_inputs, captured_inputs = arguments[:count], arguments[count:]
        try:
            _running.append(snapshot)
            result = original(concrete, tensor_inputs, captured_inputs)
        except tf.errors.InvalidArgumentError:
            with thread.guarded():
                _examine_failed(snapshot)
            raise
        finally:
            thread.pending.pop("record", None)
            _running.remove(snapshot)
    with thread.guarded():
        snapshot.read_results(result)
        note(snapshot)
    return result


def _snapshot(graph: Any, arguments: list[Any]) -> Snapshot | None:
    if private.is_distributed(arguments):
        thread.report_unseen(_DISTRIBUTED)
        for observer in thread.observers:
            observer.has_own_tape()
        return None
    is_idle = not (graph.outputs or survey(graph).has_tapes)  # as TensorFlow's initialisers are
    if is_idle or not any(tracer.wants_ops for tracer in thread.tracers):
        return None
    tensors = [x if type(x) is private.EagerTensor else tf.convert_to_tensor(x) for x in arguments]
    return Snapshot(graph, tensors, _call_stack_of(graph))


def _is_training_step(graph: Any) -> bool:
    # Hiding a re-execution from the real tapes would upset their order among forward accumulators.
    return survey(graph).has_tapes and not (thread.accumulators or thread.is_under_a_real_tape())


def _way_to_note(snapshot: Snapshot) -> Callable[[Snapshot], None] | None:
    """What to call once the real call has returned."""
    found, name = survey(snapshot.graph), name_of(snapshot.graph)
    key = _loop_key(snapshot)
    if _is_training_step(snapshot.graph):
        loops: dict[object, CompiledLoop] = thread.pending.setdefault("loops", {})
        if key not in loops and len(loops) >= _MOST_LOOPS:
            thread.report_unseen(_TOO_MANY_LOOPS)
            return None
        if key not in loops:
            loops[key] = CompiledLoop(name)
        return loops[key].add
    counts = thread.pending.setdefault("counts", Counter())
    counts[key] += 1
    if thread.accumulators or found.draws or found.has_unseen_gradients:
        if found.has_tapes or thread.is_under_a_real_tape():
            what = f"{name} is shown as one operation."
            thread.report_unseen(Unseen(what, "It could not be repeated exactly.", RUN_EAGERLY))
    elif counts[key] <= _FIRST_CALLS and thread.recording():
        return note_op_by_op
    elif thread.is_under_a_real_tape():
        thread.report_sampling(
            f"After its first calls from a line, {name} is shown as one operation."
        )
    whole = WholeCall(snapshot.graph.name)
    thread.pending["record"] = whole.on_record
    return whole.note


def _examine_failed(snapshot: Snapshot) -> None:
    """A training step that raised is re-executed as far as the op that fails."""
    loop = thread.pending.get("loops", {}).get(_loop_key(snapshot))
    if loop is not None:
        loop.add_failed(snapshot)


def _loop_key(snapshot: Snapshot) -> object:
    """One line's calls, on one model. A short last batch may have a graph of its own."""
    return call_stack_key(snapshot.call_stack), min(snapshot.variables, default=0)


def _call_python(original: Callable[..., Any], registry: Any, token: Any, *args: Any) -> Any:
    __tracebackhide__ = True
    result = original(registry, token, *args)
    for snapshot in list(_running):
        parts = result if isinstance(result, list) else [result]
        snapshot.python_results[tf.compat.as_str(token)].append([np.array(x) for x in parts])
    return result


def _run_session(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    __tracebackhide__ = True
    thread.report_unseen(GRAPH_MODE)
    return original(*args, **kwargs)


def _trace_and_call(
    original: Callable[..., Any], function: Any, /, *args: Any, **kwargs: Any
) -> Any:
    """If tracing fails, as when an optimizer gets only None, what it had traced is examined."""
    __tracebackhide__ = True
    if not (thread.is_on and tf.executing_eagerly()) or "traced" in thread.pending:
        return original(function, *args, **kwargs)
    try:
        traced = thread.pending["traced"] = []
        return original(function, *args, **kwargs)
    except Exception:
        with (
            thread.guarded(),
            contextlib.suppress(UsersError),
        ):  # the first error is the one to raise
            for graph in [g for g in traced if not g.outputs and survey(g).events][:1]:
                _examine_unfinished(graph, (args, kwargs))
        raise
    finally:
        thread.pending.pop("traced", None)


def _examine_unfinished(graph: Any, given: Any) -> None:
    captured = {id(inside): outside for outside, inside in graph.captures}
    placeholders = [op.outputs[0] for op in graph.get_operations() if op.type == "Placeholder"]
    free = [x for x in placeholders if id(x) not in captured]
    # The `fit` has failed, so nobody will miss its iterator's batch. Keras 2's step takes its own.
    if is_keras_step(graph) and all(x.dtype is not tf.resource for x in free):
        given = [next(x) if isinstance(x, tf.data.Iterator) else x for x in given[0]]
    leaves = tf.nest.flatten(given, expand_composites=True)
    tensors = [tf.convert_to_tensor(x) for x in leaves if isinstance(x, (tf.Tensor, np.ndarray))]
    if [x.dtype for x in tensors] != [x.dtype for x in free]:
        what = f"{name_of(graph)} was not examined."
        thread.report_unseen(Unseen(what, "It failed while it was traced.", RUN_EAGERLY))
        return
    inputs = [*free, *(x for x in placeholders if id(x) in captured)]
    arguments = [*tensors, *(captured[id(x)] for x in inputs[len(free) :])]
    for variable in filter(operands.is_eager, private.variables_used_by(graph)):
        remember(variable)
    snapshot = Snapshot(graph, arguments, _call_stack_of(graph), was_traced=False)
    if is_keras_step(graph):
        take_batches(snapshot, inputs, len(free))
    if snapshot.fill_unset_variables():
        thread.report_unseen(_UNSET_WEIGHTS)
    examine(snapshot, inputs)


def _call_stack_of(graph: Any) -> CallStack:
    """Without the library's frames, which differ between a function's first call and the rest."""
    frames = [f for f in thread.here() if isinstance(f, str) or is_users(filename_of(f))]
    return *label_for(graph), *frames
