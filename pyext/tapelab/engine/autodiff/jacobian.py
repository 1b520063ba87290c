"""Jacobians: one backward pass for each element of the target, many at a time.

A row of the Jacobian is the gradient that a one-hot seed gives. Here the seeds are
stacked along a new first axis, and the ordinary backward pass carries the whole stack.
"""

import math
import os
from collections.abc import Container, Sequence

import numpy as np

from tapelab.engine.apply import apply, apply_several
from tapelab.engine.autodiff.pruning import leading_from
from tapelab.engine.backward import backward
from tapelab.engine.errors import ResourceExhaustedError
from tapelab.engine.op import Entry, Gradients, Op, Tensors
from tapelab.engine.operators.broadcasting import (
    RESHAPE_LIKE,
    SUM_LIKE,
    Broadcasting,
    fill_like,
    sum_like,
)
from tapelab.engine.operators.convert import PACK, UNPACK
from tapelab.engine.operators.matrices import matrix_transpose
from tapelab.engine.tensor import Operand, Tensor, no_numbers, tensor_with_id

# Unless the caller says otherwise, a stack of gradients holds about this many numbers.
_STACK_SIZE = 2**22


def jacobian(
    entries: Sequence[Entry], target: Operand, sources: Sequence[Operand], at_once: int | None
) -> Gradients:
    """For each source, d target[i] / d source[j] at the index [*i, *j]."""
    shape = _shape(target)
    rows = _rows(entries, target, sources, (), at_once)
    pairs = zip(sources, rows, strict=True)
    return [None if r is None else _reshape(r, *shape, *_shape(x)) for x, r in pairs]


def batch_jacobian(
    entries: Sequence[Entry], target: Operand, source: Operand, at_once: int | None
) -> Tensor | None:
    """d target[b, i] / d source[b, j] at the index [b, *i, *j]."""
    (batch, *shape), per_example = _shape(target), _shape(source)[1:]
    # One seed serves all examples at once, which is right if they do not affect each other.
    (rows,) = _rows(entries, target, [source], (batch,), at_once)
    if rows is None:
        return None
    height, width = math.prod(shape), math.prod(per_example)
    columns = matrix_transpose(_reshape(rows, height, batch * width))
    blocks = matrix_transpose(_reshape(columns, batch, width, height))
    return _reshape(blocks, batch, *shape, *per_example)


def _rows(
    entries: Sequence[Entry],
    target: Operand,
    sources: Sequence[Operand],
    batch: tuple[int, ...],
    at_once: int | None,
) -> Gradients:
    """Each source's gradients, stacked: one for each element of an example's target."""
    shape = _shape(target)
    count = math.prod(shape[len(batch) :])
    entries, wanted = leading_from(sources, entries, [target])
    _check_memory(count * sum(x._value.nbytes for x in sources if x._id in wanted), count)
    passes = max(1, math.ceil(count / (at_once or _rows_that_fit(entries, target, sources))))
    height = max(1, math.ceil(count / passes))
    stacked = [_Stacked.in_place_of(entry, height) for entry in entries]

    def one_pass(first_row: int) -> Gradients:
        one_hot = np.eye(height, count, first_row, target._value.dtype)
        one_hot = one_hot.reshape(height, *[1] * len(batch), *shape[len(batch) :])
        seed = Tensor(np.broadcast_to(one_hot, (height, *shape)))
        return backward(stacked, wanted, [target], [seed], sources)

    def joined(source: Operand, parts: Gradients) -> Tensor | None:
        whole = parts[0] if passes == 1 else _stack(parts)
        if whole is None:
            return None
        # The last pass may have run beyond the last row.
        return _reshape(whole, passes * height, *_shape(source))[:count]

    by_source = zip(*[one_pass(i * height) for i in range(passes)], strict=True)
    return [joined(x, parts) for x, parts in zip(sources, by_source, strict=True)]


class _Stacked(Op):
    """Stands in for one recorded op, and sends a stack of gradients through its rules."""

    def __init__(self, op: Op, outputs: Tensors, height: int) -> None:
        self.op, self.outputs, self.height = op, outputs, height
        self.several_outputs = op.several_outputs

    @classmethod
    def in_place_of(cls, entry: Entry, height: int) -> Entry:
        taller = [_taller(y, height) for y in entry.outputs]
        return Entry(cls(entry.op, entry.outputs, height), entry.inputs, taller, entry.attrs)

    def send_back(self, entry: Entry, upstream: Tensors, wanted: Container[int]) -> Gradients:
        op, inputs, rank = self.op, entry.inputs, entry.inputs[0]._value.ndim
        if op.stacked is None:
            return self._row_by_row(Entry(op, inputs, self.outputs, entry.attrs), upstream, wanted)
        if op is SUM_LIKE:
            upstream = [_reshape(upstream[0], *self._padded(self.outputs[0], rank))]
        # Kept values broadcast against the stack as they are; mere shapes must grow.
        given = [x if op.keeps_input(i) else _taller(x, self.height) for i, x in enumerate(inputs)]
        entry = Entry(op, given, self.outputs, entry.attrs | op.stacked(rank, **entry.attrs))
        if not isinstance(op, Broadcasting):
            return op.send_back(entry, upstream, wanted)
        # The bare rules, because their own summing would collapse the stack too.
        gradients = Op.send_back(op, entry, upstream, wanted)
        pairs = zip(gradients, inputs, strict=True)
        return [None if grad is None else self._summed(grad, x) for grad, x in pairs]

    def _row_by_row(self, entry: Entry, upstream: Tensors, wanted: Container[int]) -> Gradients:
        rows = zip(
            *[apply_several(UNPACK, g, axis=0, num=self.height) for g in upstream], strict=True
        )
        sent = [self.op.send_back(entry, row, wanted) for row in rows]
        return [_stack(gradients) for gradients in zip(*sent, strict=True)]

    def _summed(self, grad: Tensor, x: Tensor) -> Tensor:
        """Undo the broadcast of x, and leave the stack's axis alone."""
        like = _blank(self._padded(x, grad._value.ndim - 1), x)
        return _reshape(sum_like(grad, like), self.height, *x._value.shape)

    def _padded(self, x: Tensor, rank: int) -> tuple[int, ...]:
        return (self.height, *[1] * (rank - x._value.ndim), *x._value.shape)


def _stack(gradients: Gradients) -> Tensor | None:
    found = next((g for g in gradients if g is not None), None)
    if found is None:
        return None
    return apply(PACK, *[fill_like(found, 0) if g is None else g for g in gradients], axis=0)


def _shape(x: Operand) -> list[int]:
    if not x.shape.is_fully_defined():
        raise ValueError(f"A Jacobian needs to know every size, but a shape is {x.shape}.")
    return x.shape.as_list()


def _blank(shape: tuple[int, ...], like: Tensor) -> Tensor:
    return Tensor(no_numbers(shape, like._value.dtype))


def _taller(x: Tensor, height: int) -> Tensor:
    return tensor_with_id(no_numbers((height, *x._value.shape), x._value.dtype), x._id)


def _reshape(x: Tensor, *shape: int) -> Tensor:
    return x if x._value.shape == shape else apply(RESHAPE_LIKE, x, _blank(shape, x))


def _rows_that_fit(entries: Sequence[Entry], target: Operand, sources: Sequence[Operand]) -> int:
    values = [target, *sources, *(y for entry in entries for y in entry.outputs)]
    largest: int = max(x._value.size for x in values)
    return max(1, _STACK_SIZE // max(1, largest))


def _check_memory(nbytes: int, rows: int) -> None:
    """Refuse a Jacobian that cannot fit, rather than fill the memory and be killed."""
    memory = _machine_memory()
    # Joining the passes holds the result twice over.
    if 2 * nbytes > memory:
        raise ResourceExhaustedError(
            f"This Jacobian has {rows:,} rows and would take {nbytes / 2**30:,.1f} GiB, and twice "
            f"that while it is computed; this machine has {memory / 2**30:,.1f} GiB. Use "
            "batch_jacobian if the examples are independent, or gradient with output_gradients "
            "if a product with a vector is all that you need."
        )


def _machine_memory() -> int:
    if not hasattr(os, "sysconf"):  # Windows
        return 16 * 2**30
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
