"""The ledger as rows of plain data. A row is worked out again only if its subject changed."""

from collections.abc import Container
from dataclasses import dataclass
from typing import Any

import numpy as np

from tapelab.backends.registry import backends
from tapelab.common.events import TapeChange
from tapelab.jupyter.sidebar.figures import Figure, figure
from tapelab.jupyter.sidebar.holders import Holders
from tapelab.jupyter.sidebar.ledger import Account, Ledger, Miss, Watching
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
_STATES = {"exit": "ready", "pause": "paused"}


@dataclass
class Overview:
    rows: dict[int, Json]
    tapes: list[Json]
    notices: list[str]


@dataclass
class _Made:
    """A row, with the value and the other facts that it was made from."""

    row: Json
    value: Numbers
    facts: object


class Summariser:
    def __init__(self, ledger: Ledger, names: UserNames) -> None:
        self._ledger, self._names = ledger, names
        self._made: dict[int, _Made] = {}
        self._holders = Holders(names)

    @np.errstate(all="ignore")
    def summarise(self, mid_cell: bool, opened: Container[int] = ()) -> Overview:
        ledger = self._ledger
        paths = self._names.paths() if ledger.accounts or ledger.tapes else {}
        self._drop_deleted(paths, mid_cell)
        accounts = sorted(ledger.accounts.copy().items())
        rows = {}
        for i, (key, account) in enumerate(accounts[-MOST_ROWS:]):
            if (source := account.source()) is not None and account.status is not None:
                heat_map = i < ROWS_WITH_HEAT_MAPS or key in opened
                rows[key] = self._row(source, account, paths.get(key), heat_map)
        self._made = {key: self._made[key] for key in rows}
        tapes = self._tapes(paths, mid_cell)
        notices = []
        if len(accounts) > MOST_ROWS:
            notices.append(f"Showing the newest {MOST_ROWS:,} of {len(accounts):,} variables.")
        if len(tapes) > MOST_TAPES:
            notices.append(f"Showing the largest {MOST_TAPES} of {len(tapes):,} tapes.")
        return Overview(rows, tapes[:MOST_TAPES], notices)

    def _drop_deleted(self, paths: dict[int, str], mid_cell: bool) -> None:
        accounts = self._ledger.accounts
        # What the running cell uses may be local to a function that has yet to return.
        running = self._ledger.cell if mid_cell else None
        doubtful = [
            key
            for key, account in accounts.copy().items()
            if key not in paths and (account.status is None or account.status.cell is not running)
        ]
        if doubtful:
            found, is_complete = self._names.reachable()
            for key in doubtful:
                # If the search was cut short, only the loss of a name counts as deletion.
                was_named = key in self._made and self._made[key].row["named"]
                if key not in found and (is_complete or was_named):
                    accounts.pop(key, None)

    def _row(self, source: Any, account: Account, path: str | None, heat_map: bool) -> Json:
        key, value = account.backend.id_of(source), account.backend.numbers_of(source)
        facts = path, heat_map, account.status, account.calls, account.finding
        before = self._made.get(key)
        if before is None or before.value is not value or before.facts != facts:
            row = _describe(source, value, account, path, heat_map)
            if row["cell"] is None and before is not None:  # a widget's callback has no cell
                row["cell"] = before.row["cell"]
            before = self._made[key] = _Made(row, value, facts)
        return before.row

    def _tapes(self, paths: dict[int, str], mid_cell: bool) -> list[Json]:
        references = self._ledger.tapes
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
    source: Any, numbers: Numbers, account: Account, path: str | None, heat_map: bool
) -> Json:
    status, value = account.status, figure(numbers, heat_map)
    row: Json = {
        "id": account.backend.id_of(source),
        "name": _readable(path or _stand_in_name(account.backend.variable_info(source))),
        "named": path is not None,
        "shape": list(numbers.shape),
        "dtype": numbers.dtype.name,
        "cell": status and status.cell.id,
        "value": _figure_json(value),
    }
    if isinstance(status, Watching):
        row["how"] = "trainable" if status.automatic else "watch"
    elif isinstance(status, Miss):
        row["reason"] = status.reason
    if account.calls:
        row |= _gradient_json(account, heat_map)
        latest = Sample(
            account.calls, cell(level(numbers)), row["gradient"] and row["gradient"]["norm"]
        )
        points = account.history.points
        row["history"] = (
            [*points, latest] if not points or points[-1].call < account.calls else list(points)
        )
    if account.finding is not None:
        finding = account.finding
        row["finding"] = {
            "message": finding.message,
            "fix": finding.fix,
            "severity": finding.severity,
        }
    return row


def _gradient_json(account: Account, heat_map: bool) -> Json:
    kept = account.gradient
    about = {"jacobian": "jacobian" in account.method}
    if kept is None:
        return about | {"gradient": None, "badge": "None"}
    gradient = kept if isinstance(kept, Figure) else figure(account.gradient_numbers, heat_map)
    return about | {"gradient": _figure_json(gradient), "badge": gradient.badge}


def _figure_json(shown: Figure) -> Json:
    return {"text": shown.text, "norm": cell(shown.norm), "tensor": shown.tensor}


def _stand_in_name(variable: VariableInfo | None) -> str:
    if variable is None:
        return "(unnamed tensor)"
    given = variable.path or variable.name
    return "(unnamed variable)" if given == "Variable" else f"({given})"


def _readable(name: str) -> str:
    return printable(shorten(name, _LONGEST_NAME))
