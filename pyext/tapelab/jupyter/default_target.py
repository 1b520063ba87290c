"""What a cell with no tape of its own is about, when --target does not say."""

import ast
from collections.abc import Mapping
from typing import Any

from tapelab.backends.registry import backends


def likely_targets(cell: ast.Module, result: object, namespace: Mapping[str, Any]) -> list[object]:
    """The cell's last expression and then its last assignment, those that are tensors."""
    nodes: list[ast.expr] = []
    if cell.body and isinstance(cell.body[-1], ast.Expr):  # a `;` hides its result
        nodes.append(cell.body[-1].value)
    # An assignment before a loop that goes on computing is not what the cell is about.
    last = next(filter(_assigns, reversed(cell.body)), None)
    if isinstance(last, ast.Assign):
        nodes.append(last.targets[0])
    elif isinstance(last, (ast.AugAssign, ast.AnnAssign)):
        nodes.append(last.target)
    named = [namespace.get(node.id) for node in nodes if isinstance(node, ast.Name)]
    return list(filter(_is_tensor, [result, *named]))


def _is_tensor(thing: object) -> bool:
    backend = backends.of_operand(thing)
    return backend is not None and backend.variable_info(thing) is None


def _assigns(statement: ast.stmt) -> bool:
    if isinstance(statement, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
        return False
    kinds = (ast.Assign, ast.AugAssign, ast.AnnAssign)
    return any(isinstance(node, kinds) for node in ast.walk(statement))
