"""The backward pass again, for when nobody is looking. A first reading can skip this file.

A gradient needs to be a tensor only so that another tape, or the inspector, can follow it.
With neither about, the rules that are marked `on_arrays` are handed bare numpy arrays.
They are the same rules, in the same order, so the answers agree to the last bit.
"""

from collections.abc import Container, Sequence

from tapelab.engine.operators.broadcasting import FILL_LIKE, SUM_LIKE
from tapelab.engine.state import thread
from tapelab.engine.tape import Entry
from tapelab.engine.tensor import Array, Operand, Tensor
from tapelab.engine.variable import READ


def can_take_shortcut(entries: Sequence[Entry]) -> bool:
    state = thread.state
    if state.recorders or state.accumulators or state.builder:
        return False
    # Among these are the rules that users write, whose mistakes need the usual checks.
    return not [entry for entry in entries if entry[0].several_outputs]


def backward_on_arrays(
    entries: Sequence[Entry], followed: Container[int], target: Operand, sources: Sequence[Operand]
) -> list[Tensor | None]:
    state = thread.state
    observers = state.observers
    try:
        state.observers = ()  # none of them asked for the steps
        # A copy, since an op inside the walk enters the context itself.
        return state.silence.copy().run(_walk, entries, followed, target, sources)
    finally:
        state.observers = observers


def _walk(
    entries: Sequence[Entry], followed: Container[int], target: Operand, sources: Sequence[Operand]
) -> list[Tensor | None]:
    gradients: dict[int, Array] = {target._id: FILL_LIKE.forward(target._value, 1)}
    source_ids = {source._id for source in sources}
    for op, inputs, (y,), attrs in reversed(entries):
        grad = gradients.get(y._id) if y._id in source_ids else gradients.pop(y._id, None)
        if grad is None:
            continue
        if op is READ:  # a third of a training step's entries, and its rule changes nothing
            key = inputs[0]._id
            gradients[key] = gradients[key] + grad if key in gradients else grad
            continue
        # Beyond two axes, MatMul is cleverer than numpy's @, and may round differently.
        if op.on_arrays and grad.ndim <= 2:
            values = [x._value for x in inputs]
            for i, rule in op.rules:
                key, x = inputs[i]._id, values[i]
                if key in followed:
                    sent = rule(grad, values, y._value, attrs)
                    if sent.shape != x.shape:
                        sent = SUM_LIKE.forward(sent, x)
                    gradients[key] = gradients[key] + sent if key in gradients else sent
            continue
        tensors = op.backward([Tensor(grad)], inputs, [y], attrs, followed)
        for x, tensor in zip(inputs, tensors, strict=True):
            if tensor is not None:
                key, sent = x._id, tensor._value
                gradients[key] = gradients[key] + sent if key in gradients else sent
    return [Tensor(gradients[x._id]) if x._id in gradients else None for x in sources]
