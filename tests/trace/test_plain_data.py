"""A Trace holds nothing of an engine, so looking keeps nothing of the user's alive."""

import gc
import weakref

import pytest

from support.plain_data import engine_objects_in

CELLS = {
    "bare": "w = tf.Variable([1.0, 2.0])\ny = tf.reduce_sum(w[:1] * w) + float(w[0])",
    "a tape": """
        w = tf.Variable([1.0, 2.0])
        with tf.GradientTape() as tape:
            y = tf.custom_gradient(lambda x: (x * x, lambda g: 2 * g))(w * 2)
        g = tape.gradient(y, [w], tf.ones(2), tf.UnconnectedGradients.ZERO)
        w.assign_sub(g[0])
        del tape""",
    "a slice as the target": "w = tf.Variable([1.0, 2.0])\ny = w[0]",
}


@pytest.mark.parametrize("name", CELLS)
def test_a_trace_holds_no_object_of_the_engines(shell, name):
    assert engine_objects_in(shell.tape(CELLS[name]).results.report.trace) == set()


@pytest.mark.parametrize("name", CELLS)
def test_a_recording_lets_a_deleted_variable_go(shell, name):
    rec = shell.tape(CELLS[name])
    variable = weakref.ref(shell.names["w"])
    shell.run("del w, y")
    gc.collect()
    assert variable() is None and rec.gradients["w"] is not None
