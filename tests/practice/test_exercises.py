"""What is asked at each node, on the kinds of cell that people write."""

import numpy as np
import pytest

from support.practice import answer, array, call_of, marks, nodes_of, practised, slips
from support.shell import NUMPY_ENGINE, TENSORFLOW

on_both_engines = pytest.mark.parametrize(
    "engine",
    [NUMPY_ENGINE, pytest.param(TENSORFLOW, marks=pytest.mark.tensorflow)],
    ids=["numpy", "tensorflow"],
)
TWO_ROUTES = """
w = tf.Variable(5.0)
square = w * w
triple = 3 * w
total = square - triple"""
LAYER = """
x = tf.constant(np.arange(12, dtype="float32").reshape(4, 3) / 10)
w, b = tf.Variable(tf.ones((3, 5)) * [1, 2, 3, 4, 5]), tf.Variable(tf.zeros(5))
product = x @ w
z = product + b
square = z * z
loss = tf.reduce_mean(square)"""


def lit(shell, slip):
    exercise = call_of(shell)["exercises"][0]
    ends = [exercise["picture"]["arrows"][i]["ends"] for i in slip["arrows"]]
    return [tuple(exercise["nodes"][end]["symbol"] for end in pair) for pair in ends]


def test_a_node_waits_for_those_that_use_it_and_has_three_hints(shell):
    nodes = practised(shell, TWO_ROUTES)
    names = list(nodes)
    assert {name: answer(node) for name, node in nodes.items()} == {
        "w": 7, "square": 1, "triple": -1, "total": 1,
    }  # fmt: skip
    assert [names[i] for i in nodes["w"]["needs"]] == ["square", "triple"]
    assert sorted(text for _, text in nodes["w"]["contributions"]) == ["-3", "5", "5"]
    rule, with_numbers, result = nodes["w"]["tasks"][0]["hints"]
    assert rule.endswith("= ∂total/∂triple · 3 + ∂total/∂square · w + ∂total/∂square · w")
    assert with_numbers == "∂total/∂w = (-1) · 3 + 1 · 5 + 1 · 5" and result == "∂total/∂w = 7"


def test_a_path_that_was_left_out_is_the_one_that_is_lit(shell):
    (task,) = practised(shell, TWO_ROUTES)["w"]["tasks"]
    slip = next(slip for slip in task["slips"] if slip["gives"] and array(slip["gives"]) == 10)
    assert slip["kind"] == "one-path" and "missed its use in `triple = 3 * w`" in slip["says"]
    assert lit(shell, slip) == [("w", "triple")]


@on_both_engines
def test_a_large_gradient_is_asked_by_shape_pieces_and_one_element(shell, engine):
    shell.switch_to(engine)
    nodes = practised(shell, LAYER)
    shape, pieces, element = nodes["w"]["tasks"]
    assert shape["answer"] == [3, 5] and slips(shape)["transpose"] == [[5, 3]]
    assert [pieces["pieces"][i] for i in pieces["answer"]] == ["xᵀ", "g"]
    untransposed = " ".join(str(pieces["pieces"].index(piece)) for piece in ("x", "g"))
    assert marks([(pieces, untransposed), (shape, "(3, 5)")]) == [["transpose"], "right"]
    column, upstream = (array(numbers) for _, numbers in element["given"])
    assert column @ upstream == pytest.approx(answer(nodes["w"]), rel=1e-5)
    assert not nodes["x"]["tasks"] and "gradient" not in nodes["x"]
    assert slips(nodes["square"]["tasks"][-1])["mean"] == [1]
    assert slips(nodes["b"]["tasks"][0])["broadcast"][0] == pytest.approx(
        2 * shell.names["z"].numpy() / 20, rel=1e-5
    )


@on_both_engines
def test_a_transposed_operand_has_its_own_pieces(shell, engine):
    shell.switch_to(engine)
    code = """
    x, w = tf.random.normal((4, 3)), tf.Variable(tf.random.normal((5, 3)))
    loss = tf.reduce_sum(tf.sin(tf.matmul(x, w, transpose_b=True)))"""
    element = practised(shell, code)["w"]["tasks"][-1]
    index = tuple(map(int, element["name"].rstrip("]").rpartition("[")[2].split(",")))
    assert array(element["answer"]) == pytest.approx(shell.names["rec"].gradients["w"][index])


@on_both_engines
def test_cross_entropy_gives_one_row_to_work_from(shell, engine):
    shell.switch_to(engine)
    code = """
    labels, logits = tf.constant([2] * 16), tf.Variable([[1.0, 2.0, 3.0]] * 16)
    loss = tf.reduce_sum(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))"""
    element = practised(shell, code)["logits"]["tasks"][-1]
    assert "softmax([1, 2, 3]) − one_hot(2)" in element["hints"][1]


@on_both_engines
def test_each_none_has_its_reason_in_the_quiz_and_at_its_node(shell, engine):
    shell.switch_to(engine)
    code = """
    a, stopped, unused, left = (tf.Variable(2.0) for _ in range(4))
    constant = tf.constant(4.0)
    with tf.GradientTape() as tape:
        u = stopped * 3
        y = a / constant + tf.stop_gradient(u) + tf.constant(left.numpy())
    tape.gradient(y, [a, stopped, unused, constant, left])"""
    nodes, quiz = practised(shell, code), call_of(shell)["quiz"]
    reasons = {
        "stopped": "`stop_gradient` on line 6",
        "unused": "not computed from `unused`",
        "constant": "not watching `constant`",
        "left": "through numpy",
    }
    sources = {source["name"]: source for source in quiz["nones"]["sources"]}
    assert [name for name in sources if sources[name]["isNone"]] == list(reasons)
    for name, words in reasons.items():
        assert words in sources[name]["reason"] and words in nodes[name]["tasks"][0]["hints"][1]
        assert answer(nodes[name]) is None
    assert answer(nodes["u"]) is None and answer(nodes["a"]) == 0.25
    zero, none = (nodes["unused"]["tasks"][0], "0"), (nodes["a"]["tasks"][0], "None")
    assert marks([zero, none]) == [["none"], ["none"]]
    picture = call_of(shell)["exercises"][0]["picture"]
    assert not any(node["mark"] for node in picture["nodes"])
    assert not any(arrow["style"] == "cut" for arrow in picture["arrows"])


def test_zeros_that_stand_in_for_none_are_the_answer(shell):
    code = """
    a, b = tf.Variable(2.0), tf.Variable([1.0, 1.0])
    with tf.GradientTape() as tape:
        y = a * a
    tape.gradient(y, [a, b], unconnected_gradients="zero")"""
    node = practised(shell, code)["b"]
    assert answer(node) == [0, 0] and node["gradient"]["lines"] == ["[0, 0]"]
    assert not any(source["isNone"] for source in call_of(shell)["quiz"]["nones"]["sources"])


@on_both_engines
@pytest.mark.parametrize("persistent", [False, True])
def test_the_quiz_says_what_a_second_call_really_does(shell, engine, persistent):
    shell.switch_to(engine)
    code = f"""
    x = tf.Variable(3.0)
    with tf.GradientTape(persistent={persistent}) as tape:
        y = x * x
    tape.gradient(y, x)"""
    shell.tape(code, "--practice")
    works = call_of(shell)["quiz"]["secondCall"]["works"]
    assert works == shell.run("tape.gradient(y, x)").success


def test_each_call_is_practised_or_says_why_not(shell):
    code = """
    x = tf.Variable([1.0, 2.0])
    with tf.GradientTape(persistent=True) as tape:
        y = x * x
    tape.gradient(y, x)
    tape.gradient(y, x, output_gradients=tf.constant([10.0, 0.0]))
    tape.jacobian(y, x)"""
    shell.tape(code, "--practice")
    summed, weighted, jacobian = shell.view["practice"]["calls"]
    summed, weighted = (nodes_of(call["exercises"][0]) for call in (summed, weighted))
    assert (answer(summed["y"]), answer(summed["x"])) == ([1, 1], [2, 4])
    assert "output_gradients" in weighted["y"]["whyGiven"] and answer(weighted["x"]) == [20, 0]
    assert not jacobian["exercises"] and "A Jacobian" in jacobian["limit"]


def test_weights_of_another_shape_than_the_target_are_not_practised(shell):
    code = """
    x = tf.Variable([1.0, 2.0, 3.0])
    with tf.GradientTape() as tape:
        y = x * x
    tape.gradient(y, x, output_gradients=tf.constant([1.0]))"""
    shell.tape(code, "--practice")
    assert "the shape of the target" in call_of(shell)["limit"]


def test_a_target_that_leads_to_another_keeps_its_own_weight(shell):
    code = """
    x = tf.Variable(3.0)
    with tf.GradientTape() as tape:
        y = 2 * x
        z = y * 5
    tape.gradient([y, z], x)"""
    node = practised(shell, code)["y"]
    assert answer(node) == 6 and slips(node["tasks"][0])["one-path"] == [5]


@on_both_engines
def test_a_custom_gradient_is_one_node_and_is_called_only_by_the_tape(shell, engine):
    shell.switch_to(engine)
    code = """
    calls = []
    @tf.custom_gradient
    def clipped(x):
        return 2 * x * x, lambda upstream: calls.append(1) or tf.clip_by_value(upstream, -1, 1)
    x = tf.Variable(3.0)
    with tf.GradientTape() as tape:
        h = clipped(x)
        y = 5 * h
    tape.gradient(y, x)"""
    nodes = practised(shell, code)
    assert list(nodes) == ["x", "h", "y"] and shell.names["calls"] == [1]
    assert answer(nodes["x"]) == 1 and slips(nodes["x"]["tasks"][0])["custom"] == [60]


def test_a_short_loop_is_unrolled(shell):
    nodes = practised(shell, "w, h = tf.Variable(2.0), 1.0\nfor i in range(3):\n    h = h * w")
    assert {name: answer(node) for name, node in nodes.items()} == {
        "w": 12, "h₁": 4, "h₂": 2, "h₃": 1,
    }  # fmt: skip


@pytest.mark.parametrize("iterations", [40, 3000])
def test_a_long_loop_offers_iterations_with_the_rest_given(shell, iterations):
    code = f"w, h = tf.Variable(0.5), 1.0\nfor i in range({iterations}):\n    h = tf.sin(h * w + 1)"
    rec, call = shell.tape(code, "--practice"), call_of(shell)
    assert "too many" in call["limit"] and len(call["exercises"]) > 1
    assert call["exercises"][0]["title"] == f"Line 4, iteration {iterations} of {iterations}"
    for exercise in call["exercises"]:
        node = nodes_of(exercise)["w"]
        assert answer(node) == pytest.approx(rec.gradients["w"].numpy(), rel=1e-5)
        assert "the rest of the graph's part" in dict(node["tasks"][0]["given"])


@on_both_engines
def test_a_deep_model_offers_its_layers(shell, engine):
    shell.switch_to(engine)
    code = """
    model = tf.keras.Sequential([tf.keras.layers.Dense(8, "relu", name=f"d{i}") for i in range(7)])
    loss = tf.reduce_sum(model(tf.ones((4, 8))))"""
    shell.tape(code, "--practice")
    exercises = call_of(shell)["exercises"]
    assert [one["title"] for one in exercises] == [f"The layer d{i}" for i in (6, 4, 2, 0)]
    *inner, output = exercises[0]["nodes"]
    assert output["whyGiven"] and not output["tasks"] and output["gradient"]
    assert all(node["tasks"] for node in inner)


def test_terms_that_cancel_give_zero_and_rounded_values_are_enough(shell):
    nodes = practised(shell, "x = tf.Variable(0.3)\ny = 0.1 * x + 0.2 * x - 0.3 * x + 1e-9 * x")
    assert answer(nodes["x"]) == 0
    (task,) = practised(shell, "x = tf.Variable(4.0)\ny = tf.tanh(x)")["x"]["tasks"]
    assert marks([(task, "1 - 0.9993*0.9993"), (task, "0.002")]) == ["right", "wrong"]


@pytest.mark.parametrize(
    "code",
    [
        "x = tf.Variable(-1.0)\ny = tf.sqrt(x) * x",
        "x = tf.Variable([0.0, 1.0])\ny = tf.reduce_sum(1 / x)",
        "x = tf.Variable(tf.zeros((0, 3)))\ny = tf.reduce_sum(x * 2)",
        "x = tf.Variable(tf.ones((2, 3, 4)))\ny = x @ tf.Variable(tf.ones((4, 2)))",
        "x = tf.Variable(tf.ones((3, 1)))\ny = tf.where(x > 0, x, tf.Variable(tf.ones((1, 4))))",
        "x = tf.Variable(tf.ones((9, 2)))\ny = tf.gather(x, [1, 1])[0] + tf.reduce_max(x, 0)",
        "x = tf.Variable(tf.ones((1, 1)))\ny = tf.cast(x, tf.float64) + [1, 2]",
        "x = tf.Variable(tf.ones((300, 300)))\ny = tf.nn.softmax(x @ x)",
        "x = tf.Variable(2.0)\nwith tf.GradientTape() as t:\n    t.watch(x)\nt.gradient(x, x)",
    ],
)
def test_odd_values_and_shapes_still_have_answers_that_are_accepted(shell, code):
    node = practised(shell, code)["x"]
    for task in node["tasks"]:
        if task["kind"] == "gradient":
            expected = shell.names["rec"].gradients["x"].numpy()
            np.testing.assert_allclose(array(task["answer"]), expected, rtol=1e-6)
            assert marks([(task, str(expected.tolist()))]) == ["right"]
        elif task["kind"] == "shape":
            assert task["answer"] == list(shell.names["x"].shape)
    assert node["tasks"]
