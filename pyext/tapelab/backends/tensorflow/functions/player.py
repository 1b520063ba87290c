"""Playing a graph one op at a time, on copies of its variables and with no other effect."""

from collections import Counter, deque
from collections.abc import Sequence
from functools import partial
from typing import Any

import tensorflow as tf

from tapelab.backends.side_effects import hidden_from_python
from tapelab.backends.tensorflow import operands, private
from tapelab.backends.tensorflow.eager.listener import Listeners
from tapelab.backends.tensorflow.eager.rules import describe_rule, note_rule
from tapelab.backends.tensorflow.eager.steps import hear
from tapelab.backends.tensorflow.functions import graphs, random_draws
from tapelab.backends.tensorflow.functions.cues import Tapes
from tapelab.backends.tensorflow.functions.script import Script, script_of
from tapelab.backends.tensorflow.functions.snapshot import (
    UNREPEATABLE,
    CannotPlay,
    Snapshot,
    copy_of,
)
from tapelab.backends.tensorflow.functions.tensor_lists import LIST_OPS
from tapelab.backends.tensorflow.private import EagerTensor, Variable
from tapelab.common.frames import CallStack, Rerun

MOST_OPS = 30_000
_COPIES = ("Identity", "CheckNumerics", "CheckNumericsV2", "EnsureShape")
_PYTHON = ("PyFunc", "PyFuncStateless", "EagerPyFunc")
_READS = ("ReadVariableOp", "ResourceGather", "ResourceGatherNd")
_HARMLESS = ("LookupTableFindV2", "LookupTableSizeV2")


class Player:
    """A value is None where it could not be had, and so is all that is computed from it."""

    def __init__(self, threads: Listeners, snapshot: Snapshot) -> None:
        self._threads, self._listener, self._snapshot = threads, threads.listener, snapshot
        self._survey = graphs.survey(snapshot.graph)
        self._values: dict[int, Any] = {}  # by the `id` of a graph's tensor, or of a handle
        self._tapes = Tapes(self._listener, self._value_of, self._give)
        self._draws: Counter[Any] = Counter()
        self._ops = 0

    def play(self, inputs: Sequence[Any]) -> list[Any]:
        """The graph's outputs. `inputs` are its placeholders, for the snapshot's arguments."""
        listener, snapshot = self._listener, self._snapshot
        with listener.muted(), private.stop_recording():
            for key, (variable, value) in snapshot.variables.items():
                self._values[key] = copy_of(variable, value)
        with listener.changed(call_stack=snapshot.call_stack, is_muted=False), self._tapes.cleanup:
            self._tapes.open_for_gradients(self._survey.cues)
            arguments = [*map(self._value_of, snapshot.arguments)]
            return self._graph(
                snapshot.graph,
                dict(zip(map(id, inputs), arguments, strict=False)),
                snapshot.call_stack,
            )

    def _value_of(self, tensor: Any) -> Any:
        return self._values.get(id(tensor), tensor if type(tensor) is EagerTensor else None)

    def _give(self, tensor: Any, value: Any) -> None:
        self._values[id(tensor)] = value
        self._tapes.has_value(tensor)

    def _call(self, graph: Any, arguments: Sequence[Any], call_stack: CallStack) -> list[Any]:
        return self._graph(
            graph, dict(zip(map(id, graph.inputs), arguments, strict=False)), call_stack
        )

    def _graph(self, graph: Any, feeds: dict[int, Any], caller: CallStack) -> list[Any]:
        listener, script = self._listener, script_of(graph) or Script()
        # A small eager tensor is built into the graph, but it has a history of its own.
        feeds = {id(inside): self._value_of(outside) for outside, inside in graph.captures} | feeds
        cues, rerun = deque(script.cues), Rerun()
        for op in graph.get_operations():
            serial = private.serial_of(op)
            while cues and cues[0].after < serial:
                listener.call_stack = cues[0].call_stack + caller
                self._tapes.act(cues.popleft())
            role = script.roles.get(serial)
            listener.call_stack = rerun.call_stack(script.call_stacks.get(serial, ())) + caller
            if op.outputs and id(op.outputs[0]) in feeds:
                outputs = [feeds[id(op.outputs[0])]]
            elif role == "gradient" and op.type != "Const":
                continue
            else:
                with listener.changed(is_muted=listener.is_muted or role is not None):
                    outputs = self._op(op, [*map(self._value_of, op.inputs)], listener.call_stack)
            for tensor, value in zip(
                op.outputs, [*outputs, *[None] * len(op.outputs)], strict=False
            ):
                self._give(tensor, value)
        for cue in cues:
            listener.call_stack = cue.call_stack + caller
            self._tapes.act(cue)
        return [*map(self._value_of, graph.outputs)]

    def _op(self, op: Any, inputs: list[Any], call_stack: CallStack) -> list[Any]:
        self._ops += 1
        if self._ops > MOST_OPS:
            raise CannotPlay(f"one call of it runs more than {MOST_OPS:,} operations")
        if called := graphs.called_graphs(op):
            return self._control_flow(op, called, inputs, call_stack)
        if op.type == "Placeholder" or any(x is None for x in inputs):
            return []
        if op.type == "Const":
            with self._listener.muted():
                return [tf.constant(tf.make_ndarray(op.get_attr("value")), op.outputs[0].dtype)]
        is_plumbing = op.type in _COPIES and (
            id(op.outputs[0]) not in self._survey.marked or not _is_tensor(inputs[0])
        )
        if is_plumbing:
            return inputs
        if op.type in LIST_OPS:
            return [LIST_OPS[op.type](*inputs)]
        if (rule := private.overriding_gradient(op)) is not None:
            return self._custom_gradient(rule, inputs)
        if op.type == "IdentityN" or any(isinstance(x, tuple) for x in inputs):
            return inputs if op.type == "IdentityN" else []
        return self._kernel(op, inputs)

    def _kernel(self, op: Any, given: list[Any]) -> list[Any]:
        listener, attrs = self._listener, graphs.eager_attrs(op)
        variables = [x for x in given if isinstance(x, Variable)]
        inputs = [x.handle if isinstance(x, Variable) else x for x in given]
        if op.type in _READS and variables:
            private.touch(variables[0])
        with listener.muted():
            if op.type in _PYTHON:
                outputs = self._python_results(op, inputs)
            elif op in self._snapshot.batches:
                outputs = [*map(tf.identity, self._snapshot.batches[op])]
            elif random_draws.is_random(op):
                earlier = self._draws[op] + self._snapshot.earlier_calls
                outputs = random_draws.draw(op, inputs, attrs, earlier)
                self._draws[op] += 1
            elif _has_other_effects(op, inputs, variables):
                return []
            else:
                if variables and not op.outputs:
                    listener.pending["before"] = private.read(variables[0])
                outputs = private.run_kernel(op.type, inputs, attrs, len(op.outputs))
                private.record_gradient(op.type, inputs, tuple(attrs), outputs)
        if listener.is_on:
            with listener.muted():
                hear(listener, op.type, inputs, attrs, outputs)
        return outputs

    def _python_results(self, op: Any, inputs: list[Any]) -> list[Any]:
        ids = {operands.id_of(x) for x in inputs}
        if op.type == "EagerPyFunc" and any(
            ids & s.followed for s in self._listener.recording() if s.tape()
        ):
            raise CannotPlay(
                "a gradient goes through `tf.py_function`, which would have to be called again"
            )
        results = self._snapshot.python_results[tf.compat.as_str(op.get_attr("token"))]
        if results:
            returned = results.popleft()
            arrays = returned if isinstance(returned, list) else [returned]
            return [tf.constant(a, y.dtype) for a, y in zip(arrays, op.outputs, strict=False)]
        if self._snapshot.outputs is not None:  # the compiled call did not need it
            return []
        # The function never ran. Its shapes are enough to show where the path is cut.
        self._listener.report_unseen(
            "Zeros stand in for what `tf.numpy_function` returns.",
            "The step failed before it ran.",
            "Trust the path that is shown, but not its numbers.",
        )
        like = next((tuple(x.shape) for x in inputs), ())
        return [
            tf.zeros(y.shape if y.shape.is_fully_defined() else like, y.dtype) for y in op.outputs
        ]

    def _control_flow(
        self, op: Any, called: list[Any], inputs: list[Any], call_stack: CallStack
    ) -> list[Any]:
        if op.type in graphs.CALLS:
            outputs = self._call(called[0], inputs, (*graphs.label_for(called[0]), *call_stack))
            count = graphs.count_returned(called[0])
            return self._returned(outputs[:count], call_stack) + outputs[count:]
        if op.type in graphs.BRANCHES:
            index = self._decision(inputs[0], called)
            return (
                []
                if index is None
                else self._call(
                    called[index if 0 <= index < len(called) else -1], inputs[1:], call_stack
                )
            )
        condition, body = called
        while True:
            with self._listener.muted():
                goes_on = self._decision(self._call(condition, inputs, call_stack)[0], called)
            if not goes_on:
                return inputs if goes_on is not None else []
            inputs = self._call(body, inputs, call_stack)

    def _returned(self, outputs: list[Any], call_stack: CallStack) -> list[Any]:
        """To a tape a function is one op, so that none of its outputs leads to another."""
        floats = [i for i, y in enumerate(outputs) if _is_tensor(y) and y.dtype.is_floating]
        if len(floats) > 1:
            self._listener.call_stack = call_stack
            for i, copy in zip(floats, tf.identity_n([outputs[i] for i in floats]), strict=True):
                outputs[i] = copy
        return outputs

    def _decision(self, tensor: Any, between: list[Any]) -> int | None:
        if tensor is None and any(graphs.survey(graph).has_tapes for graph in between):
            raise CannotPlay(UNREPEATABLE)
        return None if tensor is None else int(private.array_of(tensor))

    def _custom_gradient(self, rule: Any, inputs: list[Any]) -> list[Any]:
        grad_fn, count = private.parts_of_rule(rule)
        results, arguments = inputs[:count], [tf.convert_to_tensor(x) for x in inputs[count:]]
        name = grad_fn.__qualname__.replace(".<locals>", "").split(".")[-2:][0].removeprefix("tf__")
        backward: Any = partial(self._traced_rule, rule, count, dict(self._values))
        with self._listener.muted():
            outputs = [tf.identity(y) for y in results]
            backward = note_rule(
                self._threads,
                describe_rule(name, grad_fn, count),
                results,
                arguments,
                outputs,
                backward,
            )
        private.record_operation(name, outputs, arguments, backward)
        return outputs

    def _traced_rule(
        self, rule: Any, count: int, values: dict[int, Any], *upstream: Any
    ) -> list[Any]:
        """The user's rule closes over the graph's tensors, so it is traced, and then played."""
        graph = private.FuncGraph("rule")
        with hidden_from_python(), graph.as_default():
            placeholders = [tf.compat.v1.placeholder(g.dtype, g.shape) for g in upstream]
            sent = [
                None if g is None else tf.convert_to_tensor(g) for g in rule(*placeholders)[count:]
            ]
        listener = self._listener = self._threads.listener
        now, self._values = self._values, dict(values)
        try:
            with listener.changed(call_stack=listener.here()):
                self._graph(
                    graph, dict(zip(map(id, placeholders), upstream, strict=True)), listener.here()
                )
            return [*map(self._value_of, sent)]
        finally:
            self._values = now


def _is_tensor(value: Any) -> bool:
    return type(value) is EagerTensor


def _has_other_effects(op: Any, inputs: Sequence[Any], variables: Sequence[Any]) -> bool:
    """Whether it prints, writes, or moves an iterator on. Only our copies may be changed."""
    if op.type in _HARMLESS:
        return False
    resources = sum(x.dtype is tf.resource for x in inputs)
    return resources > len(variables) or (
        not variables and (op.op_def.is_stateful or not op.outputs)
    )
