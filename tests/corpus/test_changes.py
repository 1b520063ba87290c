"""The changes do alter the programs, and all but the new row leave their results as they were."""

import ast
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from corpus.changes import CHANGES, changed
from corpus.changes.layout import add_comments, bound_at_the_top, reformat, wrap_in_a_function
from corpus.changes.names import rename
from corpus.changes.rows import add_a_row
from corpus.programs import PROGRAMS, Program
from corpus.running import error_of, shell_for

WITHOUT_ROWS = Path(__file__).with_name("changes") / "without_rows.txt"
# Running all of them twice more on TensorFlow would take minutes. These have the most classes.
ON_TENSORFLOW = ("VAE with its own", "environment in the graph", "user and item", "a method of a")
pytestmark = pytest.mark.slow


def titled(part):
    return next(program for program in PROGRAMS if part in program.title)


def plainly(program):
    return [ast.unparse(ast.parse(cell)) for cell in (program.setup, program.code)]


def names_in(program):
    return set().union(*(bound_at_the_top(cell) for cell in (program.setup, program.code)))


def test_every_program_changes():
    for program in PROGRAMS:
        assert plainly(changed(program, [rename])) != plainly(program), program.title
        assert names_in(changed(program, [wrap_in_a_function])) >= {"main"}, program.title
        commented = changed(program, [add_comments])
        assert plainly(commented) == plainly(program), program.title
        assert commented.code.count("\n") > 2 * len(ast.parse(program.code).body), program.title


def test_every_program_gets_a_row_but_those_listed_as_having_none():
    """The rules' own examples are not listed, so that a new rule is one file."""
    listed = [line for line in WITHOUT_ROWS.read_text().splitlines() if not line.startswith("#")]
    same = {p.family for p in PROGRAMS if plainly(changed(p, [add_a_row])) == plainly(p)}
    assert {title for title in same if not title.startswith("rules:")} == set(listed)


def test_no_name_of_the_users_is_left():
    code = """
class Spring(tf.Module):
    def __init__(self, stiffness):
        self.kept = stiffness
    def energy(self, stretch, scale=1):
        return scale * tf.reduce_sum(self.kept * stretch, axis=0)
def apply(thing):
    return [thing.energy(piece, scale=2) for piece in "ab"]
result = apply(thing=Spring(stiffness=2.0))"""
    words = set(re.findall(r"\w+", changed(Program("", code, ()), [rename]).code))
    old = {"Spring", "self", "stiffness", "kept", "energy", "stretch", "scale", "apply", "thing"}
    assert not words & (old | {"piece", "result"})
    assert words >= {"tf", "Module", "__init__", "reduce_sum", "axis"}
    assert any("loss" in word for word in words)


def test_comments_also_go_inside_brackets():
    commented = changed(titled("a Softmax layer after a softmax"), [reformat, add_comments])
    assert re.search(r"[(\[,]  # ", commented.code)


def test_a_new_row_leaves_the_old_ones_and_makes_a_short_last_batch():
    program = titled("healthy regularisers in fit")
    before, after = (data_of(one) for one in (program, changed(program, [add_a_row])))
    for old, new in zip(before, after, strict=True):
        np.testing.assert_equal(new[:-1], old)
    assert "batch_size=8" in program.code and [len(new) % 8 for new in after] == [1] * 5


def data_of(program):
    with shell_for("numpy", program.setup) as shell:
        return [shell.names[name].numpy() for name in ("x", "y", "flag", "label", "hot")]


@pytest.mark.parametrize(
    ("program", "engine"),
    [pytest.param(p, "numpy", id=p.title) for p in PROGRAMS if "numpy" in p.engines]
    + [
        pytest.param(titled(part), "tensorflow", id=part, marks=pytest.mark.tensorflow)
        for part in ON_TENSORFLOW
    ],
)
def test_a_changed_program_computes_the_same(program, engine):
    names = ", ".join(f"lambda: {name}" for name in sorted(bound_at_the_top(program.code)))
    reporting = replace(program, code=f"{program.code}\nreport([{names}])")
    all_but_the_row = [change for change in CHANGES if change is not add_a_row]
    np.testing.assert_equal(
        results(changed(reporting, all_but_the_row), engine), results(reporting, engine)
    )


def results(program, engine):
    """The error that it ends with, or else the numbers in its variables."""
    values = []
    with shell_for(engine, program.setup) as shell:
        shell.names["report"] = lambda getters: values.extend(map(numbers_from, getters))
        shell.run(program.code)
        assert values or error_of(shell)
        return error_of(shell), values


def numbers_from(getter):
    try:
        return numbers_in(getter())
    except NameError:  # bound on a branch that was not taken, or deleted
        return "unbound"


def numbers_in(value):
    if isinstance(value, list | tuple):
        return [numbers_in(item) for item in value]
    if hasattr(value, "numpy"):
        return value.numpy()
    if isinstance(getattr(value, "variables", None), list | tuple):
        return numbers_in(value.variables)
    return value if isinstance(value, int | float | np.ndarray) else None
