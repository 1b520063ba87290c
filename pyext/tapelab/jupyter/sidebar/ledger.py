"""What is remembered of variables and tapes. It refers to both weakly."""

import weakref
from dataclasses import dataclass, field
from typing import NamedTuple

from tapelab.engine.autodiff.gradient_tape import GradientTape
from tapelab.engine.observer import TapeChange
from tapelab.engine.tensor import Array, Operand, Tensor, new_id
from tapelab.explain.findings.diagnosis import Finding
from tapelab.jupyter.sidebar.figures import Figure, figure
from tapelab.jupyter.sidebar.sparkline import Sparkline

_LARGEST_JACOBIAN = 2**20  # bytes; of a larger one only the summary is kept


@dataclass(eq=False, frozen=True)
class CellRun:
    id: str | None = None  # the front end's id of the cell
    time: int = field(default_factory=new_id)


class Watching(NamedTuple):
    cell: CellRun
    automatic: bool


class Miss(NamedTuple):
    cell: CellRun
    reason: str


@dataclass(eq=False, slots=True)
class Account:
    """One variable, or one tensor that was watched or asked about."""

    source: weakref.ref[Operand]
    watching: Watching | None = None
    miss: Miss | None = None
    calls: int = 0  # how many gradient calls have had it as a source
    method: str = "gradient"
    gradient: Array | Figure | None = None
    finding: Finding | None = None
    history: Sparkline = field(default_factory=Sparkline)

    @property
    def status(self) -> Watching | Miss | None:
        """The latest cell decides. Within a cell, one tape that watched it is enough."""
        if self.watching is None or (self.miss and self.miss.cell.time > self.watching.cell.time):
            return self.miss
        return self.watching

    def answered(self, method: str, value: Array, result: Tensor | None) -> None:
        self.calls += 1
        self.method, self.finding = method, None
        gradient = self.gradient = None if result is None else result._value
        if self.calls >= self.history.due:
            self.history.add(self.calls, value, gradient)
        if "jacobian" in method and gradient is not None and gradient.nbytes > _LARGEST_JACOBIAN:
            self.gradient = figure(gradient, heat_map=True)


class Ledger:
    def __init__(self) -> None:
        self.cell = CellRun()
        self.accounts: dict[int, Account] = {}  # by the source's id
        # Each tape's latest change. A reference's callback takes it out again.
        self.tapes: dict[weakref.ref[GradientTape], TapeChange] = {}

    def account_of(self, source: Operand) -> Account:
        key, accounts = source._id, self.accounts
        if key not in accounts:
            accounts[key] = Account(weakref.ref(source, lambda _: accounts.pop(key, None)))
        return accounts[key]

    def note_tape(self, tape: GradientTape, change: TapeChange) -> None:
        self.tapes[weakref.ref(tape, self.tapes.pop)] = change

    def adopt(self, tape: GradientTape) -> None:
        """Take in a tape that recorded before anyone was listening."""
        if weakref.ref(tape) in self.tapes or (tape._tape is None and not tape._used_up):
            return
        self.note_tape(tape, "enter" if tape._recording else "exit")
        for variable in tape.watched_variables():
            account = self.account_of(variable)
            automatic = variable._trainable and tape._watch_accessed_variables
            account.watching = account.watching or Watching(CellRun(), automatic)
