"""Phrases that many explanations share."""

from tapelab.source.program import Site
from tapelab.trace.numbers import shorten


def at(site: Site | None) -> str:
    """`line 4`; for a line elsewhere, also where and what it is."""
    if site is None:
        return "code that was not recorded"
    return f"{site} (`{shorten(site.code, 60)}`)" if site.file.label and site.code else str(site)


def likewise(names: list[str]) -> str:
    """A sentence about the others that have the same fault, after a space; or nothing."""
    more = f" and {len(names) - 3} more" if names[3:] else ""
    return f" The same goes for {', '.join(names[:3])}{more}." if names else ""
