"""Small questions about the user's syntax tree."""

import ast

from tapelab.source.program import File, Site, SourceStack

LOOPS = (ast.For, ast.While, ast.ListComp, ast.GeneratorExp, ast.DictComp, ast.SetComp)


def receivers(stack: SourceStack) -> list[tuple[ast.expr, Site]]:
    """What the value made here is assigned to, following it out through returns."""
    taken: int | None = None  # its position in a returned tuple
    for depth in reversed(range(len(stack.path))):
        site = stack.path[depth]
        if isinstance(site, str):
            if getattr(site, "kind", "") == "keras step":  # `fit` returns none of its values
                break
            # Inside a model of several layers, this layer's result is not the model's.
            if depth and isinstance(stack.path[depth - 1], str) and depth < len(stack.path) - 1:
                break
            continue
        node, index = _outermost(site)
        taken = index if index is not None else taken
        parent = site.file.parents.get(node) if node else None
        target = _target(node, parent)
        if target is not None:
            if isinstance(target, (ast.Tuple, ast.List)):
                parts = target.elts if taken is None else target.elts[taken : taken + 1]
                return [(part, site) for part in parts]
            return [(target, site)] if taken is None else []
        if not isinstance(parent, (ast.Return, ast.Lambda)):
            break
    return []


def returning_call(stack: SourceStack) -> ast.AST | None:
    """The call that gives the value made here, if a function returns it as it is."""
    if len(stack.path) < 2:
        return None
    caller, site = stack.path[-2:]
    if isinstance(caller, str) or isinstance(site, str):
        return None
    return caller.node if is_returned(site) else None


def is_returned(site: Site) -> bool:
    return isinstance(site.node and site.file.parents.get(site.node), (ast.Return, ast.Lambda))


def _outermost(site: Site) -> tuple[ast.AST | None, int | None]:
    """The site's expression, widened over `a if c else b` and one enclosing tuple."""
    node: ast.AST | None = site.node
    index = None
    for parent in site.file.ancestors(node):
        if isinstance(parent, ast.Tuple) and index is None:
            index = next(i for i, item in enumerate(parent.elts) if item is node)
        elif not (isinstance(parent, ast.IfExp) and node is not parent.test):
            break
        node = parent
    return node, index


def _target(node: ast.AST | None, parent: ast.AST | None) -> ast.expr | None:
    if isinstance(node, (ast.AugAssign, ast.For)):
        return node.target
    if isinstance(parent, ast.Assign) and parent.value is node:
        return parent.targets[0]
    if isinstance(parent, (ast.AnnAssign, ast.NamedExpr)) and parent.value is node:
        return parent.target
    return None


def expression_text(node: ast.AST | None) -> str:
    if isinstance(node, ast.AugAssign):
        return ast.unparse(ast.BinOp(node.target, node.op, node.value))
    if isinstance(node, ast.For):
        return f"{ast.unparse(node.iter)}[…]"
    return ast.unparse(node) if isinstance(node, ast.expr) else ""


def operands(node: ast.AST | None) -> list[ast.expr]:
    """The expressions that an operator or a call was given, in order."""
    if isinstance(node, ast.BinOp):
        return [node.left, node.right]
    if isinstance(node, ast.AugAssign):
        return [node.target, node.value]
    if isinstance(node, ast.Compare):
        return [node.left, *node.comparators]
    return list(node.args) if isinstance(node, ast.Call) else []


def argument(node: ast.AST | None, position: int, *keywords: str) -> ast.expr | None:
    if not isinstance(node, ast.Call):
        return None
    by_keyword = [given.value for given in node.keywords if given.arg in keywords]
    return next(iter(node.args[position : position + 1] + by_keyword), None)


def last_word(node: ast.AST) -> str | None:
    """`w` for `w`, `self.w` and `model.w[0]`: what stays the same from scope to scope."""
    while isinstance(node, (ast.Subscript, ast.Starred)):
        node = node.value
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else None


def loop_names(file: File) -> set[str]:
    loops = [node for node in file.parents if isinstance(node, ast.For)]
    return {n.id for loop in loops for n in ast.walk(loop.target) if isinstance(n, ast.Name)}


def enclosing_loop(site: Site) -> ast.AST | None:
    """The innermost loop around a site, within its own function."""
    scope = site.file.scope_of(site.node) if site.node else None
    for node in [site.node, *site.file.ancestors(site.node)]:
        if node is scope:
            break
        if isinstance(node, LOOPS):
            return node
    return None


def calls_builtin(site: Site | None, *names: str) -> bool:
    function = getattr(site and site.node, "func", None)
    return isinstance(function, ast.Name) and function.id in names


def called(node: ast.AST | None) -> str | None:
    """The last word of what a call calls: `relu` for `tf.nn.relu(x)`."""
    return last_word(node.func) if isinstance(node, ast.Call) else None


def makes_a_variable(site: Site | None) -> bool:
    return site is not None and called(site.node) in ("Variable", "get_variable", "add_weight")


def words(node: ast.AST) -> set[str]:
    """The names and attributes that a piece of code mentions."""
    mentions = [n for n in ast.walk(node) if isinstance(n, (ast.Name, ast.Attribute))]
    return {n.id if isinstance(n, ast.Name) else n.attr for n in mentions}


def statement_of(site: Site) -> ast.stmt | None:
    nodes = [site.node, *site.file.ancestors(site.node)]
    return next((node for node in nodes if isinstance(node, ast.stmt)), None)


def share_a_scope(a: Site | None, b: Site | None) -> bool:
    if a is None or b is None or a.node is None or b.node is None:
        return False
    return a.file is b.file and a.file.scope_of(a.node) is b.file.scope_of(b.node)


def parameter_for(call: ast.Call, given: ast.AST, function: ast.FunctionDef) -> str | None:
    """The parameter of a function that takes one of a call's arguments."""
    if isinstance(given, ast.keyword):
        return given.arg
    names = [parameter.arg for parameter in (*function.args.posonlyargs, *function.args.args)]
    if names[:1] in (["self"], ["cls"]):
        names = names[1:]
    return next((name for name, arg in zip(names, call.args, strict=False) if arg is given), None)


def word_of(path: str) -> str:
    """The last word of a name that is already text."""
    return path.rpartition(".")[2].partition("[")[0]
