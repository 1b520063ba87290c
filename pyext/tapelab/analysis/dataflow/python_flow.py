"""Where a plain number can go in the user's code, once it has left a tensor.

Nothing can be observed of a float or an array, so here the syntax tree stands in:
from the expression that left TensorFlow, outwards through assignments, containers,
calls and returns, until an expression that is known to have made a tensor again.
"""

import ast
from collections.abc import Container, Iterator
from dataclasses import dataclass, field, replace

from tapelab.source import syntax
from tapelab.source.program import File, Program, Site

# These tell of a value's form, or show it, and carry none of its numbers on.
_FORM_ONLY = {"shape", "dtype", "ndim", "size", "len", "print", "str", "repr", "format", "range"}
_FORM_ONLY |= {"zeros_like", "ones_like", "empty_like"}
# These carry the numbers on, but in steps, so there was no gradient to lose.
_STEPWISE = {"int", "bool", "round", "floor", "ceil", "sign", "argmax", "argmin", "argsort"}
_COLLECTING = {"append", "appendleft", "extend", "insert", "add", "update", "setdefault"}


@dataclass(frozen=True)
class Carrier:
    """An expression that may hold the number."""

    file: File
    node: ast.AST
    callers: tuple[Site, ...]  # where a `return` leads, innermost last
    smooth: bool = True
    item: int | None = None  # its position, if the expression is a tuple


@dataclass
class PythonFlow:
    # The expressions that made a tensor of it, each with the operand that brought it.
    arrivals: list[tuple[ast.AST, Carrier]] = field(default_factory=list)
    decisions: list[Site] = field(default_factory=list)


def follow(program: Program, sites: list[Site], makes_a_tensor: Container[ast.AST]) -> PythonFlow:
    """Follow the value of the last site's expression; the others are its callers."""
    found, (*callers, site) = PythonFlow(), sites
    if site.node is None:
        return found
    start = Carrier(site.file, site.node, tuple(callers))
    # `array[i] = tensor` converts the tensor as it stores it.
    is_store = isinstance(getattr(site.node, "ctx", None), ast.Store)
    todo = list(_uses(site.node, start)) if is_store else [start]
    seen: set[tuple[ast.AST, bool]] = set()
    while todo:
        carrier = todo.pop()
        parent = carrier.file.parents.get(carrier.node)
        if parent is None or (carrier.node, carrier.smooth) in seen:
            continue
        seen.add((carrier.node, carrier.smooth))
        if parent in makes_a_tensor and not _users_functions(program, parent):
            found.arrivals.append((parent, carrier))
        elif getattr(parent, "test", None) is carrier.node and not isinstance(parent, ast.Assert):
            found.decisions.append(Site(carrier.file, getattr(parent, "lineno", 0)))
        else:
            todo += _onwards(program, carrier, parent)
    return found


def _onwards(program: Program, carrier: Carrier, parent: ast.AST) -> Iterator[Carrier]:
    match parent:
        case ast.Assign(targets=targets):
            for target in targets:
                yield from _uses(target, carrier)
        case ast.AugAssign() | ast.AnnAssign() | ast.For() | ast.comprehension():
            yield from _uses(parent.target, carrier)
        case ast.NamedExpr():
            yield from _uses(parent.target, carrier)
            yield replace(carrier, node=parent)
        case ast.Return() | ast.Lambda() | ast.Yield():
            yield from _callers(program, carrier)
        case ast.Call():
            yield from _through_call(program, carrier, parent)
        case ast.Tuple(elts=items):
            yield replace(carrier, node=parent, item=[*map(id, items)].index(id(carrier.node)))
        case ast.Compare():
            yield replace(carrier, node=parent, smooth=False)
        case ast.Subscript(slice=index) if index is carrier.node:
            yield replace(carrier, node=parent, smooth=False)
        case ast.Attribute(attr=name) if name in _FORM_ONLY:
            pass
        case ast.FormattedValue() | ast.stmt():
            pass
        case _:
            yield replace(carrier, node=parent, item=None)


def _through_call(program: Program, carrier: Carrier, call: ast.Call) -> Iterator[Carrier]:
    name = syntax.called(call)
    is_argument = carrier.node is not call.func
    functions = _users_functions(program, call) if is_argument else []
    for file, function in functions:
        parameter = syntax.parameter_for(call, carrier.node, function)
        callers = (*carrier.callers, Site(carrier.file, call.lineno, call))
        for node in ast.walk(function):
            if isinstance(node, ast.Name) and node.id == parameter:
                yield Carrier(file, node, callers, carrier.smooth)
    if functions or name in _FORM_ONLY:
        return
    if is_argument and name in _COLLECTING and isinstance(call.func, ast.Attribute):
        yield from _uses(call.func.value, carrier, in_place=True)
    yield Carrier(carrier.file, call, carrier.callers, carrier.smooth and name not in _STEPWISE)


def _users_functions(program: Program, call: ast.AST) -> list[tuple[File, ast.FunctionDef]]:
    name = syntax.called(call)
    owner = getattr(getattr(call, "func", None), "value", None)
    if name is None or (owner is not None and syntax.words(owner) & {"tf", "np", "math"}):
        return []
    return [(f, node) for f in program.files.values() for node in f.functions.get(name, [])]


def _callers(program: Program, carrier: Carrier) -> Iterator[Carrier]:
    if carrier.callers:
        *rest, caller = carrier.callers
        if caller.node is not None:
            yield replace(carrier, file=caller.file, node=caller.node, callers=tuple(rest))
        return
    name = getattr(carrier.file.scope_of(carrier.node), "name", "")
    for file in program.files.values():
        calls = [node for node in file.parents if syntax.called(node) == name]
        yield from (Carrier(file, call, (), carrier.smooth) for call in calls)


def _uses(target: ast.AST, carrier: Carrier, in_place: bool = False) -> Iterator[Carrier]:
    """The places that read what was stored in `target`."""
    file = carrier.file
    match target:
        case ast.Tuple(elts=parts) | ast.List(elts=parts):
            # Of `a, b = float(x), y`, only `a` takes the value.
            for part in parts if carrier.item is None else parts[carrier.item : carrier.item + 1]:
                yield from _uses(part, replace(carrier, item=None))
        case ast.Subscript(value=whole) | ast.Starred(value=whole):
            yield from _uses(whole, carrier, in_place=True)
        case ast.Attribute(attr=name):
            for node in file.parents:
                if isinstance(node, ast.Attribute) and node.attr == name and node is not target:
                    yield from _if_read(node, replace(carrier, callers=()))
        case ast.Name(id=name):
            scope = file.scope_of(target)
            scope = scope if not in_place or _binds(scope, name) else file.tree
            for node in ast.walk(scope):
                if isinstance(node, ast.Name) and node.id == name and node is not target:
                    inner = file.scope_of(node)
                    if inner is scope and not _overwritten(file, target, node):
                        yield from _if_read(node, carrier)
                    elif inner is not scope and not _binds(inner, name):
                        yield from _if_read(node, replace(carrier, callers=()))


def _if_read(node: ast.Name | ast.Attribute, carrier: Carrier) -> Iterator[Carrier]:
    if isinstance(node.ctx, ast.Load) or isinstance(carrier.file.parents[node], ast.AugAssign):
        yield replace(carrier, node=node)


def _binds(scope: ast.AST, name: str) -> bool:
    return any(
        (isinstance(node, ast.arg) and node.arg == name)
        or (isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Store))
        for node in ast.walk(scope)
    )


def _overwritten(file: File, stored: ast.Name, read: ast.Name) -> bool:
    """Whether the read cannot see that store: it comes too early, or after another."""
    around = list(file.ancestors(read))
    is_later = read.lineno > stored.lineno
    if not is_later and not any(
        isinstance(node, syntax.LOOPS) and node in around for node in file.ancestors(stored)
    ):
        return read.lineno < stored.lineno or file.parents[stored] in around
    for block in around:
        for statement in (
            getattr(block, "body", []) if isinstance(block, ast.stmt | ast.mod) else []
        ):
            if isinstance(statement, ast.Assign) and statement not in around:
                stores = any(getattr(t, "id", None) == read.id for t in statement.targets)
                between = statement.lineno < read.lineno and (
                    statement.lineno > stored.lineno or not is_later
                )
                if stores and between:
                    return True
    return False
