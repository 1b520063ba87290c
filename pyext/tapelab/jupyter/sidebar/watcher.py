"""Updating the registry from an observer's events. It runs at every step of training."""

import weakref
from collections.abc import Callable, Sequence
from functools import partial
from time import monotonic
from typing import Any

from tapelab.backends.backend import Backend, CompiledStep
from tapelab.common.events import TapeChange
from tapelab.jupyter.sidebar.compiled import CompiledCalls
from tapelab.jupyter.sidebar.registry import Entry, Unwatched, VariableRegistry, Watched
from tapelab.trace.tracer import TapeState
from tapelab.trace.values import Provenance

_OUTSIDE = "It was used while no tape was recording."


class Watcher:
    """The sidebar's Watchlist."""

    def __init__(self, registry: VariableRegistry, on_due: Callable[[], None]) -> None:
        self._registry, self._on_due = registry, on_due
        self.due = 0.0  # a change after this time calls `on_due`
        self.is_shown = False  # someone has the panel open
        self.is_at_hand = True  # if not, an update in mid-cell would make the loop wait
        # Reads are a third of a training step's ops, and nearly all go straight into another,
        # so those of a variable that is known to be watched get its roots and no line.
        self.familiar: dict[int, Provenance] = {}
        self.constants: set[int] = set()
        # What the watches of a bare cell's tape replaced, in case the cell has tapes after all.
        self._replaced: list[tuple[Entry, Watched | None]] = []

    def tick(self) -> None:
        if monotonic() > self.due:
            self._on_due()

    def tape_changed(self, backend: Backend, tape: Any, change: TapeChange) -> None:
        self._registry.note_tape(tape, change)
        self.tick()

    def watched(self, backend: Backend, source: Any, automatic: bool, provisional: bool) -> None:
        key, registry = backend.id_of(source), self._registry
        if automatic and key in self.familiar:
            return
        entry = registry.entry_of(backend, source)
        self.is_at_hand = backend.is_at_hand(source)
        if not _is_float(backend, source):
            entry.unwatched = Unwatched(registry.cell, _why_unwatched(backend, source, True))
            return
        if provisional:
            self._replaced.append((entry, entry.watched))
        entry.watched = Watched(registry.cell, automatic)
        if automatic:
            provenance = backend.provenance_of(source)
            self.familiar[key] = Provenance((), provenance.roots if provenance else {})
        else:
            self.familiar.pop(key, None)
            if backend.variable_info(source) is None and key not in self.constants:
                self.constants.add(key)
                weakref.finalize(source, self.constants.discard, key)

    def settle_provisional(self, keep: bool) -> None:
        for entry, before in reversed([] if keep else self._replaced):
            entry.watched = before
            if entry.status is None:
                entry.unwatched = Unwatched(self._registry.cell, _OUTSIDE)
        self._replaced = []
        self.familiar.clear()

    def read(self, backend: Backend, variable: Any, tapes: Sequence[TapeState]) -> None:
        registry = self._registry
        entry, key = registry.entry_of(backend, variable), backend.id_of(variable)
        is_constant = key in self.constants  # each tape must be told of one anew
        if entry.watched and entry.watched.cell is registry.cell and not is_constant:
            return
        if any(key in (tape.followed or ()) for tape in tapes):
            return
        if tapes:
            automatic = any(tape.watches_variables for tape in tapes)
            self._mark_unwatched(entry, key, _why_unwatched(backend, variable, automatic))
        elif entry.status is None:  # looking at a trained model does not unwatch it
            entry.unwatched = Unwatched(registry.cell, _OUTSIDE)

    def passed_over(self, backend: Backend, source: Any, tape: TapeState) -> None:
        reason = _why_unwatched(backend, source, tape.watches_variables)
        self._mark_unwatched(
            self._registry.entry_of(backend, source), backend.id_of(source), reason
        )

    def _mark_unwatched(self, entry: Entry, key: int, reason: str) -> None:
        was_watched = isinstance(entry.status, Watched)
        entry.unwatched = Unwatched(self._registry.cell, reason)
        if key in self.constants:
            entry.watched = None
        if was_watched and entry.status is entry.unwatched:
            entry.forget_gradient()

    def answered(
        self, backend: Backend, method: str, sources: Sequence[Any], results: Sequence[Any]
    ) -> None:
        entries = self._registry.entries
        for source, result in zip(sources, results, strict=False):
            if entry := entries.get(backend.id_of(source)):
                entry.answered(self._registry.cell, method, source, result)
        self.tick()

    def compiled_call(self, backend: Backend, step: CompiledStep) -> Callable[[], None]:
        calls = self._registry.calls_of(step)
        if calls.step is not step:
            self._list_variables(backend, calls, step)
        start = monotonic()
        if not self.is_shown or start < calls.due:
            return partial(self._count, calls)
        before = calls.values(backend)
        return partial(self._measure, backend, calls, before, monotonic() - start)

    def _list_variables(self, backend: Backend, calls: CompiledCalls, step: CompiledStep) -> None:
        calls.step = step
        for key, reference in step.variables.items():
            if (variable := reference()) is None:
                continue
            entry, info = (
                self._registry.entry_of(backend, variable),
                backend.variable_info(variable),
            )
            entry.compiled, self.is_at_hand = calls, backend.is_at_hand(variable)
            could_be_watched = key in step.by_watch or (info is not None and info.watched_unasked)
            if key in step.without_gradient and not could_be_watched:
                self._mark_unwatched(entry, key, _why_unwatched(backend, variable, True))
            else:
                entry.watched = Watched(self._registry.cell, key not in step.by_watch)

    def _count(self, calls: CompiledCalls) -> None:
        calls.count += 1
        self.tick()

    def _measure(
        self, backend: Backend, calls: CompiledCalls, before: dict[int, Any], spent: float
    ) -> None:
        start = monotonic()
        calls.count += 1
        calls.measure(before, calls.values(backend))
        end = monotonic()
        calls.due = end + calls.pace.pause_after(spent + end - start)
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
