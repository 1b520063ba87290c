"""What to say of a value that went to numpy or Python, and how to keep it a tensor."""

import ast

from tapelab.explain.case import Case
from tapelab.explain.dataflow.flow import Edge
from tapelab.explain.findings.cause import Cause, at
from tapelab.source import syntax
from tapelab.source.program import Site
from tapelab.trace.facts import Escape
from tapelab.trace.numbers import shorten

_SPELT_DIFFERENTLY = {"log": "math.log", "sum": "reduce_sum", "mean": "reduce_mean"}
_SPELT_DIFFERENTLY |= {"max": "reduce_max", "min": "reduce_min", "prod": "reduce_prod"}
_SPELT_DIFFERENTLY |= {"std": "math.reduce_std", "var": "math.reduce_variance", "dot": "tensordot"}
_SPELT_DIFFERENTLY |= {"array": "stack", "concatenate": "concat", "clip": "clip_by_value"}
_SPELT_DIFFERENTLY |= {"log1p": "math.log1p", "power": "pow", "arctan": "atan"}
_SPELT_ALIKE = {"exp", "sqrt", "sin", "cos", "tan", "tanh", "abs", "square", "matmul", "stack"}
_SPELT_ALIKE |= {"maximum", "minimum", "where", "norm", "cumsum", "einsum", "reshape", "pow"}


def left_tensorflow(case: Case, edge: Edge, escape: Escape) -> Cause:
    site, value = case.study.site(escape.place), case.study.called(edge.parent)
    became = "a numpy array" if escape.how == "numpy" else f"a Python {escape.how}"
    because = f"{at(site)} turned {value} into {became}, which the tape cannot follow."
    return Cause("left-tensorflow", site, because, _mend(site, value), cut=edge)


def _mend(site: Site | None, value: str) -> str:
    fix = f"Keep {value} a tensor, and compute with `tf.` functions and operators only."
    node: ast.AST | None = site.node if site else None
    if site and node and syntax.called(node) == "numpy":  # perhaps on its way into np.something()
        node, fix = site.file.parents.get(node), f"Drop the `.numpy()`. {fix}"
    if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
        return "Collect the tensors in a Python list, and join them with `tf.stack`."
    if not isinstance(node, ast.Call):
        return fix
    name = syntax.called(node)
    given = shorten(", ".join(map(_as_tensor, node.args)), 40)
    if name in ("float", "int"):
        return f"Drop the `{name}(...)`. {fix}"
    if name == "predict" and isinstance(node.func, ast.Attribute):
        return f"Call the model itself, `{ast.unparse(node.func.value)}({given})`, to get a tensor."
    if name in _SPELT_ALIKE | _SPELT_DIFFERENTLY.keys():
        return f"Use `tf.{_SPELT_DIFFERENTLY.get(name, name)}({given})` there."
    return fix


def _as_tensor(node: ast.expr) -> str:
    """An argument's code, without the `.numpy()` at its end."""
    match node:
        case ast.Call(func=ast.Attribute(value=tensor, attr="numpy")):
            return ast.unparse(tensor)
    return ast.unparse(node)
