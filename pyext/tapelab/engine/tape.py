"""A tape: the list of the operations that used something it follows."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Self

from tapelab.engine.op import Attrs, Op, Tensors
from tapelab.engine.state import thread
from tapelab.engine.tensor import Array, Operand, Tensor
from tapelab.engine.variable import Variable

# One recorded operation: the op, its inputs, its outputs and its settings.
Entry = tuple[Op, Tensors, Tensors, Attrs]


class Tape:
    """The bare mechanism. GradientTape puts TensorFlow's manners around it."""

    def __init__(self, watches_variables: bool = True) -> None:
        self.entries: list[Entry] = []
        # The ids of the watched sources, and of all that was computed from them.
        self.followed: set[int] = set()
        self.variables: dict[int, Variable] = {}
        self.watches_variables = watches_variables
        self.on_automatic_watch: Callable[[Variable], None] | None = None

    @classmethod
    @contextmanager
    def watching(cls, sources: Iterable[Operand]) -> Iterator[Self]:
        """A new tape that watches these sources, and records for the length of a block."""
        tape = cls()
        for source in sources:
            tape.watch(source)
        thread.state.push(tape)
        try:
            yield tape
        finally:
            thread.state.remove(tape)

    def watch(self, source: Operand) -> None:
        if isinstance(source, Variable):
            self.variables[source._id] = source
        if source._value.dtype.kind == "f":
            self.followed.add(source._id)

    def variable_used(self, variable: Variable) -> None:
        if variable._id not in self.variables and self.watches_variables and variable.trainable:
            self.watch(variable)
            if self.on_automatic_watch:
                self.on_automatic_watch(variable)

    def record(self, op: Op, inputs: Tensors, outputs: Tensors, attrs: Attrs) -> None:
        if not op.recorded or self.followed.isdisjoint([x._id for x in inputs]):
            return
        floats = [y._id for y in outputs if y._value.dtype.kind == "f"]
        if not floats:
            return
        self.followed.update(floats)
        inputs = [_kept(x, op.keeps_input(i)) for i, x in enumerate(inputs)]
        outputs = [_kept(y, op.keeps_output) for y in outputs]
        self.entries.append((op, inputs, outputs, attrs))

    @property
    def nbytes(self) -> int:
        """The size of the arrays that the tape keeps for its backward rules."""
        arrays = {id(a): a for entry in self.entries for a in kept_arrays(entry)}
        return sum(array.nbytes for array in arrays.values())


def _kept(tensor: Tensor, needed: bool) -> Tensor:
    # A stand-in for a lone number would be larger than the number.
    return tensor if needed or not tensor._value.shape else tensor._hollow()


def kept_arrays(entry: Entry) -> Iterator[Array]:
    """The memory behind an entry's kept values. A view keeps its whole array alive."""
    op, inputs, outputs, _ = entry
    kept = [x for i, x in enumerate(inputs) if op.keeps_input(i)]
    for tensor in [*kept, *outputs] if op.keeps_output else kept:
        yield owner(tensor._value)


def owner(value: Array) -> Array:
    """The array whose memory a value uses: itself, unless it is a view."""
    while hasattr(value.base, "nbytes"):
        value = value.base
    return value
