"""What is remembered of variables and tapes. It refers to both weakly."""

import itertools
import weakref
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tapelab.backends.backend import Backend
from tapelab.common.events import TapeChange
from tapelab.jupyter.sidebar.figures import figure
from tapelab.jupyter.sidebar.sparkline import Sparkline
from tapelab.rules.finding import Finding
from tapelab.trace.unseen import Unseen
from tapelab.trace.values import Numbers, Value

_LARGEST_JACOBIAN = 2**20  # bytes; of a larger one only the summary is kept


@dataclass(eq=False, frozen=True)
class CellRun:
    id: str | None = None  # the front end's id of the cell
    time: int = field(default_factory=itertools.count().__next__)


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

    @property
    def status(self) -> Watched | Unwatched | None:
        """The latest cell decides. Within a cell, one tape that watched it is enough."""
        if self.watched is None or (
            self.unwatched and self.unwatched.cell.time > self.watched.cell.time
        ):
            return self.unwatched
        return self.watched

    def answered(self, method: str, source: Any, gradient: Any) -> None:
        self.calls += 1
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

    def entry_of(self, backend: Backend, source: Any) -> Entry:
        key, entries = backend.id_of(source), self.entries
        if key not in entries:
            entries[key] = Entry(
                backend, weakref.ref(backend.lasting(source), lambda _: entries.pop(key, None))
            )
        return entries[key]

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
