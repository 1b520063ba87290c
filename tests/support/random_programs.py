"""Random cells with reuse, loops, several outputs, assignments and long names."""

import ast
import random
from collections import Counter
from dataclasses import dataclass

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
