"""A step that takes its own batches from an iterator, as in Keras 2 or with `steps_per_execution`.

An iterator cannot be wound back. So a batch is taken just before the call, which is handed an
iterator that holds only that batch. The graph that runs is the same. One that would take several
batches finds no second, and is called again for it.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from tapelab.backends.tensorflow import private
from tapelab.backends.tensorflow.eager.records import variable_behind
from tapelab.backends.tensorflow.functions.snapshot import Snapshot
from tapelab.backends.tensorflow.patching.hooked_call import UsersError
from tapelab.backends.tensorflow.tracing.graphs import called_graphs, is_keras_step
from tapelab.backends.tensorflow.training import fits
from tapelab.backends.tensorflow.training.fits import data_in


def take_batches(snapshot: Snapshot, inputs: Sequence[Any], count: int) -> list[Any]:
    """Put them in the snapshot. Returns the real call's arguments, of which the caller passed
    the first `count` and the function captured the rest."""
    arguments = list(snapshot.arguments)
    if snapshot.has_other_resources:
        arguments, batches = taken_from(inputs, arguments)
        snapshot.batches |= batches
    snapshot.data = data_in(arguments[:count])
    snapshot.batch_size = sum([sum(private.shape_of(x)[:1]) for x in snapshot.whole_batch])
    return arguments


def note_validation(inputs: Sequence[Any], arguments: Sequence[Any]) -> list[Any]:
    """Tell the recording of a validation step's batch. Returns the real call's arguments."""
    arguments, batches = taken_from(inputs, arguments)
    fits.note_step([*arguments, *(x for batch in batches.values() for x in batch)])
    return arguments


def taken_from(
    inputs: Sequence[Any], given: Sequence[Any]
) -> tuple[list[Any], dict[Any, Sequence[Any]]]:
    """The arguments with new iterators, and each batch by the op that takes it."""
    arguments, batches = list(given), {}
    for i, (inside, handle) in enumerate(zip(inputs, arguments, strict=False)):
        may_be_one = handle.dtype is tf.resource and variable_behind(handle) is None
        takers = inside.consumers() if may_be_one else []
        if [op.type for op in takers] != ["IteratorGetNext"] or "CPU" not in handle.device:
            continue
        if taken := take_batch(handle, takers[0]):
            batches[takers[0]], arguments[i] = taken
    return arguments, batches


def take_batch(iterator: Any, taker: Any) -> tuple[Sequence[Any], Any] | None:
    """The next batch, and an iterator over it. None at the end, which the real call finds too."""
    spec = _spec_of(taker)
    with tf.device(iterator.device):
        try:
            batch = tf.raw_ops.IteratorGetNext(iterator=iterator, **spec)
        except tf.errors.OutOfRangeError:
            return None
        except tf.errors.OpError as error:  # the real call would have met it
            raise UsersError from error
        return batch, _iterator_over(batch, spec)


def _spec_of(taker: Any) -> dict[str, Any]:
    """Reading an op's attributes is slow, so they are kept on the op."""
    if not hasattr(taker, "_tapelab_spec"):
        types, shapes = (taker.get_attr(name) for name in ("output_types", "output_shapes"))
        shapes = [*map(tf.TensorShape, shapes)]
        taker._tapelab_spec = {"output_types": types, "output_shapes": shapes}
    return dict(taker._tapelab_spec)


@dataclass(frozen=True)
class SeveralSteps:
    """Keras's graph for `steps_per_execution`: a loop that ends early if the batches do."""

    taker: Any  # the op that takes the first batch
    count: int


def several_steps(graph: Any, tensor_inputs: Sequence[Any]) -> SeveralSteps | None:
    if not is_keras_step(graph) or len(tensor_inputs) != 1 or "CPU" not in tensor_inputs[0].device:
        return None
    if not hasattr(graph, "_tapelab_several"):
        graph._tapelab_several = _loop_in(graph)
    found: SeveralSteps | None = graph._tapelab_several
    return found


def _loop_in(graph: Any) -> SeveralSteps | None:
    users = {op.type: op for op in graph.inputs[0].consumers()}
    if users.keys() != {"IteratorGetNextAsOptional", "While"}:
        return None
    condition = called_graphs(users["While"])[0]
    limits = [op.inputs[1] for op in condition.get_operations() if op.type == "Less"]
    count = tf.get_static_value(limits[0]) if len(limits) == 1 else None
    return None if count is None else SeveralSteps(users["IteratorGetNextAsOptional"], int(count))


def _iterator_over(batch: Sequence[Any], spec: dict[str, Any]) -> Any:
    dataset = tf.raw_ops.TensorDataset(components=batch, output_shapes=spec["output_shapes"])
    dataset = tf.raw_ops.OptionsDataset(
        input_dataset=dataset, serialized_options=_no_tuning(), **spec
    )
    iterator = tf.raw_ops.AnonymousIteratorV3(**spec)
    tf.raw_ops.MakeIterator(dataset=dataset, iterator=iterator)
    return iterator


@functools.cache
def _no_tuning() -> bytes:
    """Tuning a dataset takes longer than a small training step does."""
    options = tf.data.Options()
    options.autotune.enabled = False
    options.experimental_optimization.apply_default_optimizations = False
    options.experimental_optimization.inject_prefetch = False
    return private.serialised(options)
