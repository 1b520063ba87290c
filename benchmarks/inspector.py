"""What %%tape costs: a cell's latency, a training loop's slowdown, and growth with length.

    python benchmarks/inspector.py

The comparison with torchviz needs the `bench` extra and a system `dot`.
"""

import importlib.util
import os
import shutil
import statistics
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from jupyter_client.manager import run_kernel

from tapelab.jupyter.sidebar.channel import TARGET

LOAD = "%load_ext tapelab\n"
SETUP = """from tapelab import tf
import time
x, t = tf.random.normal([32, 2]), tf.random.normal([32, 1])
w1, b1, w2, b2 = params = [tf.Variable(tf.random.normal(s)) for s in ([2, 16], [16], [16, 1], [1])]
"""
NETWORK = """with tf.GradientTape() as tape:
    h = tf.tanh(x @ w1 + b1)
    loss = tf.reduce_mean((h @ w2 + b2 - t) ** 2)
grads = tape.gradient(loss, params)
"""
TORCHVIZ = """import torch, torchviz
x, t = torch.randn(32, 2), torch.randn(32, 1)
p = [torch.randn(*s, requires_grad=True) for s in ([2, 16], [16], [16, 1], [1])]
def draw():
    loss = ((torch.tanh(x @ p[0] + p[1]) @ p[2] + p[3] - t) ** 2).mean()
    return torchviz.make_dot(loss).pipe(format="svg")
"""
RNN = """W, h = tf.Variable(0.3 * tf.random.normal([16, 16])), tf.zeros([1, 16])
xs = tf.random.normal([300, 1, 16])
for step in range(300):
    h = tf.tanh(h @ W + xs[step])
loss = tf.reduce_sum(h)
"""


def training(steps: int) -> str:
    """A loop that times itself, which leaves the final drawing out."""
    body = NETWORK + "for v, g in zip(params, grads):\n    v.assign_sub(0.01 * g)\n"
    indented = "".join(f"    {line}\n" for line in body.splitlines())
    return (
        f"began = time.perf_counter()\nfor step in range({steps}):\n{indented}"
        "took = time.perf_counter() - began"
    )


def chain(ops: int) -> str:
    return f"""v = tf.Variable(0.5)
with tf.GradientTape() as tape:
    y = v
    for _ in range({ops // 2}):
        y = y * 0.5 + v
g = tape.gradient(y, v)
"""


def seconds(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def to_picture(client: Any, cell: str) -> float:
    """From sending a cell to a kernel until its last output has arrived."""
    times = [time.perf_counter()]

    def on_message(message: dict[str, Any]) -> None:
        if message["msg_type"] == "display_data":
            times.append(time.perf_counter())

    reply = client.execute_interactive(cell, output_hook=on_message)
    assert reply["content"]["status"] == "ok", reply["content"]
    return times[-1] - times[0]


def greet_as_lab_extension(client: Any) -> None:
    (comm,) = client.comm_info(TARGET, reply=True)["content"]["comms"]
    client.shell_channel.send(client.session.msg("comm_msg", {"comm_id": comm, "data": {}}))


def latency() -> None:
    """torchviz is timed in this process, so it alone is spared a kernel's round trip."""
    with run_kernel() as lab, run_kernel() as other:
        for client in (lab, other):
            to_picture(client, LOAD + SETUP)
        greet_as_lab_extension(lab)
        as_a_widget = partial(to_picture, other, "%%tape\n" + NETWORK)
        rounds = {
            "%%tape, two-layer network": partial(to_picture, lab, "%%tape\n" + NETWORK),
            "the same as a widget": as_a_widget,
            "the widget, until the kernel is idle": partial(seconds, as_a_widget),
        }
        if importlib.util.find_spec("torchviz") and shutil.which("dot"):
            names: dict[str, Callable[[], object]] = {}
            exec(TORCHVIZ, names)
            rounds["torchviz to SVG"] = partial(seconds, names["draw"])
        rounds["%%tape, 300-step RNN"] = partial(to_picture, lab, "%%tape\n" + RNN)
        times = [[timed() for timed in rounds.values()] for _ in range(41)][1:]
    for name, column in zip(rounds, zip(*times, strict=True), strict=True):
        print(f"{name:<42}{statistics.median(column) * 1e3:>9.1f} ms")


def in_process() -> None:
    shell = InteractiveShell.instance()

    def run(cell: str) -> None:
        with capture_output():
            shell.run_cell(cell, cell_id="one cell").raise_error()

    def loop_time(prefix: str) -> float:
        run(prefix + training(1000))
        return float(shell.user_ns["took"])

    def peak(cell: str) -> float:
        tracemalloc.start()
        run(cell)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most / 2**20

    run(SETUP)
    rounds = []
    for _ in range(7):
        run("%unload_ext tapelab")
        unloaded = loop_time("")
        run(LOAD)
        rounds.append((unloaded, loop_time(""), loop_time("%%tape\n")))
    unloaded, plain, taped = map(min, zip(*rounds, strict=True))
    print(
        f"1,000 training steps under %%tape: {taped * 1e3:.0f} ms, {taped / plain:.2f} x a plain "
        f"cell, {taped / unloaded:.2f} x with the extension not loaded"
    )
    for steps in (1_000, 10_000):
        cell = "%%tape\n" + training(steps)
        print(f"{steps:,} training steps under %%tape: peak {peak(cell):.1f} MiB")
    for ops in (10_000, 100_000):
        cells = {"plain": chain(ops), "%%tape, drawing included": "%%tape\n" + chain(ops)}
        times = [[seconds(partial(run, cell)) for cell in cells.values()] for _ in range(5)]
        for (label, cell), column in zip(cells.items(), zip(*times, strict=True), strict=True):
            print(f"{ops:,} ops, {label}: {min(column):.2f} s, peak {peak(cell):.0f} MiB")


if __name__ == "__main__":
    latency()
    in_process()
