"""A summary as text, for %tape_vars."""

from collections.abc import Sequence

from tapelab.jupyter.sidebar.summary import Overview
from tapelab.render.captions import columns
from tapelab.render.tensor_json import Json
from tapelab.trace.numbers import byte_count, number

_HEADS = ("name", "shape", "dtype", "value", "gradient", "norm")
_BADGES = {"NaN": "has NaN", "inf": "has inf", "zero": "all zero"}


def as_text(summary: Overview) -> str:
    rows = list(summary.rows.values())
    watched = [(*_cells(row), row["how"]) for row in rows if "how" in row]
    unwatched = [(*_cells(row), row["reason"]) for row in rows if "reason" in row]
    tapes = [(tape["name"], _state(tape), _size(tape)) for tape in summary.tapes]
    findings = [
        f"{row['finding']['message']} {row['finding']['fix']}" for row in rows if "finding" in row
    ]
    parts = [
        _table("Watched variables", (*_HEADS, "watched by"), watched) or "No variable is watched.",
        _table("Used but not watched", (*_HEADS, "why"), unwatched),
        _table("Live tapes", ("name", "state", "holds"), tapes),
        "\n  ".join(["Findings", *dict.fromkeys(findings)]) if findings else "",
        "\n".join(f"{t['name']}: {t['heldBy']}" for t in summary.tapes if "heldBy" in t),
        *summary.notices,
    ]
    return "\n\n".join(filter(None, parts))


def _cells(row: Json) -> tuple[str, ...]:
    return (
        row["name"],
        str(tuple(row["shape"])),
        row["dtype"],
        row["value"]["text"],
        *_gradient(row),
    )


def _gradient(row: Json) -> tuple[str, str]:
    if "inPractice" in row:
        return "hidden for practice", ""
    if "gradient" not in row:
        return "not seen (compiled)" if "compiled" in row else "not asked", ""
    if row["gradient"] is None:
        return "None (old)" if row.get("old") else "None", ""
    remarks = ["Jacobian"] * row["jacobian"] + [_BADGES[b] for b in _BADGES if b == row["badge"]]
    remarks += ["old"] * row.get("old", False)
    text = " ".join([row["gradient"]["text"], *(f"({remark})" for remark in remarks)])
    return text, number(float(row["gradient"]["norm"]))


def _size(tape: Json) -> str:
    return "unknown" if tape["bytes"] is None else byte_count(tape["bytes"])


def _state(tape: Json) -> str:
    return f"{tape['state']}, persistent" if tape["persistent"] else str(tape["state"])


def _table(title: str, heads: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    if not rows:
        return ""
    widths = [max(map(columns, column)) for column in zip(heads, *rows, strict=True)]
    lines = [
        "  ".join(
            text + " " * (width - columns(text)) for text, width in zip(row, widths, strict=True)
        )
        for row in (heads, *rows)
    ]
    return "\n  ".join([title, *(line.rstrip() for line in lines)])
