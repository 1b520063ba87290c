"""Deleted things leave the list, and the list keeps nothing alive."""

import gc
import weakref

import pytest

from tapelab.backends.registry import backends
from tapelab.engine.state import thread

provenance_of = backends.numpy.provenance_of

KEPT = """
x = tf.Variable(tf.ones(1000))
with tf.GradientTape(persistent=True) as tape:
    y = tf.exp(x)
g = tape.gradient(y, x)
"""
both_ways = pytest.mark.parametrize("magic", ["", "%%tape --save rec"])


@both_ways
@pytest.mark.parametrize("deletion", ["del x", "x = 1", "%reset -f"])
def test_a_deleted_variable_goes_though_a_tape_or_an_output_holds_it(picture, magic, deletion):
    assert "x" in picture.run(magic + KEPT, "x")
    assert picture.run(deletion) == {}


@both_ways
def test_a_variable_deleted_in_its_own_cell_is_never_listed(picture, magic):
    assert picture.run(magic + KEPT + "del x") == {}


@both_ways
def test_running_a_cell_again_leaves_one_row(picture, magic):
    assert list(picture.run(magic + KEPT, magic + KEPT)) == ["x"]
    assert len(picture.summary.rows) == len(picture.summary.tapes) == 1


@pytest.mark.parametrize(
    "holder",
    [
        "f = (lambda w: lambda: w * w)(tf.Variable(2.0, name='w'))",
        "class F:\n    _w = tf.Variable(2.0, name='w')\nf = lambda: F._w**2",
    ],
)
def test_a_variable_with_no_path_is_listed_while_something_leads_to_it(picture, holder):
    assert list(picture.run(holder, "with tf.GradientTape() as tape:\n    f()")) == ["(w)"]
    assert picture.run("f = F = None") == {}


def test_a_functions_variable_and_tape_show_while_it_runs(picture, shell):
    seen = []
    shell.names["look"] = lambda: seen.append(picture.look(mid_cell=True).summary)
    picture.run("""
        def train():
            w = tf.Variable(1.0)
            with tf.GradientTape() as tape:
                y = w * w
                look()
                with tape.stop_recording():
                    look()
            look()
            tape.gradient(y, w)
            look()
        train()
    """)
    assert [s.tapes[0]["state"] for s in seen] == ["recording", "paused", "ready", "used up"]
    assert [row["name"] for row in seen[0].rows.values()] == ["(unnamed variable)"]
    assert (picture.rows, picture.tapes) == ({}, {})


@both_ways
def test_del_tape_is_seen_to_free_its_bytes(picture, magic):
    picture.run(magic + KEPT)
    held = {"name": "tape", "state": "ready", "persistent": True, "bytes": 4000}
    assert picture.tapes == {"tape": held}
    picture.run("with tape:\n    z = tf.exp(y)")
    assert picture.tapes["tape"]["bytes"] == 8000
    picture.run("del tape")
    assert picture.tapes == {}


def test_a_tape_that_an_output_keeps_alive_says_where(picture):
    picture.run(KEPT)
    picture.shell.names["Out"][7] = picture.shell.names.pop("tape")
    assert list(picture.look().tapes) == ["Out[7]"]


def test_a_named_cell_tape_is_live(picture):
    picture.run("%%tape mine\nx = tf.Variable(3.0)\ny = x * x")
    assert picture.tapes["mine"]["state"] == "ready"


def test_nothing_is_kept_alive_even_without_the_collector(picture, shell):
    picture.run(KEPT)
    x, g = shell.names["x"], shell.names["g"]
    references = [*map(weakref.ref, (x, shell.names["tape"], x._value, g._value))]
    del x, g
    gc.disable()
    try:
        picture.run("del x, y, g, tape")
        assert [reference() for reference in references] == [None] * 4
    finally:
        gc.enable()


def test_reloading_forgets_nothing(picture):
    row = picture.run(KEPT, "%reload_ext tapelab")["x"]
    assert row["gradient"]["text"] == "all 2.72"
    assert len(thread.state.observers) == 1


def test_tapes_from_before_the_extension_are_found(picture):
    assert picture.run("%unload_ext tapelab", KEPT, "%load_ext tapelab")["x"]["how"] == "trainable"
    assert picture.tapes["tape"]["bytes"] == 4000


def test_watching_goes_on_after_a_call_that_never_reported_its_end(picture, shell):
    picture.run(KEPT)
    shell.run("""
from tapelab.engine.autodiff.call import Call
from tapelab.engine.state import thread
thread.state.observers[0].call_started(Call(tape, "gradient", [y], [x], {}))""")
    assert picture.run("w = tf.Variable(1.0)\nwith tape:\n    z = w * w")["w"]["how"] == "trainable"
    assert provenance_of(shell.names["z"]) is not None


def test_stamps_give_the_line_and_the_roots(picture, shell):
    picture.run(
        "a = tf.Variable(1.0)\nb = tf.constant(2.0)", "read = a.read_value()\ny = a * b + 1"
    )
    a, b, read, y = (shell.names[name] for name in ("a", "b", "read", "y"))
    assert provenance_of(y).roots == {
        a._id: provenance_of(a).call_stack,
        b._id: provenance_of(b).call_stack,
    }
    lines = [
        list(code.co_positions())[offset // 2][0]
        for x in (read, y)
        for code, offset in provenance_of(x).call_stack
    ]
    assert lines == [1, 2]
    assert provenance_of(read).call_stack != provenance_of(a).call_stack


@pytest.mark.parametrize(
    "expression",
    ["x + x", "-x", "x / 2", "x @ x", "tf.tanh(x)", "tf.add(x, x)", "tf.reduce_sum(x)"],
)
def test_a_stamp_points_into_the_helper_and_not_at_its_caller(picture, shell, expression):
    picture.run(f"def helper(x):\n    return {expression}\ny = helper(tf.ones([2, 2]))")
    ((code, _),) = provenance_of(shell.names["y"]).call_stack
    assert code.co_name == "helper"
