"""The registry as rows of plain data. A row is worked out again only if its subject changed."""

from collections.abc import Container
from dataclasses import dataclass
from typing import Any

import numpy as np

from tapelab.backends.registry import backends
from tapelab.common.events import TapeChange
from tapelab.jupyter.sidebar.compiled import CompiledCalls
from tapelab.jupyter.sidebar.figures import Figure, figure
from tapelab.jupyter.sidebar.holders import Holders
from tapelab.jupyter.sidebar.models import Owner, owner_by_path, owners
from tapelab.jupyter.sidebar.registry import Entry, Unwatched, VariableRegistry, Watched
from tapelab.jupyter.sidebar.sparkline import Sample, level
from tapelab.jupyter.sidebar.user_names import UserNames
from tapelab.render.captions import printable
from tapelab.render.tensor_json import Json, cell
from tapelab.trace.facts import VariableInfo
from tapelab.trace.numbers import shorten
from tapelab.trace.values import Numbers

MOST_ROWS = 2_000
MOST_TAPES = 50
# These come with their heat maps unasked, as a busy kernel cannot answer questions.
ROWS_WITH_HEAT_MAPS = 12
_LONGEST_NAME = 200
_MOST_UNSEEN = 3
_COMPILED = "Gradients inside compiled steps are not seen. `%%tape` examines some of those steps."
_STATES = {"exit": "ready", "pause": "paused"}


@dataclass
class Overview:
    rows: dict[int, Json]
    tapes: list[Json]
    notices: list[str]


@dataclass
class _CachedRow:
    """A row, with the value and the other facts that it was made from."""

    row: Json
    value: Numbers
    facts: object


class Summariser:
    def __init__(self, registry: VariableRegistry, names: UserNames) -> None:
        self._registry, self._names = registry, names
        self._cache: dict[int, _CachedRow] = {}
        self._holders = Holders(names)

    @np.errstate(all="ignore")
    def summarise(self, mid_cell: bool, opened: Container[int] = ()) -> Overview:
        registry = self._registry
        paths = self._names.paths() if registry.entries or registry.tapes else {}
        self._drop_deleted(paths, mid_cell)
        entries = sorted(registry.entries.copy().items())
        owned = owners(self._names.models()) if entries else {}
        rows = {}
        for i, (key, entry) in enumerate(entries[-MOST_ROWS:]):
            if (source := entry.source()) is not None and entry.status is not None:
                heat_map = i < ROWS_WITH_HEAT_MAPS or key in opened
                rows[key] = self._row(source, entry, paths.get(key), owned.get(key), heat_map)
        self._cache = {key: self._cache[key] for key in rows}
        tapes = self._tapes(paths, mid_cell)
        notices = []
        if registry.unseen:  # or rows with no finding would look sound
            what = " ".join(item.what for item in registry.unseen[:_MOST_UNSEEN])
            notices.append(f"Not seen in the last `%%tape` cell: {what} Its output says more.")
        if any("compiled" in row for row in rows.values()):
            notices.append(_COMPILED)
        if len(entries) > MOST_ROWS:
            notices.append(f"Showing the newest {MOST_ROWS:,} of {len(entries):,} variables.")
        if len(tapes) > MOST_TAPES:
            notices.append(f"Showing the largest {MOST_TAPES} of {len(tapes):,} tapes.")
        return Overview(rows, tapes[:MOST_TAPES], notices)

    def forget(self) -> None:
        """Let go of the values that the rows were made from."""
        self._cache = {}

    def _drop_deleted(self, paths: dict[int, str], mid_cell: bool) -> None:
        entries = self._registry.entries
        # What the running cell uses may be local to a function that has yet to return.
        running = self._registry.cell if mid_cell else None
        doubtful = [
            key
            for key, entry in entries.copy().items()
            if key not in paths and (entry.status is None or entry.status.cell is not running)
        ]
        if doubtful:
            found, is_complete = self._names.reachable()
            for key in doubtful:
                # If the search was cut short, only the loss of a name counts as deletion.
                was_named = key in self._cache and self._cache[key].row["named"]
                if key not in found and (is_complete or was_named):
                    entries.pop(key, None)

    def _row(
        self, source: Any, entry: Entry, path: str | None, owner: Owner | None, heat_map: bool
    ) -> Json:
        key, value = entry.backend.id_of(source), entry.backend.numbers_of(source)
        compiled = entry.compiled and entry.compiled.count
        facts = path, owner, heat_map, entry.status, entry.calls, compiled, entry.finding
        before = self._cache.get(key)
        if before is None or before.value is not value or before.facts != facts:
            row = _describe(source, value, entry, path, heat_map)
            if owner is None and path is None:
                owner = owner_by_path(entry.backend.variable_info(source))
            if owner is not None:
                row["owner"] = {name: _readable(text) for name, text in owner._asdict().items()}
            if row["cell"] is None and before is not None:  # a widget's callback has no cell
                row["cell"] = before.row["cell"]
            before = self._cache[key] = _CachedRow(row, value, facts)
        return before.row

    def _tapes(self, paths: dict[int, str], mid_cell: bool) -> list[Json]:
        references = self._registry.tapes
        if any(backends.id_of(ref()) not in paths for ref in references.copy()):
            paths = self._names.paths_in_outputs() | paths
        unnamed = {backends.id_of(ref()) for ref in references.copy()} - paths.keys() - {None}
        holders = self._holders.of({key for key in unnamed if key is not None}, mid_cell)
        live = [(ref(), change) for ref, change in references.copy().items()]
        rows = [
            self._tape(tape, change, paths.get(key)) | holders.get(key, {})
            for tape, change in live
            if (key := backends.id_of(tape)) is not None
        ]
        return sorted(rows, key=lambda row: -(row["bytes"] or 0))

    def _tape(self, tape: Any, change: TapeChange, path: str | None) -> Json:
        backend = backends.of(tape)
        assert backend is not None
        state = backend.state_of(tape)
        return {
            "name": _readable(path or "(unnamed tape)"),
            "state": "used up" if state.used_up else _STATES.get(change, "recording"),
            "persistent": state.persistent,
            "bytes": backend.bytes_held(tape),
        }


def _describe(
    source: Any, numbers: Numbers, entry: Entry, path: str | None, heat_map: bool
) -> Json:
    status, value = entry.status, figure(numbers, heat_map)
    row: Json = {
        "id": entry.backend.id_of(source),
        "name": _readable(path or _fallback_name(entry.backend.variable_info(source))),
        "named": path is not None,
        "shape": list(numbers.shape),
        "dtype": numbers.dtype.name,
        "cell": status and status.cell.id,
        "value": _figure_json(value),
    }
    if value.badge in ("NaN", "inf"):
        row["valueBadge"] = value.badge
    if isinstance(status, Watched):
        row["how"] = "trainable" if status.automatic else "watch"
    elif isinstance(status, Unwatched):
        row["reason"] = status.reason
    if entry.is_in_practice:
        return row | {"inPractice": True}
    if entry.calls:
        row |= _gradient_json(entry, heat_map)
        latest = Sample(
            entry.calls, cell(level(numbers)), row["gradient"] and row["gradient"]["norm"]
        )
        points = entry.history.points
        row["history"] = (
            [*points, latest] if not points or points[-1].call < entry.calls else list(points)
        )
    if entry.calls and entry.is_gradient_old(numbers):
        row |= {"old": True, "badge": None}
    if entry.compiled is not None and entry.is_compiled:
        row |= _compiled_json(row["id"], entry.compiled)
    elif entry.finding is not None and "old" not in row:
        fields = ("message", "fix", "severity")
        row["finding"] = {name: getattr(entry.finding, name) for name in fields}
    return row


def _gradient_json(entry: Entry, heat_map: bool) -> Json:
    kept = entry.gradient
    about = {"jacobian": "jacobian" in entry.method}
    if kept is None:
        return about | {"gradient": None, "badge": "None"}
    gradient = kept if isinstance(kept, Figure) else figure(entry.gradient_numbers, heat_map)
    return about | {"gradient": _figure_json(gradient), "badge": gradient.badge}


def _compiled_json(key: int, calls: CompiledCalls) -> Json:
    """A compiled function keeps its gradients to itself, but its graph shows which are None."""
    step, changes = calls.step, list(calls.changes.get(key, ()))
    unit = "step" if step.is_one_step else "call"
    row: Json = {"compiled": {"unit": unit, "count": calls.count, "changes": changes}}
    if key in step.without_gradient:
        row |= {"gradient": None, "badge": "None", "jacobian": False, "old": False}
    return row


def _figure_json(shown: Figure) -> Json:
    return {"text": shown.text, "norm": cell(shown.norm), "tensor": shown.tensor}


def _fallback_name(variable: VariableInfo | None) -> str:
    if variable is None:
        return "(unnamed tensor)"
    given = variable.path or variable.name
    return "(unnamed variable)" if given == "Variable" else f"({given})"


def _readable(name: str) -> str:
    return printable(shorten(name, _LONGEST_NAME))
