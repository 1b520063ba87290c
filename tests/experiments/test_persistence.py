"""The Persistence tab: its answers and its bytes are those of real tapes."""

import tracemalloc

import numpy as np
import pytest

from tapelab import tf

MIB = 2**20
BLOCK = "x = tf.Variable(3.0)\nwith tf.GradientTape({}) as tape:\n    y = x * x\n    z = y * y\n"


def answers(column):
    return [call["error"].split(":")[0] or call["results"][0][1] for call in column["calls"]]


@pytest.mark.parametrize("persistent", [False, True])
def test_both_columns_come_from_one_run(shell, persistent):
    shell.tape(BLOCK.format(persistent) + "tape.gradient(z, x)\ntape.gradient(y, x)")
    (tape,) = shell.view["tapes"]
    plain, lasting = tape["columns"]
    assert tape["persistent"] is persistent
    assert (answers(plain), answers(lasting)) == (["108", "RuntimeError"], ["108", "6"])
    assert not any(call["imagined"] for call in plain["calls"])


@pytest.mark.parametrize(("calls", "imagined"), [(0, [True, True]), (1, [False, True])])
def test_missing_calls_are_added_and_marked(shell, calls, imagined):
    shell.tape(BLOCK.format("") + "tape.gradient(z, x)" * calls)
    plain, lasting = shell.view["tapes"][0]["columns"]
    assert [call["imagined"] for call in plain["calls"]] == imagined
    assert (answers(plain), answers(lasting)) == (["108", "RuntimeError"], ["108", "108"])


def test_a_persistent_tape_would_have_gone_on_recording(shell):
    shell.tape(BLOCK.format("") + "    tape.gradient(y, x)\n    w = z * x\n    tape.gradient(w, x)")
    plain, lasting = shell.view["tapes"][0]["columns"]
    assert (answers(plain), answers(lasting)) == (["6", "RuntimeError"], ["6", "405"])


def test_reset_and_stop_recording_are_replayed(shell):
    shell.tape("""
        x = tf.Variable(3.0)
        with tf.GradientTape() as tape:
            forgotten = x * x
            tape.reset()
            with tape.stop_recording():
                hidden = x * x
            y = forgotten + hidden + 2 * x
        tape.gradient(y, x)
    """)
    assert answers(shell.view["tapes"][0]["columns"][1]) == ["2", "2"]


def test_a_call_in_an_unrecorded_cell_is_accounted_for(shell):
    shell.tape(BLOCK.format(""))
    shell.run("tape.gradient(z, x)")
    shell.tape("tape.gradient(y, x)")
    assert answers(shell.view["tapes"][0]["columns"][0]) == ["6", "RuntimeError"]


STEPS = ["tf.nn.relu(-y)", "-y", "tf.sin(y) * y", "tf.tanh(y[::-1] + 1)"]


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("persistent", [False, True])
def test_bytes_are_those_that_a_real_tape_holds(shell, step, persistent):
    shell.tape(f"""
        x = tf.Variable(np.ones({MIB // 4}, "float32"))
        with tf.GradientTape() as tape:
            y = x + 0
            for _ in range(6):
                y = {step}
            loss = tf.reduce_sum(y)
        tape.gradient(loss, x)
    """)
    column = shell.view["tapes"][0]["columns"][persistent]
    shown = [column["forward"][-1], column["calls"][0]["bytes"], column["afterDel"]]
    shell.run("%unload_ext tapelab")  # or the sidebar would hold on to the last gradient

    x, function = tf.Variable(np.ones(MIB // 4, "float32")), eval(f"lambda y: {step}", {"tf": tf})
    tracemalloc.start()
    try:
        with tf.GradientTape(persistent) as tape:
            y = x + 0
            for _ in range(6):
                y = function(y)
            loss = tf.reduce_sum(y)
        del y
        measured = [tracemalloc.get_traced_memory()[0]]
        tape.gradient(loss, x)
        measured.append(tracemalloc.get_traced_memory()[0])
        del tape
        measured.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    np.testing.assert_allclose(shown, measured, atol=0.1 * MIB)
    assert (shown[0] >= 6 * MIB) == (step != "-y")
