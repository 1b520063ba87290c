"""Marking a tensor with the user's line, and with the variables that it comes from."""

from collections.abc import Sequence

from tapelab.common.frames import CallStack
from tapelab.trace.values import Provenance

MOST_ROOTS = 32
NO_ROOTS: dict[int, CallStack] = {}


def provenance_from(line: CallStack, inputs: Sequence[Provenance | None], key: int) -> Provenance:
    """For the tensor with the id `key`. One that has no inputs is its own root."""
    roots = NO_ROOTS if inputs else {key: line}
    for provenance in inputs:
        if provenance is not None and len(roots) < MOST_ROOTS:
            roots = roots | provenance.roots if roots else provenance.roots
    return Provenance(line, roots)
