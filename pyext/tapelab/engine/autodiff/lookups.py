"""The gradient of a table that is only looked up in, as an Embedding's is.

TensorFlow gives it as IndexedSlices: one row for each lookup, with repeated rows not yet added
up. Ours is dense, but it remembers those rows, because clipping and Keras's optimizers treat each
by itself.
"""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from tapelab.engine.errors import unsupported
from tapelab.engine.op import Entry, Gradients
from tapelab.engine.tensor import Alias, Operand, Tensor

_GATHERS = {"GatherNd", "GatherV2"}
_COPIES = ("ReadVariableOp", "Identity")  # their backward rules leave a gradient as it is


class LookupGradient(Alias):
    """`_lookups` has each lookup's gradient and indices."""

    __slots__ = ("_lookups",)

    def __init__(self, dense: Tensor, lookups: list[tuple[Tensor, Tensor]]) -> None:
        super().__init__(dense)
        self._lookups = lookups

    def __neg__(self) -> Tensor:
        return keeping_lookups(Tensor.__neg__, self)

    @property
    def values(self) -> NoReturn:
        raise unsupported(
            "the `values` and `indices` of a sparse gradient",
            "tf.convert_to_tensor(gradient) gives its numbers.",
        )

    indices = values


def as_dense(x: Any) -> Any:
    return Alias(x) if isinstance(x, LookupGradient) else x


def keeping_lookups(linear: Callable[[Tensor], Tensor], x: Any) -> Tensor:
    """`linear(x)`, which is sparse if x is."""
    if not isinstance(x, LookupGradient):
        return linear(x)
    return LookupGradient(linear(Alias(x)), [(linear(rows), at) for rows, at in x._lookups])


def _picks_rows(entry: Entry) -> bool:
    if entry.op.name == "GatherNd":
        return entry.inputs[1].shape[1:] == (1,) and not entry.attrs["batch_dims"]
    return entry.op.name == "GatherV2" and not any(entry.attrs.values())


def lookups_in(
    entries: Sequence[Entry], targets: Sequence[Operand], sources: Sequence[Operand]
) -> list[tuple[int, Entry]]:
    """Each lookup with its source's id, for the sources that reach the targets in no other way."""
    if not any(map(_picks_rows, [entry for entry in entries if entry.op.name in _GATHERS])):
        return []
    source_of = {source._id: source._id for source in sources}
    for entry in entries:
        if entry.op.name in _COPIES and entry.inputs[0]._id in source_of:
            source_of.setdefault(entry.outputs[0]._id, source_of[entry.inputs[0]._id])
    needed = {target._id for target in targets}
    lookups, dense = [], {source_of.get(key) for key in needed}
    for entry in reversed(entries):
        if any(y._id in needed for y in entry.outputs):
            needed.update(x._id for x in entry.inputs)
            used = [source_of[x._id] for x in entry.inputs if x._id in source_of]
            if used and _picks_rows(entry):
                lookups.append((used[0], entry))
            elif entry.op.name not in _COPIES:
                dense.update(used)
    return [(source, entry) for source, entry in lookups if source not in dense]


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
