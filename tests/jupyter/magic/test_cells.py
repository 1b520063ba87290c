"""%%tape on a bare cell, on a cell with its own tapes, and across cells."""

import pytest

from support.shell import plain

SQUARES = "x = tf.Variable(3.0)\ny = x * x\nz = y * y"
RECORD = "x = tf.Variable(3.0)\nwith tf.GradientTape() as tape:\n    y = x * x"


def test_bare_cell_shows_the_gradient_of_its_last_assignment(shell):
    rec = shell.tape(SQUARES)
    assert plain(rec.gradients) == {"x": 108.0}
    assert shell.titles == ["x", "y = x * x", "z = y * y"]
    assert shell.bundle["text/plain"] == str(rec)
    assert "d z / d x = 108" in str(rec)


@pytest.mark.parametrize(
    ("ending", "gradient"),
    [
        ("y", 6.0),
        ("y;", 6.0),
        ("y * 5", 30.0),
        ("w = y\nprint(z * 2)", 6.0),
        ("count = 3", 108.0),
        ("for i in range(2):\n    y = y * 2", 24.0),
    ],
)
def test_default_target(shell, ending, gradient):
    assert plain(shell.tape(f"{SQUARES}\n{ending}").gradients) == {"x": gradient}


def test_target_and_wrt_choose_the_question(shell):
    assert plain(shell.tape(SQUARES, "--target y").gradients) == {"x": 6.0}
    assert plain(shell.tape(SQUARES, "--wrt y, x").gradients) == {"y": 18.0, "x": 108.0}


def test_target_and_wrt_work_with_own_tapes(shell):
    body = f"{RECORD}\n    z = y * y\ng = tape.gradient(z, x)"
    assert plain(shell.tape(body, "--wrt y").gradients) == {"y": 18.0}
    assert plain(shell.tape(body, "--target y").gradients) == {"x": 6.0}


def test_watch_takes_tensors_from_earlier_cells(shell):
    shell.run("c = tf.constant(2.0)\nparams = {'k': tf.constant(5.0)}")
    rec = shell.tape("y = c * c * params['k']", "--watch c params['k']")
    assert plain(rec.gradients) == {"c": 20.0, "params['k']": 4.0}


def test_with_nothing_watched_it_draws_and_says_how(shell):
    rec = shell.tape("c = tf.constant(2.0)\ny = c * c")
    assert rec.gradients == {}
    assert shell.titles == ["c", "y = c * c"]
    assert "--watch" in shell.scene["hint"]


def test_a_cell_with_no_tensors_is_fine(shell):
    assert shell.tape("print('hello')").gradients == {}
    assert shell.printed == "hello\n"


def test_named_tape_is_not_used_up_by_the_inspector(shell):
    shell.tape(SQUARES, "t")
    assert shell.run("float(t.gradient(z, x))").result == 108.0
    assert isinstance(shell.run("t.gradient(z, x)").error_in_exec, RuntimeError)


def test_persistent_named_tape_can_watch_and_be_asked_in_the_cell(shell):
    body = "c = tf.constant(2.0)\nt.watch(c)\ny = c ** 3\ndy = t.gradient(y, c)"
    assert plain(shell.tape(body, "t --persistent").gradients) == {"c": 12.0}
    assert shell.run("float(t.gradient(dy, c))").result == 12.0


def test_own_tapes_give_a_scene_per_call(shell):
    rec = shell.tape("""
        def slope(f, x):
            with tf.GradientTape() as tape:
                y = f(x)
            return tape.gradient(y, x)
        x = tf.Variable(3.0)
        a = slope(tf.square, x)
        b = slope(tf.negative, x)
    """)
    assert len(shell.view["scenes"]) == 2
    assert plain(rec.gradients) == {"x": -1.0}
    assert "= 6" in str(rec) and "= -1" in str(rec)


def test_recording_in_one_cell_and_asking_in_the_next(shell):
    assert shell.tape(RECORD).gradients == {}
    assert "not been asked" in shell.scene["hint"]
    del shell.names["rec"]
    rec = shell.tape("g = tape.gradient(y, x)")
    assert plain(rec.gradients) == {"x": 6.0}
    assert shell.titles == ["x", "y = x * x"]
    assert rec.findings == []


def test_second_call_in_a_later_cell_points_back(shell):
    shell.tape(f"{RECORD}\ng = tape.gradient(y, x)")
    (finding,) = shell.tape("again = tape.gradient(y, x)").findings
    assert (finding.kind, finding.line) == ("tape-used-twice", 2)
    assert "line 5 of cell [2]" in finding.message


def test_asking_a_plain_cells_tape_gives_gradients_and_a_hint(shell):
    shell.run(RECORD)
    rec = shell.tape("g = tape.gradient(y, x)")
    assert plain(rec.gradients) == {"x": 6.0}
    assert "without `%%tape`" in shell.scene["hint"]
    assert rec.findings == []


def test_tapes_of_the_library_do_not_count(shell):
    rec = shell.tape("x = tf.Variable(3.0)\ny = tf.recompute_grad(tf.square)(x * 1)")
    assert plain(rec.gradients) == {"x": 6.0}


def test_names_reach_into_models(shell):
    rec = shell.tape("""
        model = tf.keras.Sequential([tf.keras.layers.Dense(1)])
        loss = tf.reduce_sum(model(tf.ones([1, 2])))
        for v in model.variables:
            pass
    """)
    assert list(rec.gradients) == ["model.layers[0].kernel", "model.layers[0].bias"]


def test_a_graph_mode_cell_is_drawn(shell):
    rec = shell.tape("""
        with tf.Graph().as_default(), tf.compat.v1.Session() as sess:
            x = tf.compat.v1.placeholder(tf.float32, [])
            y = x * x
            z = y * y
            slopes = tf.gradients(z, x)
            sess.run(slopes, {x: 3.0})
    """)
    assert plain(rec.gradients) == {"x": 108.0}
    assert shell.titles == ["x", "y = x * x", "z = y * y"]


def test_a_tensorflow_1_script_over_several_cells(shell):
    shell.run("import tapelab.tf.compat.v1 as tf\ntf.disable_eager_execution()")
    try:
        assert shell.tape("a = tf.constant(2.0)\nu = a * a\ny = u * a").gradients == {}
        shell.tape("(partial,) = tf.gradients(y, a, stop_gradients=[u])")
        rec = shell.tape("print(tf.Session().run(partial))", "--check")
        assert plain(rec.gradients) == {"a": 4.0} and rec.findings == []
        assert shell.titles == ["a", "u = a * a", "y = u * a"]
    finally:
        shell.run("tf.enable_eager_execution()\ntf.reset_default_graph()")


def test_a_tangent_does_not_take_the_name_of_its_value(shell):
    shell.tape("""
        x = tf.Variable(3.0)
        with tf.autodiff.ForwardAccumulator(x, tf.constant(1.0)) as acc:
            y = tf.sin(x)
        slope = acc.jvp(y)
    """)
    assert shell.titles == ["x", "tf.constant(1.0)", "y = tf.sin(x)", "slope = tangent"]
