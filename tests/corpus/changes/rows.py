"""Adds one row to a program's data. Where it trains in batches, that leaves a short last one.

The data are the arrays that the program makes outside `tf.Variable(...)`, and the number of rows is
the length of the longest. In a program whose only arrays are flat lists of floats, each element
counts as a row, even in a variable. rows.toml has the programs for which this is not enough.
"""

import ast
import copy
import re
import tomllib
from dataclasses import replace
from pathlib import Path

TABLE = tomllib.loads(Path(__file__).with_name("rows.toml").read_text("utf-8"))
# For each function that makes an array, which argument holds its shape, its length or its values.
SHAPE_AT = {
    "np.random.": {"rand": 0, "randn": 0, "random": 0, "normal": 2, "uniform": 2, "randint": 2},
    "draws.": {"random": 0, "standard_normal": 0, "normal": 2, "uniform": 2, "integers": 2},
    "tf.random.": {"normal": 0, "uniform": 0},
    "np.": {"ones": 0, "zeros": 0, "full": 0, "arange": 0, "linspace": 2},
    "tf.": {"ones": 0, "zeros": 0, "fill": 0, "range": 0, "linspace": 2, "reshape": 1},
}
LITERALS = ("tf.constant", "np.array", "tf.one_hot")
FLOAT = re.compile(r"-?(\d+\.\d*|[\d.]+e[-+]\d+|np\.nan|np\.inf)")


def add_a_row(program, draws):
    special = TABLE.get(program.title) or TABLE.get(program.family, {})
    count, code = special.get("rows", number_of_rows(program)), program.code
    for old, new in special.get("replace", []):
        assert old in code, f"rows.toml: {program.title!r} no longer has {old!r}"
        code = code.replace(old, new)
    if not special and is_elementwise(program):
        return replace(program, code=with_an_element(code))
    adder = RowAdder(count, draws)
    setup, code = (ast.unparse(adder.visit(ast.parse(cell))) for cell in (program.setup, code))
    return replace(program, setup=setup if uses_its_setup(program) else program.setup, code=code)


def is_elementwise(program):
    tree = ast.parse(program.code)
    axes = [first_axis(call) for call in ast.walk(tree) if isinstance(call, ast.Call)]
    has_others = any(axis and not is_flat(axis) for axis in axes) or "[[" in program.code
    return not has_others and not uses_its_setup(program)


def is_flat(node):
    texts = [ast.unparse(one) for one in node.elts] if isinstance(node, ast.List) else []
    return bool(texts) and all(FLOAT.fullmatch(text) for text in texts)


def with_an_element(code):
    tree = ast.parse(code)
    for vector in filter(is_flat, list(ast.walk(tree))):
        vector.elts.append(vector.elts[-1])
    return ast.unparse(tree)


def number_of_rows(program):
    cells = [program.code, program.setup] if uses_its_setup(program) else [program.code]
    lengths = [length_of(call) for cell in cells for call in data_calls(ast.parse(cell))]
    return max(filter(None, lengths), default=0)


def uses_its_setup(program):
    """Whether it reads an array of the setup's, and does not make its own of that name."""
    arrays = {
        line.targets[0].id
        for line in ast.parse(program.setup).body
        if isinstance(line.targets[0], ast.Name)
    }
    nodes = list(ast.walk(ast.parse(program.code)))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    bound = {name.id for name in names if isinstance(name.ctx, ast.Store)}
    bound |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    return any(name.id in arrays - bound for name in names)


def data_calls(node):
    if not is_a_variable(node):
        if isinstance(node, ast.Call):
            yield node
        for child in ast.iter_child_nodes(node):
            yield from data_calls(child)


def is_a_variable(node):
    return isinstance(node, ast.Call) and ast.unparse(node.func) == "tf.Variable"


def length_of(call):
    """The length of the array that a call makes, if it is written there."""
    match first_axis(call):
        case ast.List(rows):
            return len(rows)
        case ast.Constant(int(length) | float(length)):
            return int(length)


def first_axis(call):
    """The list of rows in a call that makes an array, or the number that says how many."""
    function = ast.unparse(call.func)
    if function in LITERALS:
        return call.args[0] if isinstance(call.args[0], ast.List) else None
    module, dot, name = function.rpartition(".")
    module = "draws." if module in ("rng", "draws") else module + dot
    position = SHAPE_AT.get(module, {}).get(name)
    if position is None:
        return None
    shapes = [keyword.value for keyword in call.keywords if keyword.arg in ("size", "shape")]
    shape = next(iter(shapes + call.args[position:]), None)
    return shape.elts[0] if isinstance(shape, ast.List | ast.Tuple) and shape.elts else shape


class RowAdder(ast.NodeTransformer):
    def __init__(self, count, draws):
        self.count, self.draws = count, draws

    def visit_Call(self, call):
        if is_a_variable(call):
            return call
        self.generic_visit(call)
        if ast.unparse(call) == f"tf.eye({self.count})":  # labels: one example of each class
            return expression(f"tf.one_hot({[*range(self.count), 0]}, {self.count})")
        if not self.count or length_of(call) != self.count:
            return call
        axis, function = first_axis(call), ast.unparse(call.func)
        if isinstance(axis, ast.List):
            axis.elts.append(copy.deepcopy(axis.elts[-1]))
        elif function.startswith(("np.random.", "draws.", "rng.")):
            return self.with_a_drawn_row(call)
        else:
            axis.value += 1
        return call

    def with_a_drawn_row(self, call):
        """Another generator draws it, so that the old rows and all later draws stay the same."""
        row = copy.deepcopy(call)
        first_axis(row).value = 1
        kind = "RandomState" if ast.unparse(call.func).startswith("np.") else "default_rng"
        row.func.value = expression(f"np.random.{kind}({self.draws.randrange(1000)})")
        return expression(f"np.concatenate([{ast.unparse(call)}, {ast.unparse(row)}])")


def expression(code):
    return ast.parse(code, mode="eval").body
