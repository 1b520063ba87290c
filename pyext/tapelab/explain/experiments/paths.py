"""The steps that a replay must run to get from one value to another."""

from dataclasses import replace

from tapelab.explain.case import Case
from tapelab.explain.dataflow.flow import Edge
from tapelab.trace.facts import Step


def steps_along(case: Case, edges: list[Edge]) -> list[Step]:
    """A read after an assignment becomes a read of the assigned value."""
    tensors = case.trace.tensors
    steps: dict[Step, Step] = {}
    for edge in edges:
        step = case.trace.made_by.get(edge.child)
        if step is not None and edge.step is None and edge.parent in tensors:
            steps[step] = replace(step, inputs=[tensors[edge.parent]])
        elif step is not None:
            steps.setdefault(step, step)
    return list(steps.values())
