"""Keeping the ledger from what an observer tells. It runs at every step of training."""

import weakref
from collections.abc import Callable, Sequence
from time import monotonic
from typing import Any

from tapelab.backends.backend import Backend
from tapelab.common.events import TapeChange
from tapelab.jupyter.sidebar.ledger import Account, Ledger, Miss, Watching
from tapelab.trace.tracer import TapeState
from tapelab.trace.values import Provenance

_OUTSIDE = "It was used while no tape was recording."


class Watcher:
    """The sidebar's Watchlist."""

    def __init__(self, ledger: Ledger, on_due: Callable[[], None]) -> None:
        self._ledger, self._on_due = ledger, on_due
        self.due = 0.0  # a change after this time calls `on_due`
        self.is_at_hand = True  # if not, an update in mid-cell would make the loop wait
        # Reads are a third of a training step's ops, and nearly all go straight into another,
        # so those of a variable that is known to be watched get its roots and no line.
        self.familiar: dict[int, Provenance] = {}
        self.constants: set[int] = set()
        # What the watches of a bare cell's tape replaced, in case the cell has tapes after all.
        self._replaced: list[tuple[Account, Watching | None]] = []

    def tick(self) -> None:
        if monotonic() > self.due:
            self._on_due()

    def tape_changed(self, backend: Backend, tape: Any, change: TapeChange) -> None:
        self._ledger.note_tape(tape, change)
        self.tick()

    def watched(self, backend: Backend, source: Any, automatic: bool, provisional: bool) -> None:
        key, ledger = backend.id_of(source), self._ledger
        if automatic and key in self.familiar:
            return
        account = ledger.account_of(backend, source)
        self.is_at_hand = backend.is_at_hand(source)
        if not _is_float(backend, source):
            account.miss = Miss(ledger.cell, _why_unwatched(backend, source, True))
            return
        if provisional:
            self._replaced.append((account, account.watching))
        account.watching = Watching(ledger.cell, automatic)
        if automatic:
            provenance = backend.provenance_of(source)
            self.familiar[key] = Provenance((), provenance.roots if provenance else {})
        else:
            self.familiar.pop(key, None)
            if backend.variable_info(source) is None and key not in self.constants:
                self.constants.add(key)
                weakref.finalize(source, self.constants.discard, key)

    def settle_provisional(self, keep: bool) -> None:
        for account, before in reversed([] if keep else self._replaced):
            account.watching = before
            if account.status is None:
                account.miss = Miss(self._ledger.cell, _OUTSIDE)
        self._replaced = []
        self.familiar.clear()

    def read(self, backend: Backend, variable: Any, tapes: Sequence[TapeState]) -> None:
        ledger = self._ledger
        account, key = ledger.account_of(backend, variable), backend.id_of(variable)
        is_constant = key in self.constants  # each tape must be told of one anew
        if account.watching and account.watching.cell is ledger.cell and not is_constant:
            return
        if any(key in (tape.followed or ()) for tape in tapes):
            return
        if tapes:
            automatic = any(tape.watches_variables for tape in tapes)
            self._missed(account, key, _why_unwatched(backend, variable, automatic))
        elif account.status is None:  # looking at a trained model does not unwatch it
            account.miss = Miss(ledger.cell, _OUTSIDE)

    def passed_over(self, backend: Backend, source: Any, tape: TapeState) -> None:
        reason = _why_unwatched(backend, source, tape.watches_variables)
        self._missed(self._ledger.account_of(backend, source), backend.id_of(source), reason)

    def _missed(self, account: Account, key: int, reason: str) -> None:
        was_watched = isinstance(account.status, Watching)
        account.miss = Miss(self._ledger.cell, reason)
        if key in self.constants:
            account.watching = None
        if was_watched and account.status is account.miss:
            account.forget_gradient()

    def answered(
        self, backend: Backend, method: str, sources: Sequence[Any], results: Sequence[Any]
    ) -> None:
        accounts = self._ledger.accounts
        for source, result in zip(sources, results, strict=False):
            if account := accounts.get(backend.id_of(source)):
                account.answered(method, source, result)
        self.tick()


def _is_float(backend: Backend, source: Any) -> bool:
    return backend.dtype_of(source).kind in "fc"


def _why_unwatched(backend: Backend, source: Any, tape_watches_variables: bool) -> str:
    variable = backend.variable_info(source)
    if not _is_float(backend, source):
        return f"It is {backend.dtype_of(source).name}, and only floats have gradients."
    if variable is None:
        return "It is a tensor, not a variable, so it needs `tape.watch`."
    if not variable.watched_unasked:
        return "It has `trainable=False`, so it needs `tape.watch`."
    if not tape_watches_variables:
        return "The tape has `watch_accessed_variables=False`, so it needs `tape.watch`."
    return "It was not used while the tape was recording."
