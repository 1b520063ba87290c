"""The ops that a replay must run to get from one value to another."""

from dataclasses import replace

from tapelab.analysis.call_context import CallContext
from tapelab.analysis.dataflow.flow import Edge
from tapelab.trace.facts import OpRecord


def records_along(context: CallContext, edges: list[Edge]) -> list[OpRecord]:
    """A read after an assignment becomes a read of the assigned value."""
    tensors = context.trace.tensors
    records: dict[OpRecord, OpRecord] = {}
    for edge in edges:
        record = context.trace.made_by.get(edge.child)
        is_handed_over = edge.record is None and edge.kind != "gradient"
        if record is not None and is_handed_over and edge.parent in tensors:
            records[record] = replace(record, inputs=[tensors[edge.parent]])
        elif record is not None:
            records.setdefault(record, record)
    return list(records.values())
