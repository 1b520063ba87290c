"""How much memory a tape holds for its backward rules."""

from collections.abc import Iterable

from tapelab.common.arrays import memory_owner
from tapelab.engine.op import Entry
from tapelab.engine.tensor import Array


def bytes_held(entries: Iterable[Entry]) -> int:
    arrays = {id(a): a for entry in entries for a in kept_arrays(entry)}
    return sum(array.nbytes for array in arrays.values())


def kept_arrays(entry: Entry) -> list[Array]:
    """The memory behind an entry's kept values. A view keeps its whole array alive."""
    op = entry.op
    if not op.kept:
        return []
    kept = [x for i, x in enumerate(entry.inputs) if op.keeps_input(i)]
    return [memory_owner(x._value) for x in ([*kept, *entry.outputs] if op.keeps_output else kept)]
