"""What is remembered of variables and tapes. It refers to both weakly."""

import itertools
import weakref
import zlib
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tapelab.backends.backend import Backend, CompiledStep
from tapelab.common.events import TapeChange
from tapelab.jupyter.sidebar.compiled import CompiledCalls
from tapelab.jupyter.sidebar.figures import figure
from tapelab.jupyter.sidebar.sparkline import Sparkline
from tapelab.rules.finding import Finding
from tapelab.trace.unseen import Unseen
from tapelab.trace.values import Numbers, Summary, Value

_LARGEST_JACOBIAN = 2**20  # bytes; of a larger one only the summary is kept


@dataclass(eq=False, frozen=True)
class CellRun:
    id: str | None = None  # the front end's id of the cell
    time: int = field(default_factory=itertools.count().__next__)
    in_practice: bool = False  # its gradients are for the student to work out


class Watched(NamedTuple):
    cell: CellRun
    automatic: bool


class Unwatched(NamedTuple):
    cell: CellRun
    reason: str


@dataclass(eq=False, slots=True)
class Entry:
    """One variable, or one tensor that was watched or asked about."""

    backend: Backend
    source: weakref.ref[Any]
    watched: Watched | None = None
    unwatched: Unwatched | None = None
    calls: int = 0  # how many gradient calls have had it as a source
    method: str = "gradient"
    # The engine's tensor, the recording's Value, or of a large Jacobian only its Figure.
    gradient: Any = None
    finding: Finding | None = None
    history: Sparkline = field(default_factory=Sparkline)
    compiled: CompiledCalls | None = None  # that last trained it
    # How things stood at the gradient: the cell, the compiled calls so far, and at the end of
    # that cell a checksum of the value.
    answered_in: CellRun | None = None
    answered_after: tuple[CompiledCalls, int] | None = None
    checksum: int | None = None

    @property
    def status(self) -> Watched | Unwatched | None:
        """The latest cell decides. Within a cell, one tape that watched it is enough."""
        if self.watched is None or (
            self.unwatched and self.unwatched.cell.time > self.watched.cell.time
        ):
            return self.unwatched
        return self.watched

    @property
    def is_compiled(self) -> bool:
        """Whether a compiled call has had it as a source since the last gradient that was seen."""
        compiled = self.compiled
        return compiled is not None and self.answered_after != (compiled, compiled.count)

    @property
    def is_in_practice(self) -> bool:
        cell = self.status.cell if self.status and self.is_compiled else self.answered_in
        return cell is not None and cell.in_practice

    def is_gradient_old(self, value: Numbers) -> bool:
        """A loop's own update does not make it so, or every gradient of a loop would be."""
        if self.is_compiled:
            return True
        if self.watched and self.answered_in and self.watched.cell.time > self.answered_in.time:
            return True
        return self.checksum is not None and self.checksum != _checksum(value)

    def answered(self, cell: CellRun, method: str, source: Any, gradient: Any) -> None:
        self.calls += 1
        self.answered_in, self.checksum = cell, None
        self.answered_after = (self.compiled, self.compiled.count) if self.compiled else None
        self.method, self.finding = method, None
        self.gradient = gradient
        if self.calls >= self.history.due and self.backend.is_at_hand(source):
            self.history.add(self.calls, self.backend.numbers_of(source), self.gradient_numbers)
        if "jacobian" in method and gradient is not None:
            numbers = self.gradient_numbers
            if numbers is not None and numbers.nbytes > _LARGEST_JACOBIAN:
                self.gradient = figure(numbers, heat_map=True)

    def forget_gradient(self) -> None:
        """It came from a tape that watched the source, and the latest did not."""
        self.calls, self.gradient, self.finding, self.history = 0, None, None, Sparkline()

    @property
    def gradient_numbers(self) -> Numbers | None:
        """Fetched only when they are wanted, as that may have to wait for a device."""
        kept = self.gradient
        if kept is None or isinstance(kept, Value):
            return kept and kept.numbers
        return self.backend.numbers_of(kept)


class VariableRegistry:
    def __init__(self) -> None:
        self.cell = CellRun()
        self.unseen: list[Unseen] = []  # in the latest %%tape cell
        self.entries: dict[int, Entry] = {}  # by the source's id
        # Each tape's latest change. A reference's callback takes it out again.
        self.tapes: dict[weakref.ref[Any], TapeChange] = {}
        self._compiled: dict[frozenset[int], CompiledCalls] = {}  # this cell's, by their variables

    def entry_of(self, backend: Backend, source: Any) -> Entry:
        key, entries = backend.id_of(source), self.entries
        if key not in entries:
            entries[key] = Entry(
                backend, weakref.ref(backend.lasting(source), lambda _: entries.pop(key, None))
            )
        return entries[key]

    def calls_of(self, step: CompiledStep) -> CompiledCalls:
        """In this cell. A short last batch may have its own graph, and counts with the others."""
        key = frozenset(step.variables)
        return self._compiled.get(key) or self._compiled.setdefault(key, CompiledCalls())

    def end_cell(self) -> None:
        """From now on, a change of a value makes its gradient old."""
        self.cell, self._compiled = CellRun(), {}
        for entry in self.entries.copy().values():
            if entry.calls and entry.checksum is None and (source := entry.source()) is not None:
                entry.checksum = _checksum(entry.backend.numbers_of(source))

    def note_tape(self, tape: Any, change: TapeChange) -> None:
        self.tapes[weakref.ref(tape, self.tapes.pop)] = change

    def add_earlier_tape(self, backend: Backend, tape: Any) -> None:
        """Add a tape that recorded before the extension was loaded."""
        state = backend.state_of(tape)
        if weakref.ref(tape) in self.tapes or (state.followed is None and not state.used_up):
            return
        self.note_tape(tape, "enter" if state.recording else "exit")
        for variable in tape.watched_variables():
            entry, info = self.entry_of(backend, variable), backend.variable_info(variable)
            automatic = info is not None and info.watched_unasked and state.watches_variables
            entry.watched = entry.watched or Watched(CellRun(), automatic)


def _checksum(value: Numbers) -> int:
    is_numeric = not isinstance(value, Summary) and value.dtype.kind in "fiubc"
    return zlib.crc32(np.ascontiguousarray(value).data) if is_numeric else 0
