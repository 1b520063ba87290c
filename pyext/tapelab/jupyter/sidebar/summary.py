"""The ledger as rows of plain data. A row is worked out again only if its subject changed."""

import weakref
from collections.abc import Container
from dataclasses import dataclass

import numpy as np

from tapelab.engine.autodiff.gradient_tape import GradientTape
from tapelab.engine.observer import TapeChange
from tapelab.engine.tape import Tape
from tapelab.engine.tensor import Array, Operand
from tapelab.engine.variable import Variable
from tapelab.jupyter.sidebar.figures import Figure, figure
from tapelab.jupyter.sidebar.ledger import Account, Ledger, Miss, Watching
from tapelab.jupyter.sidebar.user_names import UserNames
from tapelab.render.captions import printable
from tapelab.render.tensor_json import Json, cell
from tapelab.trace.numbers import shorten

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


class Summariser:
    def __init__(self, ledger: Ledger, names: UserNames) -> None:
        self._ledger, self._names = ledger, names
        # Each row, with the value and the other facts that it was made from.
        self._made: dict[int, tuple[Array, object, Json]] = {}
        self._sizes: weakref.WeakKeyDictionary[Tape, tuple[int, int]] = weakref.WeakKeyDictionary()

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
        tapes = self._tapes(paths)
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
                was_named = key in self._made and self._made[key][2]["named"]
                if key not in found and (is_complete or was_named):
                    accounts.pop(key, None)

    def _row(self, source: Operand, account: Account, path: str | None, heat_map: bool) -> Json:
        value, facts = (
            source._value,
            (path, heat_map, account.status, account.calls, account.finding),
        )
        before = self._made.get(source._id)
        if before is None or before[0] is not value or before[1] != facts:
            row = _describe(source, account, path, heat_map)
            if row["cell"] is None and before is not None:  # a widget's callback has no cell
                row["cell"] = before[2]["cell"]
            before = self._made[source._id] = value, facts, row
        return before[2]

    def _tapes(self, paths: dict[int, str]) -> list[Json]:
        changes = [(ref(), change) for ref, change in self._ledger.tapes.copy().items()]
        live = [(tape, change) for tape, change in changes if tape is not None]
        if any(tape._id not in paths for tape, _ in live):
            paths = self._names.paths_in_outputs() | paths
        rows = [self._tape(tape, change, paths.get(tape._id)) for tape, change in live]
        return sorted(rows, key=lambda row: -row["bytes"])

    def _tape(self, tape: GradientTape, change: TapeChange, path: str | None) -> Json:
        return {
            "name": _readable(path or "(unnamed tape)"),
            "state": "used up" if tape._used_up else _STATES.get(change, "recording"),
            "persistent": bool(tape._persistent),
            "bytes": 0 if tape._tape is None else self._size(tape._tape),
        }

    def _size(self, tape: Tape) -> int:
        """Counting takes a walk along the whole tape, so do it only when the tape has grown."""
        if self._sizes.get(tape, (-1, 0))[0] != len(tape.entries):
            self._sizes[tape] = len(tape.entries), tape.nbytes
        return self._sizes[tape][1]


def _describe(source: Operand, account: Account, path: str | None, heat_map: bool) -> Json:
    status, value = account.status, figure(source._value, heat_map)
    row: Json = {
        "id": source._id,
        "name": _readable(path or _stand_in_name(source)),
        "named": path is not None,
        "shape": list(source._value.shape),
        "dtype": source.dtype.name,
        "cell": status and status.cell.id,
        "value": _figure_json(value),
    }
    if isinstance(status, Watching):
        row["how"] = "trainable" if status.automatic else "watch"
    elif isinstance(status, Miss):
        row["reason"] = status.reason
    if account.calls:
        row |= _gradient_json(account, heat_map)
        level = source._value.item() if source._value.size == 1 else value.norm
        latest = (account.calls, cell(level), row["gradient"] and row["gradient"]["norm"])
        points = account.history.points
        row["history"] = [*points, latest] if points[-1][0] < account.calls else list(points)
    if account.finding is not None:
        row["finding"] = {"message": account.finding.message, "fix": account.finding.fix}
    return row


def _gradient_json(account: Account, heat_map: bool) -> Json:
    kept = account.gradient
    about = {"jacobian": "jacobian" in account.method}
    if kept is None:
        return about | {"gradient": None, "badge": "None"}
    gradient = kept if isinstance(kept, Figure) else figure(kept, heat_map)
    return about | {"gradient": _figure_json(gradient), "badge": gradient.badge}


def _figure_json(shown: Figure) -> Json:
    return {"text": shown.text, "norm": cell(shown.norm), "tensor": shown.tensor}


def _stand_in_name(source: Operand) -> str:
    if not isinstance(source, Variable):
        return "(unnamed tensor)"
    given = getattr(source, "path", source.name.removesuffix(":0"))
    return "(unnamed variable)" if given == "Variable" else f"({given})"


def _readable(name: str) -> str:
    return printable(shorten(name, _LONGEST_NAME))
