"""Running recorded operations again, on other values."""

from collections.abc import Iterable

from tapelab.engine.apply import apply
from tapelab.engine.tape import Entry
from tapelab.engine.tensor import Tensor


def replay(entries: Iterable[Entry], values: dict[int, Tensor]) -> dict[int, Tensor]:
    """Put `values` in place of the tensors with those ids, and recompute what follows.

    Returns the new tensors under the old ids. An entry that uses none of them is not
    run, so random draws stay as they were.
    """
    values = dict(values)
    for op, inputs, outputs, attrs in entries:
        if any(x._id in values for x in inputs):
            result = apply(op, *[values.get(x._id, x) for x in inputs], **attrs)
            for old, new in zip(outputs, result if op.several_outputs else [result], strict=True):
                values.setdefault(old._id, new)
    return values
