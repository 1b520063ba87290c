"""`# tapelab: ignore[kind]`, the only comment that tapelab reads."""

import ast
import contextlib
import io
import re
import tokenize
from collections.abc import Iterator

from tapelab.source.program import Site

_IGNORE = re.compile(r"#\s*tapelab\s*:\s*ignore\s*\[([^\]]*)\]", re.IGNORECASE)


def may_ignore(code: str) -> bool:
    return _IGNORE.search(code) is not None


def words_ignored_at(site: Site) -> list[str]:
    """What stands between the brackets, on the site's line or at either end of its statement."""
    lines = _lines_of(site)
    if not any(_IGNORE.search("".join(site.file.lines[n - 1 : n])) for n in lines):
        return []
    comments = [text for line, text in _comments(site.file.code) if line in lines]
    return " ".join(_IGNORE.findall(" ".join(comments))).replace(",", " ").split()


def _lines_of(site: Site) -> set[int]:
    """A formatter that breaks a long line leaves its comment behind the closing bracket."""
    lines = {site.line}
    for node in (site.node, *site.file.ancestors(site.node)):
        if isinstance(node, ast.stmt):
            is_a_block = hasattr(node, "body")
            return lines if is_a_block else lines | {node.lineno, node.end_lineno or node.lineno}
        if isinstance(node, ast.expr) and node is site.node:
            lines.add(node.end_lineno or node.lineno)
    return lines


def _comments(code: str) -> Iterator[tuple[int, str]]:
    with contextlib.suppress(tokenize.TokenError, SyntaxError):  # edited since it was imported
        for token in tokenize.generate_tokens(io.StringIO(code).readline):
            if token.type == tokenize.COMMENT:
                yield token.start[0], token.string
