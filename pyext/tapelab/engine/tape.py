"""A tape: the list of the operations that used something it follows."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Self

from tapelab.engine.op import Attrs, Op, Tensors
from tapelab.engine.op import Entry as Entry
from tapelab.engine.state import thread
from tapelab.engine.tensor import Array, Operand
from tapelab.engine.variable import Variable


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
        if variable._id not in self.variables and self.watches_variables and variable._trainable:
            self.watch(variable)
            if self.on_automatic_watch and thread.state.observers:
                self.on_automatic_watch(variable)

    def record(self, op: Op, inputs: Tensors, outputs: Tensors, attrs: Attrs) -> None:
        followed = self.followed
        for x in inputs:
            if x._id in followed:
                break
        else:
            return
        if not op.recorded:
            return
        has_floats = False
        for y in outputs:
            if y._value.dtype.kind == "f":
                followed.add(y._id)
                has_floats = True
        if has_floats:
            self.entries.append(op.entry(inputs, outputs, attrs))

    @property
    def nbytes(self) -> int:
        """The size of the arrays that the tape keeps for its backward rules."""
        arrays = {id(a): a for entry in self.entries for a in kept_arrays(entry)}
        return sum(array.nbytes for array in arrays.values())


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
