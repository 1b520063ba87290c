"""A statement's numpy calls, spelt in TensorFlow. It gives up wherever it cannot be exact."""

import ast
from collections.abc import Callable, Container, Mapping, Sequence

from tapelab.rules import Value
from tapelab.source import syntax
from tapelab.source.edits import filled, substituted

_SAME = "exp sqrt sin cos tan tanh abs square"
_OF_ONE = {name: name for name in _SAME.split()}
_OF_ONE |= {"log": "math.log", "log1p": "math.log1p", "arctan": "atan", "absolute": "abs"}
_OF_ONE |= {"fabs": "abs", "array": "stack", "asarray": "stack", "transpose": "transpose"}
_REDUCTIONS = {name: f"reduce_{name}" for name in ("sum", "mean", "max", "min", "prod")}
_REDUCTIONS |= {"amax": "reduce_max", "amin": "reduce_min"}
_REDUCTIONS |= {"std": "math.reduce_std", "var": "math.reduce_variance"}
# TensorFlow's name, how many arguments it may be given by position, and which by keyword.
_CALLS: dict[str, tuple[str, Container[int], Container[str | None]]] = {
    **{name: (ours, [1], []) for name, ours in _OF_ONE.items()},
    **{name: (ours, [1, 2], ["axis", "keepdims"]) for name, ours in _REDUCTIONS.items()},
    **{name: (name, [2], []) for name in ("maximum", "minimum", "pow", "reshape")},
    "power": ("pow", [2], []),
    "clip": ("clip_by_value", [3], []),
    "where": ("where", [3], []),
    "norm": ("norm", [1], ["axis", "keepdims"]),
    "stack": ("stack", [1, 2], ["axis"]),
    "concatenate": ("concat", [1, 2], ["axis"]),
    "cumsum": ("cumsum", [1, 2], ["axis"]),
    "einsum": ("einsum", range(2, 9), []),
}
_PLAIN = (ast.BinOp, ast.UnaryOp, ast.List, ast.Tuple, ast.ListComp, ast.keyword)


class Inexact(Exception):
    """No spelling is known that is sure to give the same numbers."""


class Translation:
    """`exits` has the tensors that left at each expression, and `entries` those that made one."""

    def __init__(
        self,
        tf: ast.expr,
        exits: Mapping[ast.AST, Sequence[Value]],
        entries: Container[ast.AST],
        symbol: Callable[[Value], str],
    ) -> None:
        self._tf, self._exits, self._entries, self._symbol = tf, exits, entries, symbol
        self.renamed: dict[ast.AST, ast.AST] = {}  # the calls that needed only another name
        self.rebuilt = 0  # and how many needed more

    def of(self, node: ast.AST) -> ast.AST:
        if not self._holds_an_exit(node):
            return node
        inner = {child: self.of(child) for child in _operands(node)}
        if node in self._entries and node not in self._exits:
            return self._entering(substituted(node, inner))
        if not self.is_numpy(node):
            return substituted(node, inner)
        match node:
            case ast.Call():
                return self._call(node, inner)
            case ast.Attribute(value, "T"):
                return self._rebuilt("tf.transpose(x)", x=inner[value])
            case ast.BinOp(op=ast.MatMult()):  # numpy's takes vectors too
                raise Inexact
            case ast.Subscript(_, index) if not syntax.words(index) and not _has_a_list(index):
                return substituted(node, inner)
        if not isinstance(node, _PLAIN):
            raise Inexact
        return substituted(node, inner)

    def is_numpy(self, node: ast.AST) -> bool:
        """Whether its value was made from a tensor, and is none."""
        if node in self._exits:
            return True
        return node not in self._entries and any(map(self.is_numpy, _operands(node)))

    def _holds_an_exit(self, node: ast.AST) -> bool:
        return any(inside in self._exits for inside in ast.walk(node))

    def _entering(self, node: ast.AST) -> ast.AST:
        """A tensor needs no `tf.constant` around it, which would cut its path again."""
        if not isinstance(node, ast.Call) or syntax.called(node) not in ("constant", "Variable"):
            return node
        value, dtype = syntax.argument(node, 0, "value"), syntax.argument(node, 1, "dtype")
        has_more = len(node.args) + len(node.keywords) > 1 + bool(dtype)
        if syntax.called(node) == "Variable" or has_more or value is None:
            raise Inexact
        if dtype is not None:
            return self._rebuilt("tf.cast(x, dtype)", x=value, dtype=dtype)
        return self._rebuilt(
            "tf.stack(x)" if isinstance(value, (ast.List, ast.ListComp)) else "x", x=value
        )

    def _call(self, call: ast.Call, inner: Mapping[ast.AST, ast.AST]) -> ast.AST:
        name, given = syntax.called(call), _given(call)
        args, keywords = [inner[arg] for arg in given], [inner[k] for k in call.keywords]
        if name in ("numpy", "item", "float") and len(args) == 1 and not keywords:
            return args[0]
        if name in ("dot", "matmul") and len(args) == 2 and not keywords:
            return self._product(call, given, args)
        is_a_method = len(given) > len(call.args)
        if name in ("flatten", "ravel") and len(args) == 1 and not keywords:
            return self._rebuilt("tf.reshape(x, [-1])", x=args[0])
        if name == "reshape" and is_a_method and (call.args[1:] or _is_a_number(call.args[0])):
            args = [args[0], ast.List(call.args)]  # the method takes its sizes one by one
        return self._renamed(call, _spelling(call, len(args)), args, keywords, is_a_method)

    def _renamed(
        self,
        call: ast.Call,
        ours: str,
        args: list[ast.AST],
        keywords: list[ast.AST],
        is_a_method: bool,
    ) -> ast.AST:
        has_no_axis = len(args) == 1 and not keywords
        if ours == "cumsum" and has_no_axis and self._rank(call, _given(call)[0]) != 1:
            raise Inexact  # numpy flattens first
        new = ast.Call(filled(f"tf.{ours}", tf=self._tf), args, keywords)  # type: ignore[arg-type]
        if ours == "concat" and has_no_axis:
            new.args.append(ast.Constant(0))
        self.renamed[call] = new
        self.rebuilt += is_a_method or bool(keywords) or len(new.args) > len(call.args)
        return new

    def _product(self, call: ast.Call, given: list[ast.expr], args: list[ast.AST]) -> ast.AST:
        ranks = [self._rank(call, node) for node in given]
        if syntax.called(call) == "matmul" and all(rank and rank > 1 for rank in ranks):
            return self._renamed(call, "matmul", args, [], False)
        if 0 in ranks or max(rank or 1 for rank in ranks) > 2 or ranks == [None, None]:
            raise Inexact
        a, b = args
        # What is not a tensor may be float64, and tensordot converts each side by itself.
        if ranks[1] is None:
            b = filled("tf.cast(b, a.dtype)", tf=self._tf, a=a, b=b)
        elif ranks[0] is None:
            a = filled("tf.cast(a, b.dtype)", tf=self._tf, a=a, b=b)
        return self._rebuilt("tf.tensordot(a, b, 1)", a=a, b=b)

    def _rank(self, call: ast.Call, node: ast.expr) -> int | None:
        """Of an argument that is a tensor, or `.numpy()` of one. None if that is not known."""
        if syntax.called(node) == "numpy" and node in self._exits:
            return len(self._exits[node][0].shape)
        left = self._exits.get(call, ())
        bare = [arg for arg in _given(call) if arg not in self._exits]
        if len(left) == len(bare) and node in bare:
            return len(left[bare.index(node)].shape)
        named = [x for x in left if self._symbol(x) == ast.unparse(node)]
        return len(named[0].shape) if named else None

    def _rebuilt(self, template: str, **parts: ast.AST) -> ast.expr:
        self.rebuilt += 1
        return filled(template, tf=self._tf, **parts)


def _given(call: ast.Call) -> list[ast.expr]:
    """Its arguments by position. An array's method is also given that array."""
    receiver = call.func.value if isinstance(call.func, ast.Attribute) else None
    is_a_module = receiver is None or syntax.words(receiver) <= {"np", "numpy", "math", "linalg"}
    return list(call.args) if is_a_module or receiver is None else [receiver, *call.args]


def _operands(node: ast.AST) -> list[ast.AST]:
    if isinstance(node, ast.Call):
        return [*_given(node), *node.keywords]
    return list(ast.iter_child_nodes(node))


def _has_a_list(node: ast.AST) -> bool:
    return any(isinstance(part, (ast.List, ast.ListComp)) for part in ast.walk(node))


def _is_a_number(node: ast.AST) -> bool:
    return isinstance(node, (ast.Constant, ast.UnaryOp))


def _spelling(call: ast.Call, count: int) -> str:
    """TensorFlow's name for a function, if that takes the same arguments."""
    name = syntax.called(call) or ""
    ours, counts, keywords = _CALLS.get(name, ("", [], []))
    has_gaps = any(isinstance(a, ast.Starred) or getattr(a, "value", 0) is None for a in call.args)
    is_builtin = isinstance(call.func, ast.Name) and name in ("sum", "max", "min")
    fits = count in counts and all(keyword.arg in keywords for keyword in call.keywords)
    if has_gaps or is_builtin or not fits:
        raise Inexact
    return ours
