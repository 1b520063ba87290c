"""Random cells with reuse, loops, several outputs, assignments and long names."""

import ast
import random
from collections import Counter
from dataclasses import dataclass

import numpy as np

LONG = "the_hidden_state_of_the_encoder_{}_after_it_has_been_normalised"
NAMES = ["a", "b", "h", "t1", LONG.format("one"), LONG.format("two")]
FORMS = [
    "{} * {}",
    "{} + {}",
    "{} - {}",
    "tf.tanh({})",
    "tf.sin({})",
    "-{}",
    "0.5 * {}",
    "tf.square(tf.cos({}))",
]


class Writer:
    """Every value is a pair of numbers, and the tanh in loops keeps them tame."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.known = ["v", "w", "c"]

    def pair(self):
        return [round(self.random.uniform(-1.5, 1.5), 2) for _ in range(2)]

    def expression(self, depth):
        if not depth:
            return self.random.choice(self.known)
        inner = [self.expression(self.random.randrange(depth)) for _ in range(2)]
        return f"({self.random.choice(FORMS).format(*inner)})"

    def bind(self, *count):
        names = self.random.sample(NAMES, *count)
        self.known += names
        return names

    def statement(self):
        first, second = self.expression(self.random.randint(1, 3)), self.expression(1)
        kind = self.random.choice(["plain", "plain", "loop", "split", "assign", "reuse"])
        if kind == "assign":
            return [f"{self.random.choice('vw')}.assign({self.pair()})"]
        if kind == "reuse":
            uses = self.random.choice([5, 7, 14])
            return [f"{self.bind(1)[0]} = tf.tanh({' + '.join(['0.1 * w'] * uses)})"]
        if kind == "plain":
            return [f"{self.bind(1)[0]} = {first}"]
        left, right = self.bind(2)
        if kind == "split":
            return [f"{left}, {right} = tf.split(tf.concat([{first}, {second}], 0), 2)"]
        return [
            f"{left} = {first}",
            f"for i in range({self.random.choice([2, 5, 8])}):",
            f"    {left}, {right} = tf.split(tf.concat([{left} * w, {left} + v], 0), 2)",
            f"    {left} = tf.tanh({left} - {right})",
        ]

    def program(self):
        lines = [f"v, w = tf.Variable({self.pair()}), tf.Variable({self.pair()})"]
        lines.append(f"c = tf.constant({self.pair()})")
        for _ in range(self.random.randint(2, 5)):
            lines += self.statement()
        total = " + ".join(dict.fromkeys(self.known[-3:]))
        return "\n".join([*lines, f"loss = tf.reduce_sum(({total}) * v)"])


def random_program(seed):
    return Writer(seed).program()


@dataclass
class Computed:
    line: int  # as under %%tape
    round: int
    value: list
    gradient: list | None


class _Logged(ast.NodeTransformer):
    def visit(self, node):
        node = self.generic_visit(node)
        if not isinstance(node, (ast.Call, ast.BinOp, ast.UnaryOp)):
            return node
        where = ast.Constant((node.lineno + 1, node.col_offset, node.end_col_offset))
        return ast.Call(ast.Name("log", ast.Load()), [node, where], [])


def by_the_engine(program, tf):
    """All that a program computes, and the gradients of v and w, with no inspector about."""
    results, rounds = [], Counter()

    def log(result, where):
        rounds[where] += 1
        parts = result if isinstance(result, list) else [result]
        results.extend((where[0], rounds[where], y) for y in parts if isinstance(y, tf.Tensor))
        return result

    names = {"tf": tf, "log": log}
    tree = ast.fix_missing_locations(_Logged().visit(ast.parse(program)))
    with tf.GradientTape() as tape:
        exec(compile(tree, "program", "exec"), names)
    *gradients, v, w = (
        None if g is None else g.numpy().tolist()
        for g in tape.gradient(names["loss"], [*(y for *_, y in results), names["v"], names["w"]])
    )
    pairs = zip(results, gradients, strict=True)
    computed = [Computed(line, k, y.numpy().tolist(), g) for (line, k, y), g in pairs]
    return computed, {"v": v, "w": w}


# Small graphs with a name for each value, and their backward pass written out in numpy.

ELEMENTWISE = {
    "{} + {}": (np.add, lambda a, b: (1, 1)),
    "{} - {}": (np.subtract, lambda a, b: (1, -1)),
    "{} * {}": (np.multiply, lambda a, b: (b, a)),
    "{} / {}": (np.divide, lambda a, b: (1 / b, -a / b**2)),
    "-{}": (np.negative, lambda a: (-1,)),
    "tf.square({})": (np.square, lambda a: (2 * a,)),
    "tf.sin({})": (np.sin, lambda a: (np.cos(a),)),
    "tf.tanh({})": (np.tanh, lambda a: (1 / np.cosh(a) ** 2,)),
}
MATMUL, SUM, MEAN = "{} @ {}", "tf.reduce_sum({})", "tf.reduce_mean({})"
FORWARD = {form: pair[0] for form, pair in ELEMENTWISE.items()}
FORWARD |= {MATMUL: np.matmul, SUM: np.sum, MEAN: np.mean}


@dataclass
class Operation:
    name: str
    form: str
    inputs: list


class SmallGraph:
    """Scalars, vectors and square matrices, with broadcasts and values that are used twice."""

    def __init__(self, seed, side=2):
        self.random, self.values, self.operations = random.Random(seed), {}, []
        shapes = self.random.choice(
            [[()] * 3, [(), (side,), (side,)], [(side,), *[(side, side)] * 2]]
        )
        for name, shape in zip("uvw", shapes, strict=True):
            numbers = [self.random.choice([-2, -1.5, -0.5, 0.5, 1.5, 2, 3]) for _ in range(side**2)]
            self.values[name] = np.resize(np.array(numbers, float), shape)
        self.lines = [f"{name} = tf.Variable({x.tolist()})" for name, x in self.values.items()]
        while len(self.operations) < 6:
            form = self.random.choice([*FORWARD, "{} * {}", MATMUL])
            recent = [*self.values][-1:] * 2 + [*self.values]
            self._try(form, [self.random.choice(recent) for _ in range(form.count("{}"))])
        used = {name for operation in self.operations for name in operation.inputs}
        last, *loose = reversed([name for name in self.values if name not in used])
        for name in loose:
            last = self._add("{} + {}", [last, name])
        self.target = self._add(self.random.choice([SUM, MEAN]), [last])

    def _try(self, form, inputs):
        arrays = [self.values[name] for name in inputs]
        if form == MATMUL and any(x.ndim != 2 for x in arrays):
            return
        if (form in (SUM, MEAN) and not arrays[0].ndim) or (
            "/" in form and abs(arrays[1]).min() < 0.2
        ):
            return
        if abs(FORWARD[form](*arrays)).max() < (1 if "tanh" in form else 20) - 0.01:
            self._add(form, inputs)

    def _add(self, form, inputs):
        name = f"n{len(self.operations)}"
        self.values[name] = np.asarray(FORWARD[form](*(self.values[x] for x in inputs)))
        self.operations.append(Operation(name, form, inputs))
        self.lines.append(f"{name} = {form.format(*inputs)}")
        return name

    @property
    def program(self):
        return "\n".join(self.lines)

    def uses(self, name):
        return [(op, i) for op in self.operations for i, x in enumerate(op.inputs) if x == name]

    def gradient(self, name):
        if name == self.target:
            return np.ones(())
        return sum(self.sent(op, i, self.gradient(op.name)) for op, i in self.uses(name))

    def slope(self, op, i):
        slope = ELEMENTWISE[op.form][1](*(self.values[x] for x in op.inputs))[i]
        return np.broadcast_to(slope, self.values[op.name].shape)

    def sent(self, op, i, upstream):
        x = self.values[op.inputs[i]]
        if op.form == MATMUL:
            a, b = (self.values[name] for name in op.inputs)
            return a.T @ upstream if i else upstream @ b.T
        if op.form in (SUM, MEAN):
            return np.full(x.shape, upstream / (x.size if op.form == MEAN else 1))
        return unbroadcast(upstream * self.slope(op, i), x.shape)


def unbroadcast(terms, shape):
    return np.sum(terms, axis=tuple(range(np.ndim(terms) - len(shape))))
