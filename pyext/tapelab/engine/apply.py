"""Running an op. Every operation goes through `run`."""

import operator
from typing import Any

from tapelab.engine.errors import refusal
from tapelab.engine.op import Entry, Op, Tensors
from tapelab.engine.rules import Attrs
from tapelab.engine.state import State, thread
from tapelab.engine.tensor import Tensor

_value_of = operator.attrgetter("_value")


def run(op: Op, inputs: Tensors, attrs: Attrs) -> Tensors:
    """Compute an op's outputs, and report it to this thread's tapes and observers."""
    state = thread.state
    if state.builder is not None:  # graph mode: the op is only added to the graph, to be run later
        outputs: Tensors = state.builder.add_op(op, inputs, attrs)
    else:
        try:
            # The last line alone would do; the other two are the common cases, made fast.
            if not attrs and len(inputs) == 2:
                result = state.quietly(op.forward, inputs[0]._value, inputs[1]._value)
            elif not attrs and len(inputs) == 1:
                result = state.quietly(op.forward, inputs[0]._value)
            else:
                result = state.quietly(op.forward, *map(_value_of, inputs), **attrs)
        except (ValueError, IndexError) as error:
            for observer in state.observers:
                observer.refused(op, inputs)
            raise refusal(op.name, [x.shape for x in inputs], error, op.hint) from None
        outputs = [*map(Tensor, result)] if op.several_outputs else (Tensor(result),)
    report(Entry(op, inputs, outputs, attrs), state)
    return outputs


def report(entry: Entry, state: State) -> None:
    for tape in state.recorders:
        tape.record(entry)
    if state.observers and state.builder is None:  # a graph's tensors have no values to show
        for observer in state.observers:
            observer.op_ran(entry)
    if state.accumulators:
        for accumulator in state.accumulators:
            accumulator.record(entry)


def apply(op: Op, *inputs: Tensor, **attrs: Any) -> Tensor:
    """`run`, for an op with one output."""
    return run(op, inputs, attrs)[0]


def apply_several(op: Op, *inputs: Tensor, **attrs: Any) -> list[Tensor]:
    return list(run(op, inputs, attrs))
