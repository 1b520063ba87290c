"""What a rule reports."""

from dataclasses import dataclass, field
from typing import Any, Literal

from tapelab.source.edits import Edit

Severity = Literal["problem", "note"]


@dataclass(frozen=True)
class Finding:
    """Something to know about a gradient: what happened, on which line, and how to mend it."""

    kind: str
    severity: Severity
    line: int | None
    message: str
    fix: str
    file: str | None = None  # the path or the cell that `line` is in
    edits: tuple[Edit, ...] = ()  # the code that `fix` offers, if it offers any
    # It refers to the trace, so the findings that users are given have none.
    evidence: Any = field(default=None, compare=False, repr=False)
