"""The user's own statement, rewritten. A fix offers code only where this can make it."""

import ast
from collections.abc import Mapping
from typing import Any, cast

from tapelab.analysis.trace_index import TraceIndex
from tapelab.source import syntax
from tapelab.source.program import Site
from tapelab.trace.facts import OpRecord
from tapelab.trace.trace import Trace

_SIMPLE = (ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Expr, ast.Return)
_LONGEST = 400


def rewritten(site: Site | None, new: Mapping[ast.AST, ast.AST]) -> str | None:
    """The statement at a site, with some nodes replaced, between backticks."""
    statement = syntax.statement_of(site) if site else None
    if not isinstance(statement, _SIMPLE):
        return None
    text = ast.unparse(ast.fix_missing_locations(substituted(statement, new)))
    return f"`{text}`" if len(text) <= _LONGEST and "`" not in text else None


def substituted(node: ast.AST, new: Mapping[ast.AST, ast.AST]) -> ast.AST:
    """A copy, so that the tree still describes the code that ran."""

    def copy(part: Any) -> Any:
        if isinstance(part, list):
            return [*map(copy, part)]
        return substituted(part, new) if isinstance(part, ast.AST) else part

    if node in new:
        return new[node]
    return type(node)(**{name: copy(part) for name, part in ast.iter_fields(node)})


def filled(template: str, **parts: ast.AST) -> ast.expr:
    """An expression such as "tf.reshape(a, b)", with these nodes for its names."""
    tree = ast.parse(template, mode="eval").body
    names = [node for node in ast.walk(tree) if isinstance(node, ast.Name) and node.id in parts]
    return cast(ast.expr, substituted(tree, {name: parts[name.id] for name in names}))


def engine_at(trace: Trace, site: Site | None) -> ast.expr | None:
    """The name that `tf` has where a site is, if it has one."""
    if site is None:
        return None
    for node in site.file.parents:
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            home = getattr(node, "module", None)
            for alias in node.names:
                if (home, alias.name) in ((None, "tensorflow"), ("tapelab", "tf")):
                    return ast.Name(alias.asname or alias.name)
    is_in_the_notebook = not site.file.label or "cell" in site.file.label.split()
    return ast.Name(trace.engine_name) if trace.engine_name and is_in_the_notebook else None


def operands_of(index: TraceIndex, record: OpRecord) -> list[ast.expr]:
    """The user's expression for each input, if the operator or call at its site is this one op."""
    stack = index.names.stack(record)
    site = stack.site
    if (
        site is None
        or stack.labels
        or record.during
        or not index.names.is_in_the_code(record.outputs[0])
    ):
        return []
    given = syntax.operands(site.node)
    makers = [index.trace.made_by.get(x.id) for x in record.inputs]
    is_one_of_several = any(
        m
        and m.inputs
        and not m.is_read
        and index.names.stack(m) is stack
        and not _is_an_earlier_round(index, m)
        for m in makers
    )
    is_whole = len(given) == len(record.inputs) and not getattr(site.node, "keywords", None)
    return given if is_whole and not is_one_of_several else []


def _is_an_earlier_round(index: TraceIndex, record: OpRecord) -> bool:
    return index.names.is_in_the_code(record.outputs[0])


def write_or(line: str | None, words: str) -> str:
    """Advice in words, and then the line if there is one."""
    return f"{words}: write {line}." if line else f"{words}."
