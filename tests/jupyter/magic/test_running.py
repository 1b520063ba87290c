"""Looking changes nothing: a cell behaves the same with and without %%tape."""

import gc
import weakref

import numpy as np
import pytest

from support.bare_cells import EXITING, RECOMPUTED
from support.shell import plain
from tapelab.engine.state import thread
from tapelab.render.view import View

SQUARE = "x = tf.Variable(3.0)\ny = x * x"


def test_body_runs_once_and_leaves_the_same_names(shell):
    before = set(shell.names)
    shell.run(f"%%tape\nprint('ran')\n{SQUARE}")
    assert shell.printed == "ran\n"
    assert {name for name in set(shell.names) - before if name[0] != "_"} == {"x", "y"}


def test_last_expression_displays(shell):
    assert shell.run(f"%%tape\n{SQUARE}\ny + 1").result.numpy() == 10
    assert shell.run(f"%%tape\n{SQUARE}\ny + 1;").result is None


def test_magics_shell_lines_and_await(shell):
    rec = shell.tape(
        f"import asyncio\nout = %sx echo hi\n%time k = 2\nawait asyncio.sleep(0)\n{SQUARE}"
    )
    assert shell.names["out"] == ["hi"] and shell.names["k"] == 2
    assert plain(rec.gradients) == {"x": 6.0}
    assert [3, "out = %sx echo hi"] in [list(line) for line in shell.view["files"][0]["lines"]]


@pytest.mark.parametrize("top", ["%%tape --save rec\n%%time", "%%time\n%%tape --save rec"])
def test_time_above_or_below(shell, top):
    shell.run(f"{top}\nx = tf.Variable(3.0)\ny = tf.round(x)")
    assert "Wall time" in shell.printed
    assert shell.names["rec"].findings[0].line == 4
    assert shell.titles == ["x", "y = tf.round(x)"]


@pytest.mark.parametrize(
    ("cell", "line"),
    [
        ("\n\n%%tape --save rec\nx = tf.Variable(3.0)\n\ny = tf.round(x)", 6),
        ("# Exercise 1\n%%tape --save rec  # try it\nx = tf.Variable(3.0)\ny = tf.round(x)", 4),
        ("  %%tape —save rec \n  x = tf.Variable(3.0)\n  y = tf.round(x)\n", 3),
        ("%%tape --save=rec\r\nx = tf.Variable(3.0)\r\ny = tf.round(x)\r\n", 3),
    ],
)
def test_lines_are_the_editors_however_it_is_typed(shell, cell, line):
    shell.run(cell)
    assert shell.names["rec"].findings[0].line == line


@pytest.mark.parametrize(
    "above",
    ["a = 1", "# Exercise 1\nimport math\n", "%load_ext tapelab", "if True:\n "],
)
def test_below_code_it_says_that_it_must_come_first(shell, above):
    indent = " " * above.endswith(" ")
    shell.run(f"{above}\n{indent}%%tape --check\n{indent}x = tf.Variable(3.0)")
    assert "%%tape must come first in its cell" in shell.complained
    assert "x" not in shell.names


def test_error_shows_once_with_what_was_recorded(shell):
    rec = shell.tape(f"{SQUARE}\n1 / 0\nz = y * y")
    assert isinstance(shell.result.error_in_exec, ZeroDivisionError)
    assert shell.printed.count("ZeroDivisionError: division by zero") == 1
    assert "----> 4 1 / 0" in shell.printed
    assert "get_ipython" not in shell.printed and "magic.py" not in shell.printed
    assert plain(rec.gradients) == {"x": 6.0}
    shell.run("%%tape --check\n1 / 0")
    assert "%%tape --check" in shell.printed and "get_ipython" not in shell.printed


def test_a_refusal_ends_at_the_users_line_and_other_errors_are_untouched(shell):
    shell.tape("def f(x):\n    return x + tf.ones(3)\ny = f(tf.ones(2))")
    assert "----> 3     return x + tf.ones(3)" in shell.printed and "engine" not in shell.printed
    assert isinstance(shell.result.error_in_exec, shell.names["tf"].errors.InvalidArgumentError)
    shell.run("import json\njson.loads('{')")
    assert "decoder.py" in shell.printed and shell.printed.count("JSONDecodeError: ") == 1


def test_interrupt_leaves_no_tape_open(shell):
    observers = thread.state.observers
    shell.tape(f"tape = tf.GradientTape().__enter__()\n{SQUARE}\nraise KeyboardInterrupt")
    assert isinstance(shell.result.error_in_exec, KeyboardInterrupt)
    assert shell.titles == ["x", "y = x * x"]
    assert (thread.state.recorders, thread.state.observers) == ((), observers)


def test_syntax_error_starts_nothing(shell):
    assert isinstance(shell.run("%%tape\nx = = 1").error_before_exec, SyntaxError)
    assert shell.shown == [] and thread.state.recorders == ()


def test_a_cell_inside_the_cell_does_not_end_it(shell):
    rec = shell.tape("x = tf.Variable(3.0)\nget_ipython().run_cell('k = 2.0')\ny = k * x")
    assert plain(rec.gradients) == {"x": 2.0}


def test_a_widgets_message_during_await_does_not_end_the_cell(shell):
    rec = shell.tape("""
        import asyncio
        x = tf.Variable(3.0)
        asyncio.get_running_loop().call_soon(get_ipython().events.trigger, "post_execute")
        await asyncio.sleep(0.01)
        y = x * x
    """)
    assert plain(rec.gradients) == {"x": 6.0}


def test_run_cell_magic(shell):
    assert shell.ipython.run_cell_magic("tape", "--save rec", f"{SQUARE}\ny * 2").numpy() == 18
    assert plain(shell.names["rec"].gradients) == {"x": 12.0}
    with pytest.raises(ZeroDivisionError):
        shell.ipython.run_cell_magic("tape", "", "1 / 0")
    assert thread.state.recorders == ()


def test_the_inspector_hides_and_undoes_what_a_users_rule_does(shell):
    body = """
        tf.random.set_seed(0)
        np.random.seed(0)
        calls = tf.Variable(0.0, trainable=False)
        @tf.custom_gradient
        def f(x):
            def rule(upstream):
                print("noisy")
                calls.assign(calls + tf.random.uniform([]) + np.random.rand())
                return 7 * upstream
            return x * x, rule
        x = tf.Variable(3.0)
        y = f(x)
    """
    rec = shell.tape(body)
    assert plain(rec.gradients) == {"x": 7.0}
    assert shell.printed == "" and shell.names["calls"].numpy() == 0
    draw = "(float(tf.random.uniform([])), np.random.rand())"
    after_inspector = shell.run(draw).result
    assert after_inspector == shell.run(f"tf.random.set_seed(0)\nnp.random.seed(0)\n{draw}").result


def test_a_users_rule_that_ran_is_not_called_again(shell):
    shell.tape(
        """
        seen = []
        @tf.custom_gradient
        def f(x):
            return x * x, lambda upstream: seen.append(1) or 2 * x * upstream
        x = tf.Variable([3.0, 4.0])
        with tf.GradientTape() as tape:
            y = f(x)
        g = tape.gradient(y, x)
        """,
        "--check",
    )
    assert shell.names["seen"] == [1]


def test_a_rule_that_raises_for_the_inspector_becomes_a_finding(shell):
    rec = shell.tape("y = tf.custom_gradient(lambda x: (x * x, lambda g: 1 / 0))(tf.Variable(3.0))")
    assert shell.result.success
    assert rec.findings[0].kind == "custom-gradient-wrong"
    assert "ZeroDivisionError" in rec.findings[0].message


def test_recording_keeps_no_tape_alive(shell):
    shell.tape("x = tf.Variable(3.0)\nwith tf.GradientTape(True) as t:\n    y = x * x")
    outer, inner = weakref.ref(shell.names["t"]), weakref.ref(shell.names["t"]._tape)
    gc.disable()
    try:
        shell.run("del t")
        assert outer() is None and inner() is None
    finally:
        gc.enable()


def test_changing_an_array_afterwards_changes_nothing(shell):
    rec = shell.tape("a = np.ones(2, 'float32')\nx = tf.Variable([1.0, 2.0])\ny = x * a\na[:] = 9")
    np.testing.assert_array_equal(rec.gradients["x"], [1, 1])


def test_a_fault_in_the_inspector_costs_no_results(shell, monkeypatch):
    monkeypatch.setattr(View, "__init__", lambda *arguments: 1 / 0)
    assert shell.run(f"%%tape\n{SQUARE}\ny").result.numpy() == 9
    assert shell.complained.count("\n") == 1 and "results are intact" in shell.complained
    assert thread.state.recorders == ()


def test_reload_and_unload(shell):
    shell.run("%reload_ext tapelab")
    shell.tape(SQUARE)
    assert len(shell.shown) == 1
    shell.run("%unload_ext tapelab")
    assert not shell.run(f"%%tape\n{SQUARE}").success
    assert thread.state.observers == ()


def test_the_body_of_recompute_grad_runs_once_in_a_bare_cell(shell):
    rec = shell.tape(RECOMPUTED, "--check")
    assert plain(rec.gradients) == {"w": 9.0, "x": 12.0} and shell.names["runs"] == [1]


def test_a_rule_that_exits_for_the_inspector_becomes_a_finding(shell):
    (finding,) = shell.tape(EXITING).findings
    assert shell.result.success and "SystemExit" in finding.message
