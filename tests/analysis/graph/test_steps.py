"""Stepping through both passes, and tensors as pictures."""

import numpy as np

from support.shell import unpacked


def equations(shell, kind):
    steps = shell.scene["content"]["steps"]
    return [" = ".join(step["equation"]) for step in steps if step["kind"] == kind]


def test_both_passes_of_the_first_example(shell):
    shell.tape("x = tf.Variable(3.0)\ny = x * x\nz = y * y")
    assert equations(shell, "forward") == [
        "x = 3",
        "y = x * x = 3 * 3 = 9",
        "z = y * y = 9 * 9 = 81",
    ]
    assert equations(shell, "seed") == ["∂z/∂z = 1"]
    assert (
        equations(shell, "backward")[-1] == "∂z/∂x = ∂z/∂y · x + ∂z/∂y · x = 18 · 3 + 18 · 3 = 108"
    )
    last = shell.scene["content"]["steps"][-1]
    assert last["at"] == [0, 3] and len(last["edges"]) == 2
    assert [term["result"] for term in last["terms"]] == ["54", "54"]
    assert last["terms"][0]["rule"] == "upstream · x"


def test_a_step_uses_the_value_that_a_variable_had_then(shell):
    shell.tape("v = tf.Variable(2.0)\na = tf.square(v)\nv.assign(7.0)\ny = a + tf.square(v)")
    assert [term["result"] for term in shell.scene["content"]["steps"][-1]["terms"]] == ["14", "4"]


def test_an_undone_broadcast_shows_its_sum(shell):
    shell.tape("b = tf.Variable(2.0)\ny = b * tf.constant([1.0, 2.0, 4.0])")
    (term,) = shell.scene["content"]["steps"][-1]["terms"]
    assert (term["upstream"], term["result"]) == ("[1, 1, 1]", "7")
    assert equations(shell, "backward")[-1].endswith("= sum([1, 1, 1] · [1, 2, 4]) = 7")
    assert "from () to (3,)" in term["broadcast"]


def test_a_custom_gradient_is_one_node_with_the_users_rule(shell):
    shell.tape("""
        @tf.custom_gradient
        def cube(x):
            def my_rule(upstream):
                return 11 * upstream
            return x * x * x, my_rule
        w = tf.Variable(2.0)
        y = cube(w)
    """)
    assert shell.titles == ["w", "y = cube(w)"]
    assert equations(shell, "backward") == ["∂y/∂w = my_rule(∂y/∂y) = my_rule(1) = 11"]
    assert len(equations(shell, "forward")) == 2


def test_the_outer_tape_shows_the_inner_gradients_operations(shell):
    shell.tape("""
        x = tf.Variable(2.0)
        with tf.GradientTape() as outer:
            with tf.GradientTape() as inner:
                y = x * x
            dy = inner.gradient(y, x)
        outer.gradient(dy, x)
    """)
    assert shell.titles[2:] == ["g₁ = ∂y/∂y * x", "g₂ = ∂y/∂y * x", "dy = g₂ + g₁"]
    assert shell.scene["pictures"][0]["frames"][0]["title"] == "inner.gradient(y, x)"


def test_a_large_heat_map_keeps_its_extremes_and_its_nan(shell):
    shell.run(
        "a = np.zeros((100, 100), 'float32')\na[37, 5], a[99, 99], a[0, 50] = -9, np.nan, np.inf"
    )
    shell.tape("x = tf.Variable(a)\ny = tf.reduce_sum(x)")
    tensor = shell.scene["content"]["rows"][0]["tensor"]
    assert sorted(c for c in tensor["grid"]["cells"].split() if c != "0") == ["-9", "NaN", "inf"]
    assert tensor["lines"] == ["(100, 100)", "-9 … 0, 1 NaN, 1 inf"]


def test_a_jacobian_is_a_matrix_with_its_blocks(shell):
    shell.tape("""
        x = tf.Variable([[1.0, 2.0], [3.0, 4.0]])
        with tf.GradientTape(persistent=True) as tape:
            y = x * x
        tape.jacobian(y, x), tape.batch_jacobian(y, x)
    """)
    whole, batch = (scene["content"]["rows"][0]["matrix"] for scene in shell.view["scenes"])
    assert (whole["rowShape"], whole["columnShape"], batch["columnShape"]) == ([2, 2], [2, 2], [2])
    assert unpacked(whole["grid"]["cells"]) == np.diag([2, 4, 6, 8]).ravel().tolist()
    assert batch["grid"]["cells"] == "2 0 0 4 6 0 0 8"


def test_a_vector_target_offers_its_elements_beside_their_sum(shell):
    shell.tape("x = tf.Variable(2.0)\ny = x ** tf.constant([1.0, 2.0, 3.0])")
    (row,) = shell.scene["content"]["rows"]
    assert (row["gradient"]["text"], row["elements"]["grid"]["cells"]) == ("17", "1 4 12")


def test_none_and_zero_differ(shell):
    shell.tape("a, b = tf.Variable(1.0), tf.Variable(1.0)\ny = a * 0 + tf.floor(b)")
    a, b = shell.scene["content"]["rows"]
    assert a["gradient"]["zero"] and b["gradient"] is None


def test_each_output_of_a_custom_gradient_has_a_node(shell):
    shell.tape("""
        @tf.custom_gradient
        def both(x):
            return (x + 1, x - 1), lambda up, down: up + down
        w = tf.Variable(2.0)
        high, low = both(w)
        y = 8 * high
    """)
    assert shell.titles == ["w", "high = both(w)[0]", "low = both(w)[1]", "y = 8 * high"]
