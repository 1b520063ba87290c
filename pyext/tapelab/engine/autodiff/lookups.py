"""The gradient of a table that is only looked up in, as an Embedding's is.

TensorFlow gives it as IndexedSlices: one row for each lookup, with repeated rows not yet added
up. Ours is dense, but it remembers those rows, because Keras's optimizers square each by itself.
"""

from collections.abc import Sequence

from tapelab.engine.op import Entry, Gradients
from tapelab.engine.tensor import Alias, Operand, Tensor
from tapelab.engine.variable import READ


class LookupGradient(Alias):
    """`_lookups` has each lookup's gradient and indices."""

    __slots__ = ("_lookups",)

    def __init__(self, dense: Tensor, lookups: list[tuple[Tensor, Tensor]]) -> None:
        super().__init__(dense)
        self._lookups = lookups


def lookups_in(entries: Sequence[Entry]) -> list[tuple[int, Entry]]:
    """Each lookup with its variable's id, for the variables that are used in no other way."""
    gathers = {e for e in entries if e.op.name == "GatherV2" and not any(e.attrs.values())}
    if not gathers:
        return []
    variable_of = {e.outputs[0]._id: e.inputs[0]._id for e in entries if e.op is READ}
    uses = [(variable_of[x._id], e) for e in entries for x in e.inputs if x._id in variable_of]
    dense = {variable for variable, entry in uses if entry not in gathers}
    return [(variable, entry) for variable, entry in uses if variable not in dense]


def with_lookups(
    sources: Sequence[Operand], gradients: Gradients, lookups: list[tuple[int, Entry]]
) -> Gradients:
    """`gradients` has one for each source, and then one for the output of each lookup."""
    results = list(gradients[: len(sources)])
    found = [*zip(lookups, gradients[len(sources) :], strict=True)]
    for i, (source, dense) in enumerate(zip(sources, results, strict=True)):
        rows = [(g, e.inputs[1]) for (key, e), g in found if key == source._id and g is not None]
        if rows and dense is not None:
            results[i] = LookupGradient(dense, rows)
    return results
