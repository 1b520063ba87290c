"""The form that an explanation takes."""

from dataclasses import dataclass, field
from typing import Literal

from tapelab.analysis.dataflow.flow import Edge
from tapelab.source.program import Site
from tapelab.trace.numbers import shorten

Severity = Literal["problem", "note"]


@dataclass
class Cause:
    """Why something went wrong, and what to mark in the graph."""

    kind: str
    site: Site | None
    because: str
    fix: str
    severity: Severity = "problem"
    cut: Edge | None = None
    culprit: int | None = None  # the id of a value
    path: list[Edge] = field(default_factory=list)  # worth drawing, though on no tape


def at(site: Site | None) -> str:
    """`line 4`; for a line elsewhere, also where and what it is."""
    if site is None:
        return "code that was not recorded"
    return f"{site} (`{shorten(site.code, 60)}`)" if site.file.label and site.code else str(site)


def likewise(names: list[str]) -> str:
    """A sentence about the others that share a fate, after a space; or nothing."""
    more = f" and {len(names) - 3} more" if names[3:] else ""
    return f" The same goes for {', '.join(names[:3])}{more}." if names else ""
