"""The one door that every operation goes through."""

import operator
from typing import Any, overload

from tapelab.engine.errors import InvalidArgumentError
from tapelab.engine.op import Attrs, ListOp, Op, Tensors
from tapelab.engine.state import thread
from tapelab.engine.tensor import Tensor

# Shared by all the ops that have no settings, and never changed.
NO_ATTRS: Attrs = {}

_value_of = operator.attrgetter("_value")


@overload
def apply(op: ListOp, *inputs: Tensor, **attrs: Any) -> Any: ...
@overload
def apply(op: Op, *inputs: Tensor, **attrs: Any) -> Tensor: ...
def apply(op: Op, *inputs: Tensor, **attrs: Any) -> Any:
    """Run an op and tell whoever listens. Returns a tensor, or a list of several."""
    outputs = run(op, inputs, attrs)
    return list(outputs) if op.several_outputs else outputs[0]


def run(op: Op, inputs: Tensors, attrs: Attrs) -> Tensors:
    """The work of `apply`. The busiest callers come straight here, as stars cost time."""
    state = thread.state
    observers = state.observers
    outputs: Tensors
    if state.builder is not None:
        outputs, observers = state.builder(op, inputs, attrs), ()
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
            raise refusal(op, inputs, error) from None
        outputs = [*map(Tensor, result)] if op.several_outputs else (Tensor(result),)
    for recorder in state.recorders:
        recorder.record(op, inputs, outputs, attrs)
    for observer in observers:
        observer.op_ran(op, inputs, outputs, attrs)
    for accumulator in state.accumulators:
        accumulator.record(op, inputs, outputs, attrs)
    return outputs


def refusal(op: Op, inputs: Tensors, error: Exception) -> InvalidArgumentError:
    shapes = " and ".join(str(x.shape) for x in inputs)
    given = f" on shape{'s' * (len(inputs) > 1)} {shapes}" if inputs else ""
    return InvalidArgumentError(
        f"{op.name} failed{given}: {str(error).strip().rstrip('.')}. {op.hint}".strip()
    )


def named(tensor: Tensor, name: str | None) -> Tensor:
    """Names mean nothing to eager tensors, but a builder may want them."""
    if name and thread.state.builder is not None:
        thread.state.builder.rename(tensor, name)
    return tensor
