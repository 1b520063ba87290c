"""Marking a tensor with the user's line, and with the variables that it comes from."""

from collections.abc import Sequence

from tapelab.trace.values import Stamp
from tapelab.vocabulary import Place

MOST_ROOTS = 32
NO_ROOTS: dict[int, Place] = {}


def stamp_from(line: Place, inputs: Sequence[Stamp | None], key: int) -> Stamp:
    """For the tensor with the id `key`. One that has no inputs is its own root."""
    roots = NO_ROOTS if inputs else {key: line}
    for stamp in inputs:
        if stamp is not None and len(roots) < MOST_ROOTS:
            roots = roots | stamp.roots if roots else stamp.roots
    return Stamp(line, roots)
