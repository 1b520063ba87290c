"""Running a Computation as a graph of its own, which is ten times quicker than op by op.

It is a plain graph in a session. A `tf.function` would spend longer on optimising it than the
experiments spend on running it.
"""

import contextlib
import functools
import os
from collections.abc import Iterator, Sequence
from typing import Any

import tensorflow as tf

from tapelab.backends.tensorflow import private
from tapelab.backends.tensorflow.replay.kernel_calls import call_of
from tapelab.common.arrays import Array
from tapelab.trace.budget import LARGE
from tapelab.trace.computation import Computation
from tapelab.trace.facts import OpRecord
from tapelab.trace.values import CannotReplay, Value

_v1 = tf.compat.v1


class GraphFunction:
    def __init__(self, computation: Computation) -> None:
        self._computation, self._graph = computation, tf.Graph()
        self._large: dict[Any, Array] = {}  # fed, as a constant would be one more copy
        with self._graph.as_default(), _refusals():
            self._inputs = [_v1.placeholder(x.dtype, x.shape) for x in computation.inputs]
            self._outputs = computation.evaluate(self, self._inputs)
        _run_a_first_session()
        self._session = _v1.Session(graph=self._graph, config=_as_it_is())

    def values(self, arrays: Sequence[Array]) -> list[Array]:
        return self._fetch(self._outputs, arrays)

    def gradients(self, arrays: Sequence[Array]) -> tuple[float, list[Array]]:
        target, *gradients = self._fetch([self._outputs[0], *self._gradients], arrays)
        return float(target.sum()), gradients

    @functools.cached_property
    def _gradients(self) -> list[Any]:
        computation = self._computation
        by_id = {x.id: tensor for x, tensor in zip(computation.inputs, self._inputs, strict=True)}
        sources = [by_id[x.id] for x in computation.sources]
        with self._graph.as_default(), _refusals():
            found = tf.gradients(self._outputs[0], sources, unconnected_gradients="zero")
            return [*map(tf.convert_to_tensor, found)]  # a lookup's is sparse

    def _fetch(self, tensors: list[Any], arrays: Sequence[Array]) -> list[Array]:
        with _refusals():
            fed = dict(zip(self._inputs, arrays, strict=True))
            return list(self._session.run(tensors, fed | self._large))

    def constant(self, value: Value) -> Any:
        if value.array.nbytes < LARGE:
            return tf.constant(value.array)
        placeholder = _v1.placeholder(value.dtype, value.shape)
        self._large[placeholder] = value.array
        return placeholder

    def run(self, record: OpRecord, inputs: list[Any]) -> Sequence[Any]:
        call = call_of(record)
        settings = [*map(tf.constant, call.settings)]
        inputs = [*settings[: call.data.start], *inputs, *settings[call.data.start :]]
        given = dict(zip(call.attrs[::2], call.attrs[1::2], strict=True))
        outputs = private.add_to_the_graph(call.name, **_arguments(call.name, inputs, given))
        return list(tf.nest.flatten(outputs))

    def stop_gradient(self, x: Any) -> Any:
        return tf.stop_gradient(x)

    def relu(self, x: Any) -> Any:
        return tf.nn.relu(x)

    def rescale(self, x: Any, shift: Array, factor: Array) -> Any:
        return (x - shift) * factor

    def standardise(self, x: Any, axes: tuple[int, ...], epsilon: Array) -> Any:
        mean, variance = tf.nn.moments(x, axes, keepdims=True)
        return (x - mean) * tf.math.rsqrt(variance + epsilon)


def _arguments(kernel: str, inputs: list[Any], attrs: dict[str, Any]) -> dict[str, Any]:
    """A kernel's inputs and attributes by name, without those that TensorFlow infers."""
    definition, arguments = private.op_def(kernel), {}
    is_a_list = [bool(x.number_attr or x.type_list_attr) for x in definition.input_arg]
    length = (len(inputs) - is_a_list.count(False)) // max(1, sum(is_a_list))
    for parameter, is_list in zip(definition.input_arg, is_a_list, strict=True):
        arguments[parameter.name] = inputs[:length] if is_list else inputs[0]
        inputs = inputs[length if is_list else 1 :]
        for inferred in (parameter.type_attr, parameter.number_attr, parameter.type_list_attr):
            attrs.pop(inferred, None)
    return arguments | {name: value for name, value in attrs.items() if value is not None}


def _as_it_is() -> Any:
    """On the CPU, in the calling thread, and with no rewriting of the graph."""
    config = _v1.ConfigProto(device_count={"GPU": 0}, inter_op_parallelism_threads=-1)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = _v1.OptimizerOptions.L0
    return config


@functools.cache
def _run_a_first_session() -> None:
    """With its output hidden, since TensorFlow's C++ then logs a line of its own."""
    with tf.Graph().as_default(), _v1.Session(config=_as_it_is()) as session:
        stderr = os.dup(2)
        try:
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), 2)
            session.run(tf.no_op())
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)


@contextlib.contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except (tf.errors.OpError, LookupError, TypeError, ValueError) as error:
        name = type(error).__name__
        raise CannotReplay(f"TensorFlow raised {name} for a copy of the step.") from error
