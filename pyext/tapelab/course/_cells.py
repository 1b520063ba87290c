"""Reading a cell's code: the checks that it calls, and the names that it binds and reads."""

import ast
import re
import symtable
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

from IPython.core.inputtransformer2 import TransformerManager

_NOT_CODE = (SyntaxError, ValueError, RuntimeError, MemoryError, OverflowError)
_SCOPES = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
# These magics run ordinary code, on the same lines.
_AROUND_A_CELL = re.compile(r"^[ \t]*%%(?:tape|time|capture)\b", re.MULTILINE)
_AROUND_A_LINE = re.compile(r"^([ \t]*)%time +", re.MULTILINE)


@dataclass(frozen=True)
class Task:
    """One exercise: its checker, and how the notebook calls that."""

    module: str
    name: str
    points: float
    call: ast.Call
    answers: list[ast.expr]

    @property
    def naming(self) -> list[ast.expr]:
        """The arguments that say which check it is, as in `check("slope", slope)`."""
        return self.call.args[: len(self.call.args) - len(self.answers)]

    def is_called_by(self, call: ast.Call) -> bool:
        """The same checker, whatever it is handed."""
        ours, theirs = [self.call.func, *self.naming], [call.func, *call.args[: len(self.naming)]]
        return [*map(ast.dump, ours)] == [*map(ast.dump, theirs)]


def parse(source: str) -> ast.Module:
    """With IPython's syntax. It raises SyntaxError for all that Python would not compile."""
    source = _AROUND_A_LINE.sub(r"\1", _AROUND_A_CELL.sub("#", source))
    leading = "\n" * (len(source) - len(source.lstrip("\n")))
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(leading + TransformerManager().transform_cell(source))
            for statement in tree.body:  # one by one, as IPython does
                flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
                compile(ast.Module([statement], []), "<cell>", "exec", flags)
    except _NOT_CODE as error:
        raise error if isinstance(error, SyntaxError) else SyntaxError(str(error)) from None
    return tree


def tree_of(source: str) -> ast.Module:
    """Empty for code that does not parse."""
    try:
        return parse(source)
    except SyntaxError:
        return ast.Module([], [])


def calls_in(tree: ast.Module) -> Iterator[ast.Call]:
    """Those that are whole statements."""
    values = (node.value for node in tree.body if isinstance(node, ast.Expr))
    return (value for value in values if isinstance(value, ast.Call))


def at_top_level(node: ast.AST) -> Iterator[ast.AST]:
    """Its nodes, but none inside a function, a class or a comprehension."""
    waiting = [node]
    while waiting:
        yield (node := waiting.pop())
        if not isinstance(node, _SCOPES + _DEFINITIONS):
            waiting += reversed([*ast.iter_child_nodes(node)])


def names_defined(node: ast.AST) -> set[str]:
    """With `def` or `class`."""
    return {x.name for x in at_top_level(node) if isinstance(x, _DEFINITIONS)}


def names_bound(node: ast.AST) -> set[str]:
    names = names_defined(node)
    for x in at_top_level(node):
        if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store):
            names.add(x.id)
        elif isinstance(x, ast.alias):
            names.add(x.asname or x.name.partition(".")[0])
    return names


def names_changed(node: ast.AST) -> set[str]:
    """As by `x[0] = 1`, `x.y = 1` or the statement `x.append(1)`."""
    names = set()
    for x in at_top_level(node):
        is_stored = isinstance(x, ast.Attribute | ast.Subscript) and isinstance(x.ctx, ast.Store)
        if isinstance(x, ast.Expr) and isinstance(x.value, ast.Call):
            x = x.value.func
            is_stored = isinstance(x, ast.Attribute)
        while is_stored and isinstance(x, ast.Attribute | ast.Subscript):
            x = x.value
        if is_stored and isinstance(x, ast.Name):
            names.add(x.id)
    return names


def names_read(node: ast.AST) -> set[str]:
    """The global ones, also inside its functions."""
    try:
        waiting = [symtable.symtable(ast.unparse(node), "<cell>", "exec")]
    except _NOT_CODE:
        return {x.id for x in ast.walk(node) if isinstance(x, ast.Name)}
    top, names = waiting[0], set()
    while waiting:
        waiting += (table := waiting.pop()).get_children()
        read = (symbol for symbol in table.get_symbols() if symbol.is_referenced())
        names |= {symbol.get_name() for symbol in read if table is top or symbol.is_global()}
    return names
