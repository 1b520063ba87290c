"""Checks that a scene's JSON is true: its numbers, its equations and its labels."""

import random
import re

import numpy as np

from support.random_programs import by_the_engine, random_program
from support.shell import unpacked

NUMBER = re.compile(r"(?<![\w.])\d+\.?\d*(?:e-?\d+)?")
SIGNS = {"·": "*", "−": "-", "²": "**2", "~0": "0", "[": "array([", "]": "])"}
FUNCTIONS = {name: getattr(np, name) for name in ("tanh", "sin", "cos", "sum", "array")}
# Equations with these have no arithmetic to redo. Their results are checked against the engine.
WORDS = re.compile(r"[Ss]plit|[Cc]oncat|piece|part|spread|sum|values|uses|×")


def check_random_program(shell, seed):
    """Returns how many equalities were worked out."""
    program = random_program(seed)
    computed, gradients = by_the_engine(program, shell.names["tf"])
    shell.tape(program)
    content = shell.scene["content"]
    values = content["values"]
    labels = [value["symbol"] for value in values.values()]
    assert len(set(labels)) == len(labels), program
    for row in content["rows"]:
        assert is_shown(row["gradient"], gradients[row["name"]]), (row["name"], program)
    for value in values.values():
        if "recorded" in value["role"] and value["op"] not in ("", "ReadVariableOp"):
            assert any(is_that(value, one) for one in computed), (value, program)
    return sum(check_step(step, content, program) for step in content["steps"])


def is_that(value, computed):
    is_there = computed.line == value["at"][1]
    is_then = computed.round == value.get("round", [computed.round])[0]
    has_its_gradient = is_shown(value.get("gradient"), computed.gradient)
    return is_there and is_then and is_shown(value["tensor"], computed.value) and has_its_gradient


def is_shown(tensor, numbers):
    if tensor is None or numbers is None:
        return (tensor is None or "zero" in tensor) and not np.any(numbers or 0)
    exact = np.ravel(numbers)
    if exact.size != np.prod(tensor["shape"]):
        return False
    cells = unpacked(tensor["grid"]["cells"]) if "grid" in tensor else exact
    printed = np.ravel(worked_out(tensor["text"]))
    noise = 2e-6 * max(1, abs(exact).max())
    return np.allclose(cells, exact, 1e-5, noise) and np.allclose(printed, exact, 5.1e-4, noise)


def check_step(step, content, program):
    *sides, result = step["equation"]
    value = content["values"][str(step["value"])]
    shown = value["tensor"] if step["kind"] == "forward" else value["gradient"]
    if WORDS.search(result):
        return 0
    assert result == shown["text"], (step, program)
    if step["kind"] == "forward":
        sides = sides[1:]
    else:
        sides = [with_numbers(side, content) for side in sides]
        parts = [term["result"] for term in step.get("terms", ())] + [step.get("rest", "0")]
        sides += [" + ".join(parts)] * (step["kind"] == "backward")
    sides = [side for side in sides if not WORDS.search(side)]
    for side in sides:
        assert holds(side, result), (side, step["equation"], program)
    return len(sides)


def with_numbers(formula, content):
    """Each label and each derivative replaced by what its node shows."""
    meanings = {}
    for value in content["values"].values():
        label = value["symbol"]
        meanings[label] = value["tensor"].get("text", "values")
        for written in (label, f"({label})"):
            meanings[f"∂loss/∂{written}"] = (value.get("gradient") or {}).get("text", "values")
    longest_first = sorted(meanings, key=len, reverse=True)
    pattern = "|".join(rf"(?<![\w.]){re.escape(words)}(?![^\W²])" for words in longest_first)
    return re.sub(pattern, lambda found: f"({meanings[found[0]]})", formula)


def worked_out(text):
    text = text.replace("repeated to the shape of", "+ 0 *")
    for sign, python in SIGNS.items():
        text = text.replace(sign, python)
    return eval(text.lower(), dict(FUNCTIONS))


def holds(left, right):
    """As far as four digits can: each number may be off by half a unit in its last place."""
    shaking = random.Random(0)

    def shaken(text):
        return NUMBER.sub(
            lambda n: f"({float(n[0]) * (1 + shaking.choice([-5e-4, 5e-4]))})",
            text.replace("~0", "0"),
        )

    gaps = np.array([worked_out(shaken(left)) - worked_out(shaken(right)) for _ in range(24)])
    gap = worked_out(left) - worked_out(right)
    return bool(np.all(abs(gap) <= 2 * abs(gaps - gap).max(axis=0) + 2e-6))
