"""The backward pass on bare numpy arrays, which is faster. A first reading can skip this."""

from collections.abc import Container, Sequence

from tapelab.engine.backward import backward
from tapelab.engine.op import Entry, Gradients
from tapelab.engine.operators.broadcasting import FILL_LIKE, SUM_LIKE
from tapelab.engine.state import thread
from tapelab.engine.tape import Tape
from tapelab.engine.tensor import Array, Operand, Tensor
from tapelab.engine.variable import READ


def arrays_will_do(tape: Tape) -> bool:
    """A gradient needs to be a tensor only so that another tape can follow it."""
    state = thread.state
    if state.recorders or state.accumulators or state.builder:
        return False
    # Among these are the rules that users write, whose mistakes need the usual checks.
    return not [entry for entry in tape.entries if entry.op.several_outputs]


def gradients_as_arrays(tape: Tape, target: Operand, sources: Sequence[Operand]) -> Gradients:
    """The same pass and the same rules, so the answers agree to the last bit."""
    seed = FILL_LIKE.forward(target._value, 1)
    # A copy, since an op inside the pass enters the context itself.
    arrays = thread.state.silence.copy().run(
        backward, tape.entries, tape.followed, [target], [seed], sources, on_arrays
    )
    return [None if array is None else Tensor(array) for array in arrays]


def on_arrays(entry: Entry, upstream: Sequence[Array], wanted: Container[int]) -> Sequence[Array]:
    op = entry.op
    if op is READ:  # a third of a training step's entries, and its rule changes nothing
        return upstream
    inputs, grad = entry.inputs, upstream[0]
    # Beyond two axes, MatMul is cleverer than numpy's @, and may round differently.
    if not op.on_arrays or grad.ndim > 2:
        tensors = op.send_back(entry, [Tensor(grad)], wanted)
        return [None if tensor is None else tensor._value for tensor in tensors]
    gradients: list[Array] = [None] * len(inputs)
    for i, rule in op.array_rules:
        if (x := inputs[i])._id in wanted:
            sent = rule(grad, entry)
            is_as_large = sent.shape == x._value.shape
            gradients[i] = sent if is_as_large else SUM_LIKE.forward(sent, x._value)
    return gradients
