"""The observer that keeps the ledger. It runs at every step of training, so it only takes notes."""

from collections.abc import Callable
from time import monotonic

from tapelab.engine.autodiff.gradient_tape import GradientTape
from tapelab.engine.observer import Call, TapeChange
from tapelab.engine.state import thread
from tapelab.engine.tape import Tape
from tapelab.engine.tensor import Operand, Tensor
from tapelab.engine.variable import Variable
from tapelab.jupyter.sidebar.ledger import Account, Ledger, Miss, Watching
from tapelab.trace.stamps import Stamper
from tapelab.trace.tracer import Tracer


class Watcher(Stamper):
    """It is the Stamper as well, since a second observer would cost a call for every op."""

    def __init__(self, ledger: Ledger, on_due: Callable[[], None]) -> None:
        super().__init__()
        self._ledger, self._on_due = ledger, on_due
        self.due = 0.0  # a change after this time calls `on_due`
        # The unnamed tape of a %%tape cell that is still bare, and what its watches replaced.
        self._bare_tape: int | None = None
        self._replaced: list[tuple[Account, Watching | None]] = []

    def tape_changed(self, tape: GradientTape, change: TapeChange) -> None:
        if tape._id == self._bare_tape:
            self._bare_tape, self._replaced = None, []
        elif len(thread.state.observers) > 1 and _is_unnamed_cell_tape(tape):
            self._bare_tape = tape._id if change == "enter" else None
        else:
            if self._bare_tape is not None:
                self._stand_down()
            self._ledger.note_tape(tape, change)
            if monotonic() > self.due:
                self._on_due()

    def watched(self, tape: GradientTape, source: Operand, automatic: bool) -> None:
        if automatic and source._id in self.familiar:
            return
        ledger = self._ledger
        account = ledger.account_of(source)
        if source._value.dtype.kind != "f":
            account.miss = Miss(ledger.cell, _why_unwatched(source, True))
            return
        if tape._id == self._bare_tape:
            self._replaced.append((account, account.watching))
        account.watching = Watching(ledger.cell, automatic)
        if automatic:
            self.befriend(source)
        else:
            self.familiar.pop(source._id, None)

    def variable_read(self, variable: Variable) -> None:
        ledger = self._ledger
        account = ledger.account_of(variable)
        if account.watching is not None and account.watching.cell is ledger.cell:
            return
        # The tapes that the library opens for itself have nobody to tell of their watches.
        tapes = [t for t in thread.state.recorders if isinstance(t, Tape) and t.on_automatic_watch]
        if any(variable._id in tape.followed for tape in tapes):
            return
        if tapes:
            automatic = any(tape.watches_variables for tape in tapes)
            account.miss = Miss(ledger.cell, _why_unwatched(variable, automatic))
        elif account.status is None:  # looking at a trained model does not unwatch it
            account.miss = Miss(ledger.cell, _OUTSIDE)

    def assigned(self, variable: Variable, value: Tensor) -> None:
        if monotonic() > self.due:
            self._on_due()

    def call_started(self, call: Call) -> None:
        if self._bare_tape is not None:
            self._stand_down()
        ledger, tape = self._ledger, call.tape._tape
        if tape is not None:
            for source in call.sources:
                if source._id not in tape.followed:
                    reason = _why_unwatched(source, tape.watches_variables)
                    ledger.account_of(source).miss = Miss(ledger.cell, reason)
        Stamper.call_started(self, call)

    def call_ended(self, call: Call) -> None:
        Stamper.call_ended(self, call)
        accounts, method = self._ledger.accounts, call.method
        for i, result in enumerate(call.results):
            source = call.sources[i]
            if account := accounts.get(source._id):
                account.answered(method, source._value, result)
        if monotonic() > self.due:
            self._on_due()

    def _stand_down(self) -> None:
        """The cell turns out to have its own tapes, so what the cell's tape watched is void."""
        for account, before in reversed(self._replaced):
            account.watching = before
            if account.status is None:
                account.miss = Miss(self._ledger.cell, _OUTSIDE)
        self.familiar.clear()
        self._bare_tape, self._replaced = None, []


_OUTSIDE = "It was used while no tape was recording."


def _why_unwatched(source: Operand, tape_watches_variables: bool) -> str:
    if source._value.dtype.kind != "f":
        return f"It is {source.dtype.name}, and only floats have gradients."
    if not isinstance(source, Variable):
        return "It is a tensor, not a variable, so it needs `tape.watch`."
    if not source._trainable:
        return "It has `trainable=False`, so it needs `tape.watch`."
    if not tape_watches_variables:
        return "The tape has `watch_accessed_variables=False`, so it needs `tape.watch`."
    return "It was not used while the tape was recording."


def _is_unnamed_cell_tape(tape: GradientTape) -> bool:
    tracers = [o for o in thread.state.observers if isinstance(o, Tracer)]
    return any(tracer._cell_tape is tape and not tracer._named for tracer in tracers)
