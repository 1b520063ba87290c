"""The one door that every operation goes through."""

from typing import Any, overload

from tapelab.engine.errors import InvalidArgumentError
from tapelab.engine.op import ListOp, Op, Tensors
from tapelab.engine.state import thread
from tapelab.engine.tensor import Tensor


@overload
def apply(op: ListOp, *inputs: Tensor, **attrs: Any) -> Any: ...
@overload
def apply(op: Op, *inputs: Tensor, **attrs: Any) -> Tensor: ...
def apply(op: Op, *inputs: Tensor, **attrs: Any) -> Any:
    """Run an op and tell whoever listens. Returns a tensor, or a list of several."""
    state = thread.state
    observers = state.observers
    if state.builder is not None:
        outputs, observers = state.builder(op, inputs, attrs), ()
    else:
        try:
            result = state.quietly(op.forward, *[x._value for x in inputs], **attrs)
        except (ValueError, IndexError) as error:
            raise refusal(op, inputs, error) from None
        outputs = [*map(Tensor, result)] if op.several_outputs else [Tensor(result)]
    for recorder in state.recorders:
        recorder.record(op, inputs, outputs, attrs)
    for observer in observers:
        observer.op_ran(op, inputs, outputs, attrs)
    for accumulator in state.accumulators:
        accumulator.record(op, inputs, outputs, attrs)
    return outputs if op.several_outputs else outputs[0]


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
