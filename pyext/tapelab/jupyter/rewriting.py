"""Turning a %%tape cell into an ordinary cell whose first line starts the recording.

An ordinary cell magic would have to run the body itself, and could match neither IPython's
tracebacks and line numbers nor its top-level await. This way IPython runs the body.
"""

import linecache
import re
import textwrap

from tapelab.source.program import TapeLine

_HEADER = re.compile(r"\s*%%tape(?:\s+(.*?))?\s*$")
START = "get_ipython().magics_manager.registry['TapeMagics'].start"


def rewrite(lines: list[str]) -> list[str]:
    """Keeps every line at its number. IPython may call it twice for a cell, so it is pure."""
    first, second = ([i for i, line in enumerate(lines) if _is_code(line)] + [None, None])[:2]
    if first is None:
        return lines
    if second is not None and _is_timing(lines[first]) and _HEADER.match(lines[second]):
        lines = list(lines)
        lines[first], lines[second] = lines[second], lines[first]
    header = _HEADER.match(lines[first])
    if header is None:
        return lines
    body = "".join(lines[first + 1 :])
    if second is not None and lines[second][0].isspace():
        body = textwrap.dedent(body)
    if second is not None and lines[second].lstrip().startswith("%%"):
        body = _as_a_call(lines[second], "".join(lines[second + 1 :]), second + 1)
    start = f"{START}({header[1] or ''!r})\n"
    # IPython drops blank lines at the top, but not comments.
    return ["#\n"] * first + [start, *body.splitlines(keepends=True)]


# IPython then leaves it out when it asks whether a cell is complete, as a terminal does.
rewrite.has_side_effects = True  # type: ignore[attr-defined]


def _is_code(line: str) -> bool:
    return bool(line.strip()) and not line.lstrip().startswith("#")


def _is_timing(line: str) -> bool:
    return line.split()[0] == "%%time"


def _as_a_call(header: str, body: str, lines_above: int) -> str:
    """Another cell magic below ours."""
    name, _, arguments = header.strip().removeprefix("%%").partition(" ")
    padding = "#\n" * lines_above if _is_timing(header) else ""
    return f"get_ipython().run_cell_magic({name!r}, {arguments!r}, {padding + body!r})\n"


def show_header_in_tracebacks(filename: str, arguments: str) -> None:
    """Tracebacks quote the code that ran, so put the %%tape line back, as a comment."""
    lines = linecache.getlines(filename)
    for i, line in enumerate(lines):
        if line.startswith(START):
            lines[i] = TapeLine(f"# %%tape {arguments}".rstrip() + "\n")


def words_of_body(rewritten: list[str]) -> list[str]:
    """Every word below the first line. Under %%time the body is quoted, newlines and all."""
    body = "".join(line for line in rewritten if not line.startswith(("#", START)))
    return re.findall(r"[^\W\d]\w*", body.replace("\\n", " "))


def timed_body(typed: list[str]) -> list[str] | None:
    """If the cell runs under %%time, its lines as that magic is given them."""
    code = [line for line in typed if _is_code(line)]
    if not any(_is_timing(line) for line in code[:2]):
        return None
    return ["#\n" if line in code[:2] else line for line in typed]
