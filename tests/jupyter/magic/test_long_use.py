"""A day's class: nothing piles up, and the kernel survives what happens to it."""

import gc
import random
import threading
import time
import weakref

import pytest

from support.kernel import Kernel
from tapelab.jupyter import outputs
from tapelab.render.view import MIME_TYPE

CELL = "%%tape\nw = tf.Variable(tf.ones([50, 50]))\nloss = tf.reduce_sum(tf.tanh(w @ w))"
CENSUS = """
import gc, ipywidgets, psutil, threading
from tapelab.engine.state import thread
gc.collect()
everything = gc.get_objects()
print({
    "widgets": sum(isinstance(o, ipywidgets.Widget) for o in everything),
    "classes": sum(isinstance(o, type) and issubclass(o, ipywidgets.Widget) for o in everything),
    "tensors": sum(isinstance(o, tf.Tensor) for o in everything),
    "comms": len(get_ipython().kernel.comm_manager.comms),
    "children": len(psutil.Process().children()),
    "listening": len(thread.state.recorders) + len(thread.state.observers),
})
del everything
"""


@pytest.fixture
def kernel():
    kernel = Kernel()
    kernel.run("%load_ext tapelab\nfrom tapelab import tf")
    yield kernel
    kernel.close()


def test_the_output_is_a_widget_unless_it_is_static(kernel):
    widget = "application/vnd.jupyter.widget-view+json"
    (live,), (static,) = kernel.run(CELL), kernel.run(CELL.replace("%%tape", "%%tape --static"))
    assert set(live["data"]) == {widget, MIME_TYPE, "text/html", "text/plain"}
    assert set(static["data"]) == {MIME_TYPE, "text/html", "text/plain"}
    assert "live" in live["data"][MIME_TYPE] and "live" not in static["data"][MIME_TYPE]


@pytest.mark.slow
def test_running_a_cell_200_times_leaves_nothing_behind(kernel):
    for _ in range(3):
        kernel.run(CELL)
    before = kernel.run(CENSUS)
    for _ in range(200):
        kernel.run(CELL)
    assert "'children': 1" in before[0]["text"]
    assert kernel.run(CENSUS) == before


@pytest.mark.slow
def test_an_interrupt_at_any_moment_leaves_the_kernel_usable(kernel):
    busy = """%%tape
v = tf.Variable(1.0)
for step in range(40):
    with tf.GradientTape() as tape:
        y = tf.reduce_sum([tf.sin(v) for _ in range(20)])
    v.assign_sub(0.001 * tape.gradient(y, v))"""
    (expected,) = kernel.run(CELL)
    began = time.monotonic()
    kernel.run(busy)
    length, moments = time.monotonic() - began, random.Random(0)
    listening = kernel.run(CENSUS)[0]["text"].split("'listening'")[1]
    for _ in range(25):
        interrupt = threading.Timer(moments.uniform(0, length), kernel.manager.interrupt_kernel)
        interrupt.start()
        kernel.run(busy)
        interrupt.join()
        kernel.run("pass")  # it takes an interrupt that came too late
        output, *others = kernel.run(CELL)
        assert not others, (output, others)
        assert output["data"]["text/plain"] == expected["data"]["text/plain"]
    assert kernel.run(CENSUS)[0]["text"].endswith(listening)


def test_the_recordings_of_many_cells_share_a_budget(shell, monkeypatch):
    monkeypatch.setattr(outputs, "MOST_BYTES", 10 * 2**20)
    arrays = []
    for i in range(12):
        shell.run(f"%%tape\ny = tf.Variable({i}.0) * tf.ones([512, 512])", cell_id=f"cell {i}")
        arrays.append(weakref.ref(shell.names["y"]._value))
    shell.run("del y")
    gc.collect()
    alive = [array() is not None for array in arrays]
    assert alive[-1] and sum(alive) <= 10 // 2  # each holds a MiB of y and one of its gradient


def test_a_recording_does_not_see_another_thread(shell):
    rec = shell.tape("""
        import threading
        def elsewhere():
            with tf.GradientTape() as tape:
                other = tf.Variable(5.0) * 2
        x = tf.Variable(3.0)
        worker = threading.Thread(target=elsewhere)
        worker.start(); worker.join()
        y = x * x
    """)
    assert list(rec.gradients) == ["x"] and shell.titles == ["x", "y = x * x"]
