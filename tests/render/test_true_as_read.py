"""Labels, numbers and formulas that could mislead. Real TensorFlow runs these too."""

import json
import re

import numpy as np
import pytest

from support.questions import ask, texts
from support.shell import unpacked


def values_of(shell):
    return {value["symbol"]: value for value in shell.scene["content"]["values"].values()}


def equations(shell, kind):
    steps = shell.scene["content"]["steps"]
    return [step["equation"] for step in steps if step["kind"] == kind]


def test_a_long_vector_does_not_read_as_one_number(shell):
    shell.tape("bias = tf.Variable(tf.ones([32]))\ny = tf.reduce_sum(bias * bias)")
    assert "[32]" not in json.dumps([equations(shell, "forward"), equations(shell, "backward")])
    assert equations(shell, "backward")[-1][-1] == "[32 values]"


def test_two_long_expressions_keep_labels_of_their_own(shell):
    name = "the_first_of_many_weights_in_the_model"
    shell.tape(f"{name} = tf.Variable(0.5)\ny = tf.sin({name} * 2) * tf.sin({name} * 3)")
    labels = [value["symbol"] for value in shell.scene["content"]["values"].values()]
    assert len(set(labels)) == len(labels) >= 6
    assert len(set(shell.titles)) == len(shell.titles)


def test_each_round_of_a_boxed_loop_has_its_own_value(shell):
    shell.tape("""
        def cell(h):
            g = h * 2
            return g + 1
        h = x = tf.Variable(1.0)
        for t in range(8):
            h = cell(h)
    """)
    results = [parts[-1] for parts in equations(shell, "forward") if parts[0].startswith("h")]
    assert results[-8:] == [str(2 ** (t + 2) - 1) for t in range(8)]


def test_an_assigned_variable_has_a_value_and_a_gradient_for_each_moment(shell):
    shell.tape("w = tf.Variable(2.0)\na = w * w\nw.assign(5.0)\ny = a + w * w")
    shown = {
        (value["tensor"].get("text"), value["gradient"]["text"])
        for name, value in values_of(shell).items()
        if re.fullmatch(r"w\W*\w?", name) and value.get("gradient")
    }
    assert {("2", "4"), ("5", "10")} <= shown
    assert not {("2", "14"), ("5", "14")} & shown


def test_a_folded_split_keeps_both_parts(shell):
    shell.tape("""
        h = x = tf.Variable([1.0, 3.0])
        for t in range(6):
            a, b = tf.split(h, 2)
            h = tf.concat([a + 1, b + 2], 0)
    """)
    values, nodes = shell.scene["content"]["values"], shell.scene["pictures"][0]["nodes"]
    shown = {n["title"].split(" = ")[0]: values[str(n["value"])]["tensor"]["text"] for n in nodes}
    assert (shown["a"], shown["b"]) == ("[6]", "[13]")


@pytest.mark.parametrize("uses", [5, 12, 20])
def test_every_contribution_is_in_the_sum(shell, uses):
    shell.tape(f"x = tf.Variable(1.0)\ny = {' + '.join(f'x * {i + 1}' for i in range(uses))}")
    last = shell.scene["content"]["steps"][-1]
    parts = [term["result"] for term in last["terms"]] + [last.get("rest", "0")]
    assert sum(map(float, parts)) == float(last["equation"][-1]) == uses * (uses + 1) / 2
    assert len(last["terms"]) + last.get("termsLeftOut", 0) == uses


def test_a_heat_maps_numbers_are_rounded_once(shell):
    shell.tape("x = tf.Variable([[0.24352, 1021.0], [0.243449, 0.0]])\ny = tf.reduce_sum(x)")
    cells = unpacked(values_of(shell)["x"]["tensor"]["grid"]["cells"])
    assert [f"{cell:.3g}" for cell in cells[::2]] == ["0.244", "0.243"] and cells[1] == 1021


def test_formulas_are_written_as_on_paper(shell):
    shell.tape("""
        q, K = tf.Variable([[1.0, 2.0]]), tf.Variable([[0.5, 1.0], [2.0, -1.0]])
        again = tf.Variable(q * 2)
        y = tf.reduce_sum(tf.matmul(q, K, transpose_b=True) - q * 3 - q + again)
    """)
    written = json.dumps(shell.scene["content"], ensure_ascii=False)
    assert re.search(r"@ K(?!ᵀ)", written)  # back through q @ Kᵀ, the transposes cancel
    assert not re.search(r"ᵀᵀ|\+ [−-]", written)
    assert "rewrap" not in json.dumps([*equations(shell, "forward"), *shell.titles]).lower()


def test_a_cut_is_labelled_with_its_way_out(shell):
    shell.tape("x = tf.Variable(2.0)\ny = x * float(x * 3)")
    labels = {arrow["label"] for arrow in shell.scene["pictures"][0]["arrows"]}
    assert labels - {""} == {"float()"}


def test_what_if_reaches_a_variable_that_was_made_from_the_source(shell):
    shell.tape("x = tf.Variable(3.0)\nv = tf.Variable(x * 2)\ny = v * x")
    reply = ask(shell, source="x", to=1)
    assert (texts(reply, "tensor")["v₁"], texts(reply, "tensor")["y"]) == ("2", "2")
    assert texts(reply, "gradient")["x"] == "2"


def test_what_if_keeps_zeros_for_unconnected_sources(shell):
    shell.tape("""
        x, unused = tf.Variable(3.0), tf.Variable(1.0)
        with tf.GradientTape() as tape:
            y = x * x
        tape.gradient(y, [x, unused], unconnected_gradients=tf.UnconnectedGradients.ZERO)
    """)
    rows = ask(shell, source="x", to=1)["content"]["rows"]
    assert [row["gradient"]["text"] for row in rows] == ["2", "0"]


def test_a_second_source_moves_while_the_first_is_held(shell):
    shell.tape("a, b = tf.Variable(3.0), tf.Variable(4.0)\ny = a * b")
    number = next(n for n, v in shell.scene["content"]["values"].items() if v["symbol"] == "a")
    reply = ask(shell, source="b", to=5, held=[[int(number), 2]])
    assert texts(reply, "tensor") == {"a": "2", "b": "5", "y": "10"}


def test_a_heat_maps_block_is_its_element_farthest_from_zero(shell):
    shell.tape("x = tf.Variable(np.arange(1600.0).reshape(40, 40))\ny = tf.reduce_sum(x)")
    grid = values_of(shell)["x"]["tensor"]["grid"]
    down, across = grid["steps"]
    assert unpacked(grid["cells"])[0] == np.arange(1600).reshape(40, 40)[down - 1, across - 1]
