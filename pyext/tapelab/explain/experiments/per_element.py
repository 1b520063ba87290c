"""Questions of our own, answered from the recorded steps and not from the user's tape."""

from collections.abc import Sequence

import numpy as np

from tapelab.engine.backward import backward
from tapelab.engine.op import Tensors
from tapelab.engine.tape import Entry
from tapelab.engine.tensor import Array, Tensor
from tapelab.engine.variable import READ
from tapelab.explain.case import Case
from tapelab.explain.dataflow.flow import Edge
from tapelab.trace.aside import has_users_rule
from tapelab.trace.facts import Step

_MOST_ELEMENTS = 16
_MOST_WORK = 20_000


def entries_of(steps: Sequence[Step]) -> list[Entry]:
    return [(step.op, step.inputs, step.outputs, step.attrs) for step in steps]


def replayable(case: Case, edges: list[Edge]) -> list[Entry]:
    """The steps along these edges. A read after an assignment is a read of the assigned value."""
    tensors = case.trace.tensors
    entries: dict[Step, Entry] = {}
    for edge in edges:
        step = case.trace.made_by.get(edge.child)
        if step is not None and edge.step is None and edge.parent in tensors:
            entries[step] = (READ, [tensors[edge.parent]], step.outputs, {})
        elif step is not None:
            entries.setdefault(step, (step.op, step.inputs, step.outputs, step.attrs))
    return list(entries.values())


def per_element(case: Case, sources: Tensors) -> list[Array | None]:
    """For a small vector target, each source's gradient of each element: a row apiece."""
    query, entries = case.query, entries_of(case.history.steps)
    target = query.targets[0]._value
    is_plain = query.method == "gradient" and query.options.get("output_gradients") is None
    is_small = 1 < target.size <= _MOST_ELEMENTS and target.size * len(entries) <= _MOST_WORK
    # A user's rule is not called for an extra that nobody asked for.
    if not (is_plain and is_small and len(query.targets) == 1) or has_users_rule(entries):
        return [None] * len(sources)
    seeds = np.eye(target.size, dtype=target.dtype).reshape(-1, *target.shape)
    followed = case.history.followed
    rows = [backward(entries, followed, query.targets, [Tensor(s)], sources) for s in seeds]
    return [
        None if column[0] is None else np.stack([g._value for g in column if g is not None])
        for column in zip(*rows, strict=True)
    ]
