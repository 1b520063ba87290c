"""The same exercise with other numbers: right, pleasant, in each op's domain, or refused."""

import math

import pytest

from support.practice import again, answer, nodes_of, practised
from support.questions import ask
from support.shell import NUMPY_ENGINE, TENSORFLOW


def value(node):
    return float(node["tensor"]["lines"][0])


def some_sets(shell, count=4):
    return [nodes_of(again(shell, seed)["exercise"]) for seed in range(count)]


@pytest.mark.parametrize(
    "engine", [NUMPY_ENGINE, pytest.param(TENSORFLOW, marks=pytest.mark.tensorflow)], ids=len
)
def test_each_seed_gives_whole_numbers_of_its_own_and_leaves_the_variable_alone(shell, engine):
    shell.switch_to(engine)
    first = practised(shell, "x = tf.Variable(3.0)\ny = x * x\nz = y * y")
    sets = some_sets(shell)
    assert sorted(value(nodes["x"]) for nodes in sets) == [2, 4, 5, 6]
    for nodes in sets:
        assert list(nodes) == list(first) and answer(nodes["x"]) == 4 * value(nodes["x"]) ** 3
    assert again(shell, 1) == again(shell, 1) and shell.names["x"].numpy() == 3


def test_they_stay_in_the_domain_of_each_operation(shell):
    practised(
        shell, "p, q = tf.Variable(0.3), tf.Variable(7.0)\ny = tf.math.log(1 - p) * tf.sqrt(q - 6)"
    )
    for nodes in some_sets(shell):
        p, q = value(nodes["p"]), value(nodes["q"])
        assert p < 1 and q > 6 and (p, q) != (0.3, 7)
        assert answer(nodes["p"]) == pytest.approx(-math.sqrt(q - 6) / (1 - p), rel=1e-5)


def test_a_narrow_domain_gets_numbers_near_the_cells_own(shell):
    practised(shell, "x = tf.Variable(4.5)\ny = tf.sqrt(x - 4.1) + tf.sqrt(4.9 - x)")
    assert all(4.1 < value(nodes["x"]) < 4.9 for nodes in some_sets(shell))


def test_they_keep_to_the_branch_that_ran_and_avoid_a_kink(shell):
    practised(shell, "x = tf.Variable(3.0)\ny = tf.nn.relu(x - 4) + x if x > 2.5 else -x")
    assert all(value(nodes["x"]) > 4 for nodes in some_sets(shell))


def test_constants_stay_as_they_are(shell):
    practised(shell, "label, x = tf.constant(1.0), tf.Variable(0.2)\ny = (x - label) ** 2")
    assert {value(nodes["label"]) for nodes in some_sets(shell)} == {1}


def test_a_layer_gets_other_numbers_too(shell):
    code = "w, h = tf.Variable(0.5), 1.0\nfor i in range(40):\n    h = tf.sin(h * w + 1)"
    first, (other,) = practised(shell, code), some_sets(shell, 1)
    assert list(other) == list(first) and answer(other["w"]) != answer(first["w"])


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("y = tf.custom_gradient(lambda x: (x * x, lambda g: g))(x)", "remembers the values"),
        ("y = x * tf.constant(np.sin(x.numpy()))", "goes through numpy"),
        ("y = x * x if x == 3 else x", "would go the other way"),
        ("y = x + tf.sqrt(1e-4 - (x - 3) ** 2)", "kept every value finite"),
    ],
)
def test_a_refusal_has_its_reason(shell, code, reason):
    practised(shell, f"x = tf.Variable(3.0)\n{code}")
    assert reason in again(shell, 0)["refusal"]


@pytest.mark.parametrize(
    "wrong", [{"exercise": 9}, {"practice": "no"}, {"seed": "x"}, {"scene": None}]
)
def test_a_malformed_question_is_refused(shell, wrong):
    practised(shell, "x = tf.Variable(3.0)\ny = x * x")
    question = {"practice": "again", "exercise": 0, "seed": 0} | wrong
    assert "does not understand" in ask(shell, **question)["refusal"]


def test_an_inner_gradient_in_a_loop_is_replayed_by_its_own_operations(shell):
    code = """
    w, x = tf.Variable([[2.0]]), tf.constant([[3.0]])
    for _ in range(2):
        with tf.GradientTape() as tape:
            with tf.GradientTape() as inner:
                inner.watch(x)
                score = x @ w
            loss = inner.gradient(score, x) ** 2
        tape.gradient(loss, w)"""
    practised(shell, code)
    (nodes,) = some_sets(shell, 1)
    assert answer(nodes["w"]) == [[2 * float(nodes["w"]["tensor"]["lines"][0].strip("[]"))]]
