"""Forward mode: each value carries a tangent, its rate of change in a chosen direction.

No op needs a second rule for this. A backward rule computes Jᵀ·u, which is linear in u,
so differentiating it with respect to u, weighted by the tangent t, gives J·t.
"""

from __future__ import annotations

from typing import Any

from tapelab.common.frames import TANGENT
from tapelab.engine import nest
from tapelab.engine.autodiff.arguments import operands, wants_zeros
from tapelab.engine.backward import backward
from tapelab.engine.observing.call_stack import within
from tapelab.engine.op import Entry, Gradients
from tapelab.engine.operators.broadcasting import fill_like
from tapelab.engine.operators.convert import to_tensor
from tapelab.engine.state import changed, internal_ops, thread
from tapelab.engine.tape import Tape


class ForwardAccumulator:
    """Inside its `with` block, computes Jacobian-vector products along with the values."""

    def __init__(self, primals: Any, tangents: Any) -> None:
        sources, directions = operands(primals, "a primal", ValueError), nest.flatten(tangents)
        if len(sources) != len(directions):
            raise ValueError(f"There are {len(sources)} primals but {len(directions)} tangents.")
        if len({x._id for x in sources}) < len(sources):
            raise ValueError("A tensor is among the primals twice. Add its tangents together.")
        self._tangents = {
            x._id: to_tensor(tangent, x._value.dtype)
            for x, tangent in zip(sources, directions, strict=True)
            if x.dtype.is_floating
        }

    def __enter__(self) -> ForwardAccumulator:
        if self in thread.state.accumulators:
            raise ValueError("This accumulator is already recording.")
        thread.state.accumulators += (self,)
        return self

    def __exit__(self, *exception: object) -> None:
        state = thread.state
        state.accumulators = tuple(a for a in state.accumulators if a is not self)

    def jvp(self, primals: Any, unconnected_gradients: Any = "none") -> Any:
        """The tangents of values that were computed in the block, in the same structure."""
        zeros = wants_zeros(unconnected_gradients)
        tangents = [
            fill_like(y._shape_only(), 0)
            if zeros and y._id not in self._tangents
            else self._tangents.get(y._id)
            for y in operands(primals, "jvp", TypeError)
        ]
        return nest.pack_as(primals, tangents)

    def record(self, entry: Entry) -> None:
        op, inputs, outputs = entry.op, entry.inputs, entry.outputs
        if not op.recorded or not any(x._id in self._tangents for x in inputs):
            return
        # As in TensorFlow, a user's rule is consulted only where the body gave no tangent.
        carried = zip(inputs[: op.carried], outputs, strict=False)
        found = {y._id: self._tangents[x._id] for x, y in carried if x._id in self._tangents}
        if len(found) < len(outputs):
            # Only the accumulators around this one may differentiate its work.
            active = thread.state.accumulators
            with changed(accumulators=active[: active.index(self)]), internal_ops():
                tangents = within(TANGENT, self._push_forward, entry)
            pairs = zip(outputs, tangents, strict=True)
            found = {y._id: tangent for y, tangent in pairs if tangent is not None} | found
        self._tangents |= found

    def _push_forward(self, entry: Entry) -> Gradients:
        if not any(y.dtype.is_floating for y in entry.outputs):
            return [None] * len(entry.outputs)
        probes = [fill_like(y, 1) for y in entry.outputs]
        with Tape.watching(probes) as tape:
            sent = entry.op.send_back(entry, probes, self._tangents)
        pairs = zip(entry.inputs, sent, strict=True)
        reached = [(x, grad) for x, grad in pairs if grad is not None]
        seeds = [self._tangents[x._id] for x, _ in reached]
        return backward(tape.entries, tape.followed, [g for _, g in reached], seeds, probes)
