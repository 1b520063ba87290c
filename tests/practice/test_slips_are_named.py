"""On random graphs the browser accepts each right answer, and names each slip."""

import re
from collections import Counter

import numpy as np
import pytest

from support.practice import answer, array, call_of, marks, nodes_of, practised
from support.random_programs import (
    ELEMENTWISE,
    MATMUL,
    MEAN,
    SUM,
    SmallGraph,
    by_the_engine,
    random_program,
    unbroadcast,
)
from support.shell import TENSORFLOW
from tapelab import tf

KINDS = {
    *("upstream", "one-path", "paths-multiplied", "operand", "sign", "forward"),
    *("transpose", "broadcast", "mean"),
}


def slips_in_a_rule(graph, op, i):
    upstream, x = graph.gradient(op.name), graph.values[op.inputs[i]]
    yield "upstream", graph.sent(op, i, np.ones_like(upstream))
    if op.form == MATMUL:
        a, b = (graph.values[name] for name in op.inputs)
        yield "transpose", a @ upstream if i else upstream @ b
    elif op.form in (SUM, MEAN):
        yield "mean", np.full(x.shape, upstream / (x.size if op.form == SUM else 1))
    if op.form in ELEMENTWISE and len(op.inputs) == 2:
        yield "operand", unbroadcast(upstream * graph.slope(op, 1 - i), x.shape)
        if x.shape != upstream.shape:
            yield "broadcast", upstream * graph.slope(op, i)
            yield "mean", graph.sent(op, i, upstream) * x.size / upstream.size


def slips_at(graph, name):
    """Worked out here, with none of tapelab's code."""
    uses = graph.uses(name)
    sent = [graph.sent(op, i, graph.gradient(op.name)) for op, i in uses]
    yield "forward", graph.values[name]
    if uses:
        yield "sign", -graph.gradient(name)
    if 1 < len(uses) <= 4:
        yield from (("one-path", one) for one in sent)
        yield "paths-multiplied", np.prod(sent, axis=0)
    for k, (op, i) in enumerate(uses):
        for kind, wrong in slips_in_a_rule(graph, op, i) if op.inputs.count(name) == 1 else ():
            is_plausible = len(uses) == 1 or (len(uses) <= 4 and kind != "broadcast")
            if is_plausible:
                yield kind, wrong + sum(sent[:k] + sent[k + 1 :])
    if uses:
        yield (
            "upstream",
            sum(graph.sent(op, i, np.ones_like(graph.values[op.name])) for op, i in uses),
        )


def typed(numbers, digits):
    rounded = np.vectorize(lambda x: float(f"{x:.{digits}g}") * (abs(x) > 1e-9))(numbers)
    return str(rounded.tolist())


def asked_part(task, numbers, shape):
    """What a student would type who had these numbers for the whole gradient."""
    if task["kind"] == "gradient":
        return np.asarray(numbers)
    index = tuple(map(int, re.search(r"\[([\d, ]+)\]$", task["name"])[1].split(",")))
    return np.asarray(numbers[index]) if np.shape(numbers) == shape else None


def is_near(a, b, tolerance):
    return a.shape == b.shape and np.allclose(a, b, rtol=tolerance, atol=tolerance / 100)


def check_graphs(shell, seeds, side):
    cases, expected = [], []
    for seed in seeds:
        graph = SmallGraph(seed, side)
        for name, node in practised(shell, graph.program).items():
            task, shape = node["tasks"][-1], graph.values[name].shape
            right = asked_part(task, graph.gradient(name), shape)
            cases += [(task, typed(right, digits)) for digits in (4, 8)]
            expected += [(seed, name, "right")] * 2
            for kind, numbers in slips_at(graph, name):
                wrong = asked_part(task, numbers, shape)
                if wrong is not None and not is_near(wrong, right, 0.02):
                    cases.append((task, typed(wrong, 7)))
                    expected.append((seed, name, kind))
    for (task, text), (seed, name, kind), mark in zip(cases, expected, marks(cases), strict=True):
        is_named = isinstance(mark, list) and kind in mark
        assert mark == kind or is_named, f"{text} at {name} of graph {seed} is {mark}: {task}"
    return Counter(kind for *_, kind in expected)


def test_gradients_that_are_typed_whole(shell):
    counts = check_graphs(shell, range(40), side=2)
    assert all(counts[kind] >= 5 for kind in KINDS), counts


def test_single_elements_of_larger_gradients(shell):
    counts = check_graphs(shell, range(100, 120), side=3)
    assert counts.keys() >= KINDS


@pytest.mark.tensorflow
def test_on_tensorflow(shell):
    shell.switch_to(TENSORFLOW)
    with_products = [seed for seed in range(40) if "@" in SmallGraph(seed).program]
    assert check_graphs(shell, [*range(6), *with_products[:6]], side=2).keys() >= KINDS


def test_programs_with_loops_and_assignments_have_their_right_answers(shell):
    cases = []
    for seed in range(10):
        program = random_program(seed)
        shell.tape(program, "--practice")
        computed, sources = by_the_engine(program, tf)
        gradients = [np.array(one.gradient) for one in computed if one.gradient is not None]
        assert call_of(shell)["exercises"], program
        for exercise in call_of(shell)["exercises"]:
            for name, node in nodes_of(exercise).items():
                for task in node["tasks"]:
                    if name in sources:
                        cases.append((task, typed(np.array(sources[name]), 4)))
                    elif answer(node) is not None and not re.match("[vw][₀-₉]", name):
                        assert any(is_near(array(task["answer"]), g, 1e-4) for g in gradients)
    assert len(cases) > 10 and set(marks(cases)) == {"right"}
