"""A tape: the list of the operations that used something it follows."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Self

from numpy import float32

from tapelab.engine.op import Entry
from tapelab.engine.state import thread
from tapelab.engine.tensor import Operand
from tapelab.engine.variable import Variable


class Tape:
    """The bare mechanism. GradientTape adds TensorFlow's interface and checks."""

    def __init__(self, watches_variables: bool = True) -> None:
        self.entries: list[Entry] = []
        # The ids of the watched sources, and of all that was computed from them.
        self.followed: set[int] = set()
        self.variables: dict[int, Variable] = {}
        self.watches_variables = watches_variables
        self.on_automatic_watch: Callable[[Variable], None] | None = None
        # Whether a compiled function branched or looped, and skipped code that a graph would hold.
        self.saw_control_flow = self.missed_a_branch = False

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

    def record(self, entry: Entry) -> None:
        op, followed = entry.op, self.followed
        for x in entry.inputs:
            if x._id in followed:
                break
        else:
            return  # nothing that is watched led here
        if not op.recorded:
            return
        if op.is_elementwise and type((y := entry.outputs[0])._value) is float32:
            followed.add(y._id)  # a shortcut for scalars, which leave nothing to trim
            self.entries.append(entry)
            return
        has_gradient = False
        for y in entry.outputs:
            if y._value.dtype.kind == "f":
                followed.add(y._id)
                has_gradient = True
        if has_gradient:
            self.entries.append(op.trimmed(entry))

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
