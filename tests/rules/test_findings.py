"""Where findings point, how they are merged and marked, and --check."""

import importlib

import tapelab
from tapelab import tf


def kinds(rec):
    return [(finding.kind, finding.severity) for finding in rec.findings]


def test_a_variable_replaced_in_an_earlier_plain_cell(shell):
    shell.run("w = tf.Variable(1.0)")
    shell.run("rate = 0.1\nw = w - rate")
    rec = shell.tape("with tf.GradientTape() as tape:\n    y = w * w\ng = tape.gradient(y, w)")
    (finding,) = rec.findings
    assert (finding.kind, finding.line) == ("variable-replaced-by-tensor", 2)
    assert "line 2 of cell [3] (`w = w - rate`)" in finding.message


def test_a_value_precomputed_in_an_earlier_plain_cell(shell):
    shell.run("w = tf.Variable(1.0)\narea = tf.square(w) + 1")
    rec = shell.tape("with tf.GradientTape() as tape:\n    y = 2 * area\ng = tape.gradient(y, w)")
    (finding,) = rec.findings
    assert (finding.kind, finding.line) == ("computed-before-tape", 2)
    assert "cell [2]" in finding.message


def test_a_reduction_in_the_cell_after_the_tape(shell):
    shell.tape("w = tf.Variable([1.0])\nwith tf.GradientTape() as tape:\n    y = w * w")
    rec = shell.tape("total = tf.reduce_sum(y)\ng = tape.gradient(total, w)")
    assert [(f.kind, f.line) for f in rec.findings] == [("computed-after-tape", 2)]


def test_a_line_in_another_file(tmp_path, monkeypatch):
    (tmp_path / "losses.py").write_text("import numpy\ndef size(x):\n    return numpy.abs(x)\n")
    monkeypatch.syspath_prepend(tmp_path)
    size = importlib.import_module("losses").size
    with tapelab.record() as rec:
        w = tf.Variable([1.0, -2.0])
        tf.reduce_sum(size(w))
    (finding,) = rec.findings
    assert (finding.kind, finding.line) == ("left-tensorflow", 3)
    assert "line 3 of losses.py" in finding.message and "tf.abs(x)" in finding.fix


def test_a_mistake_in_a_loop_is_one_finding_for_all_its_sources(shell):
    rec = shell.tape("""
        a, b = tf.Variable(1.0), tf.Variable(2.0)
        for step in range(30):
            with tf.GradientTape() as tape:
                y = tf.round(a * b)
            tape.gradient(y, [a, b])
    """)
    (finding,) = rec.findings
    assert "d y / d a is None" in finding.message and "goes for `b`" in finding.message
    for scene in shell.view["scenes"]:
        assert [row["findings"] for row in scene["content"]["rows"]] == [[0], [0]]


def test_the_round_in_which_training_blew_up_is_found(shell):
    rec = shell.tape("""
        w = tf.Variable(3.0)
        for step in range(200):
            with tf.GradientTape() as tape:
                loss = tf.sqrt(w)
            g = tape.gradient(loss, w)
            w.assign_sub(0.125)
    """)
    assert rec.findings[0].kind == "singular-point" and "step 25" in rec.findings[0].message
    assert "step 25 of 200" in shell.scene["title"]


def test_the_graph_marks_the_cut_and_greys_what_was_never_seen(shell):
    shell.tape("""
        w = tf.Variable(2.0)
        early = w * w
        with tf.GradientTape() as tape:
            y = 3 * early
        g = tape.gradient(y, w)
    """)
    picture = shell.scene["pictures"][0]
    assert [node["role"] for node in picture["nodes"]][1:] == ["unrecorded", "unrecorded"]
    assert "cut" in [arrow["style"] for arrow in picture["arrows"] if arrow["ends"] == [0, 1]]


def test_the_graph_marks_where_a_nan_was_born(shell):
    shell.tape("x = tf.Variable([0.0, 1.0])\nlogs = tf.math.log(x)\ny = tf.where(x > 0, logs, x)")
    marked = [node["title"] for node in shell.scene["pictures"][0]["nodes"] if node["mark"]]
    assert marked == ["logs = tf.math.log(x)"]


def verdicts(shell):
    return [row["check"][0] for row in shell.scene["content"]["rows"]]


def test_check_agrees_and_samples_large_sources(shell):
    rec = shell.tape(
        "w = tf.Variable(tf.random.normal([20, 20], seed=1))\ny = tf.reduce_mean(tf.tanh(w @ w))",
        "--check",
    )
    assert verdicts(shell) == ["agrees"] and rec.findings == []
    assert "on 12 of 400 elements" in str(rec)


def test_check_covers_weights_jacobians_and_second_derivatives(shell):
    shell.tape(
        """
        x = tf.Variable([[0.5, -1.0], [2.0, 0.3]])
        with tf.GradientTape() as outer:
            with tf.GradientTape(persistent=True) as tape:
                y = tf.nn.softmax(x * x)
            g = tape.gradient(y, x, tf.constant([[1.0, -2.0], [0.0, 3.0]]))
        tape.jacobian(y, x), tape.batch_jacobian(y, x), outer.gradient(g, x)
        """,
        "--check",
    )
    rows = [scene["content"]["rows"][0] for scene in shell.view["scenes"]]
    assert [row["check"][0] for row in rows] == ["agrees"] * 4


def test_check_does_not_cry_wolf_at_kinks(shell):
    rec = shell.tape("x = tf.Variable([0.0, 1.0])\ny = tf.reduce_sum(tf.nn.relu(x))", "--check")
    assert rec.findings == [] and "1 at a kink left out" in str(rec)


def test_check_names_the_wrong_rule_of_two(shell):
    rec = shell.tape(
        """
        @tf.custom_gradient
        def right(x):
            return x * x, lambda up: up * 2 * x
        @tf.custom_gradient
        def wrong(x):
            return x ** 3, lambda up: up * 2 * x * x
        w = tf.Variable(1.5)
        y = right(wrong(w))
        """,
        "--check",
    )
    assert kinds(rec) == [("custom-gradient-wrong", "note")]
    assert rec.findings[0].line == 7 and verdicts(shell) == ["differs"]


def test_check_follows_an_assignment_and_a_stop_gradient(shell):
    rec = shell.tape("w = tf.Variable(2.0)\ny = w * tf.stop_gradient(w)", "--check")
    assert kinds(rec) == [("stop-gradient", "note")]
    assert "gives 2 where finite differences give 4" in str(rec)
    rec = shell.tape(
        "w, s = tf.Variable(2.0), tf.Variable(1.0)\ns.assign_add(3 * w)\ny = s + w",
        "--check --wrt w",
    )
    assert "gives 1 where finite differences give 4" in str(rec)


def test_check_says_that_it_cannot_follow_numpy(shell):
    rec = shell.tape("w = tf.Variable(2.0)\ny = w * np.sin(w)", "--check")
    assert verdicts(shell) == ["unchecked"] and "cannot check" in str(rec)


def test_a_rule_that_ignores_upstream_is_a_problem_in_a_bare_cell(shell):
    body = (
        "f = tf.custom_gradient(lambda x: (x * x, lambda up: 2 * x))\ny = 5 * f(tf.Variable(2.0))"
    )
    assert kinds(shell.tape(body, "--check")) == [("custom-gradient-wrong", "problem")]


def test_whole_numbers_in_a_bare_cell(shell):
    assert kinds(shell.tape("x = tf.Variable(3)\ny = x * x")) == [("integer-dtype", "note")]
    asked = shell.tape("x = tf.Variable(3)\ny = x * x", "--wrt x")
    assert kinds(asked) == [("integer-dtype", "problem")]
    counter = "n, x = tf.Variable(0), tf.Variable(3.0)\ny = x * tf.cast(n + 1, tf.float32)"
    assert kinds(shell.tape(counter)) == [("integer-dtype", "note")]


def test_check_names_the_rule_behind_a_wrong_jacobian(shell):
    body = """
        f = tf.custom_gradient(lambda x: (x * x, lambda up: up * x))
        w = tf.Variable([1.0, 2.0])
        with tf.GradientTape() as tape:
            y = f(w)
        tape.jacobian(y, w)
    """
    assert kinds(shell.tape(body, "--check")) == [("custom-gradient-wrong", "note")]


def test_output_gradients_that_swell_the_gradient_raise(shell):
    rec = shell.tape("""
        x = tf.Variable([1.0, 2.0])
        with tf.GradientTape() as tape:
            y = x * x
        tape.gradient(y, x, output_gradients=tf.constant([[1.0], [0.0]]))
    """)
    assert isinstance(shell.result.error_in_exec, tf.errors.InvalidArgumentError)
    assert kinds(rec) == [("output-gradients-shape", "problem")]


def test_a_vanished_gradient_is_not_called_flat(shell):
    (note,) = shell.tape(
        "y = tf.Variable(1.0)\nfor _ in range(99):\n    y = tf.sigmoid(y)"
    ).findings
    assert note.severity == "note" and "vanished" in note.message


def test_check_copes_with_float16_and_steep_slopes(shell):
    shell.tape("x = tf.Variable([0.1, 3.0], dtype=tf.float16)\ny = tf.tanh(x) ** 3", "--check")
    assert verdicts(shell) == ["agrees"]
    shell.tape("x = tf.Variable(1e-6)\ny = tf.math.log(x)", "--check")
    assert verdicts(shell) == ["agrees"]
