"""What to say of a value that went to numpy or Python, and how to keep it a tensor."""

import ast
from collections import defaultdict

from tapelab.analysis.call_context import CallContext
from tapelab.analysis.dataflow.flow import Edge
from tapelab.rules.cause import Cause, at
from tapelab.rules.paths.from_numpy import Inexact, Translation
from tapelab.rules.rewrites import engine_at, rewritten
from tapelab.source import syntax
from tapelab.source.program import Site
from tapelab.trace.facts import Escape
from tapelab.trace.values import Value


def left_tensorflow(context: CallContext, edge: Edge, escape: Escape) -> Cause:
    site, value = context.index.site(escape.call_stack), context.index.called(edge.parent)
    became = "a numpy array" if escape.how == "numpy" else f"a Python {escape.how}"
    because = f"{at(site)} turned {value} into {became}, which the tape cannot follow."
    tf = engine_at(context.trace, site)
    if fix := _in_code(context, site, tf or ast.Name("tf")):
        fix += " Import TensorFlow as `tf` first." * (tf is None)
    fix = fix or _in_words(site, value)
    return Cause("left-tensorflow", site, because, fix, cut=edge)


def _in_code(context: CallContext, site: Site | None, tf: ast.expr) -> str | None:
    statement = syntax.statement_of(site) if site else None
    given = getattr(statement, "value", None)
    if site is None or statement is None or given is None:
        return None
    entries = context.flow.round_trips.tensor_sites
    translation = Translation(tf, _exits_in(context, statement), entries, context.names.symbol)
    try:
        new = translation.of(given)
    except Inexact:
        return None
    if translation.is_numpy(given) and _goes_on_in_numpy(site, statement, set(entries)):
        return None
    if len(translation.renamed) == 1 and not translation.rebuilt and _is_all(translation, given):
        return f"Use `{ast.unparse(translation.renamed[0])}` there."
    line = rewritten(site, {given: new})
    return f"Write {line}." if line and (translation.renamed or translation.rebuilt) else None


def _is_all(translation: Translation, given: ast.AST) -> bool:
    """Whether nothing outside the one renamed call has to change."""
    calls = [node for node in ast.walk(given) if isinstance(node, ast.Call)]
    outermost, *inner = [call for call in calls if translation.is_numpy(call)]
    is_renamed = syntax.called(outermost) not in ("float", "item", "numpy")
    return is_renamed and set(inner) <= set(ast.walk(outermost))


def _exits_in(context: CallContext, statement: ast.stmt) -> dict[ast.AST, list[Value]]:
    """By expression, the tensors that left in this call's run of it."""
    inside, exits = set(ast.walk(statement)), defaultdict[ast.AST, dict[int, Value]](dict)
    for escape in context.trace.all(Escape):
        site = context.index.site(escape.call_stack)
        is_now = context.history.opened < escape.time < context.call.time or not exits
        if site and site.node and site.node in inside and escape.how != "index" and is_now:
            exits[site.node][escape.tensor.id] = escape.tensor
    return {node: list(tensors.values()) for node, tensors in exits.items()}


def _goes_on_in_numpy(site: Site, statement: ast.stmt, entries: set[ast.AST]) -> bool:
    """Then a tensor in its place would only move the cut to a later line, or raise there."""
    if not isinstance(statement, ast.Assign) or not isinstance(statement.targets[0], ast.Name):
        return not isinstance(statement, (ast.Return, ast.AugAssign))
    scope, name = site.file.scope_of(statement), statement.targets[0].id
    uses = [n for n in ast.walk(scope) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)]
    users = [site.file.parents[n] for n in uses if n.id == name and n.lineno > statement.lineno]
    return any(
        (isinstance(user, ast.Attribute) and user.attr not in ("shape", "dtype"))
        or (
            isinstance(user, ast.Call)
            and user not in entries
            and syntax.called(user) not in ("print", "gradient")
        )
        for user in users
    )


def _in_words(site: Site | None, value: str) -> str:
    fix = f"Keep {value} a tensor, and compute with `tf.` functions and operators only."
    node: ast.AST | None = site.node if site else None
    if site and node and syntax.called(node) == "numpy":
        node = site.file.parents.get(node)
        # A tensor has few of an array's methods.
        fix = fix if isinstance(node, ast.Attribute) else f"Drop the `.numpy()`. {fix}"
    if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
        return "Collect the tensors in a Python list, and join them with `tf.stack`."
    name = syntax.called(node)
    if name in ("float", "int"):
        return f"Drop the `{name}(...)`. {fix}"
    if isinstance(node, ast.Call) and name == "predict" and isinstance(node.func, ast.Attribute):
        given = syntax.argument(node, 0, "x")
        call = ast.unparse(ast.Call(node.func.value, [given] if given else [], []))
        return f"Call the model itself, `{call}`, to get a tensor."
    return fix
