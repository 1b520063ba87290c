"""Another target, or a source moved: replayed from the recording."""

import pytest

from support.questions import ask, texts


def test_any_node_can_be_the_target(shell):
    shell.tape("x = tf.Variable(3.0)\ny = x * x\nz = y * y")
    reply = ask(shell, target="y")
    assert texts(reply, "gradient") == {"x": "6", "y": "1"}
    assert reply["content"]["steps"][-1]["equation"][0] == "∂y/∂x"


def test_values_and_gradients_follow_a_source_and_the_variable_stays(shell):
    shell.tape("x = tf.Variable(3.0)\ny = x * x\nz = y * y")
    reply = ask(shell, source="x", to=2, curve=True)
    assert texts(reply, "tensor") == {"x": "2", "y": "4", "z": "16"}
    assert (reply["height"], reply["slope"]) == (16, 32)
    assert all(y == pytest.approx(x**4, rel=1e-5) for x, y in reply["curve"])
    assert reply["content"]["steps"][-1]["equation"][-2:] == ["8 · 2 + 8 · 2", "32"]
    assert shell.names["x"].numpy() == 3


def test_cuts_and_random_draws_stay_as_they_were(shell):
    shell.tape("""
        x, store = tf.Variable(3.0), tf.Variable(0.0, trainable=False)
        noise = tf.random.normal([])
        store.assign(x * 10)
        y = x * tf.stop_gradient(x) + store + noise
    """)
    reply = ask(shell, source="x", to=2)
    assert reply["slope"] == 2
    assert reply["height"] == pytest.approx(24 + float(shell.names["noise"]))


def test_a_second_derivative_follows_too(shell):
    shell.tape("""
        x = tf.Variable(1.0)
        with tf.GradientTape() as outer:
            with tf.GradientTape() as inner:
                y = x ** 3
            dy = inner.gradient(y, x)
        outer.gradient(dy, x)
    """)
    reply = ask(shell, source="x", to=2)
    assert (reply["height"], reply["slope"]) == (12, 12)


def test_the_last_round_of_a_training_loop(shell):
    shell.tape("""
        w, b = tf.Variable(5.0), tf.Variable(1.0)
        for step in range(20):
            with tf.GradientTape() as tape:
                loss = w * w * b
            dw, db = tape.gradient(loss, [w, b])
            w.assign_sub(0.01 * dw)
    """)
    assert ask(shell, source="w", to=3)["slope"] == 6
    w = float(shell.scene["content"]["rows"][0]["tensor"]["text"])
    assert ask(shell, source="b", to=2)["height"] == pytest.approx(2 * w * w, rel=1e-3)


def test_a_branch_that_would_flip_is_refused_only_where_it_would(shell):
    shell.tape("x = tf.Variable(1.0)\nif x > 0:\n    y = x * x\nelse:\n    y = -x")
    assert ask(shell, source="x", to=2)["slope"] == 4
    reply = ask(shell, source="x", to=-0.5, curve=True)
    assert "line 3" in reply["refusal"] and "content" not in reply
    assert all((y is None) == (x <= 0) for x, y in reply["curve"])


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("y = x * np.sin(x)", "numpy"),
        ("y = x * x if float(x) > 0 else -x", "which way"),
        ("y = x * max(float(x), 2.0)", "numpy"),
        ("y = x * tf.constant([1.0, 2.0, 3.0])[tf.cast(x, tf.int32)]", "index"),
        ("y = tf.custom_gradient(lambda t: (t * t, lambda g: 2 * t * g))(x)", "remembers"),
        ("a = x * x\nx.assign(4.0)\ny = a * x", "assigned"),
    ],
)
def test_it_says_so_rather_than_show_a_wrong_number(shell, body, reason):
    shell.tape(f"x = tf.Variable(1.0)\n{body}")
    assert reason in ask(shell, source="x", to=2)["refusal"]


def test_a_number_that_is_only_printed_is_no_obstacle(shell):
    shell.tape("x = tf.Variable(1.0)\ny = x * x\nprint(y.numpy(), float(x))")
    assert ask(shell, source="x", to=2)["slope"] == 4


def test_a_malformed_question_is_refused(shell):
    shell.tape("x = tf.Variable(1.0)\ny = x * x")
    assert "refusal" in ask(shell, scene=7) and "refusal" in ask(shell, source="x", to="two")
