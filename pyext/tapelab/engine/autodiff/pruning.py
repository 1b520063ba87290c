"""Leaving out the entries that no gradient of interest passes through."""

from collections.abc import Sequence

from tapelab.engine.op import Entry
from tapelab.engine.tensor import Operand


def leading_from(
    sources: Sequence[Operand], entries: Sequence[Entry], targets: Sequence[Operand]
) -> tuple[list[Entry], set[int]]:
    """The entries on a path from the sources to the targets, and the ids along the way."""
    reached = {source._id for source in sources}
    for entry in entries:
        if any(x._id in reached for x in entry.inputs):
            reached.update(y._id for y in entry.outputs if y._value.dtype.kind == "f")
    needed, path = {target._id for target in targets}, []
    for entry in reversed(entries):
        on_path = reached.intersection(x._id for x in entry.inputs)
        if on_path and any(y._id in needed for y in entry.outputs):
            needed |= on_path
            path.append(entry)
    return path[::-1], reached & needed
