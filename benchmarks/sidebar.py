"""What the sidebar costs: cells timed in a real kernel, with the panel open, closed and absent.

    python benchmarks/sidebar.py [ROUNDS] [--engine numpy|tensorflow]

A cell is timed from its request until the kernel is idle, so the time includes every
update, which this script receives as the panel would. All run in one kernel, since two
processes can differ by a tenth. Rounds are interleaved and the best is kept.
"""

import argparse
import os
import sys
import time
from typing import Any

from jupyter_client.manager import run_kernel

DATA = """
from tapelab import tf
x = tf.random.normal([32, 2])
t = x[:, :1] * x[:, 1:]
"""
BY_HAND = """
w1, b1 = tf.Variable(tf.random.normal([2, 16])), tf.Variable(tf.zeros(16))
w2, b2 = tf.Variable(tf.random.normal([16, 1])), tf.Variable(tf.zeros(1))
weights = [w1, b1, w2, b2]
for step in range(1000):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((tf.tanh(x @ w1 + b1) @ w2 + b2 - t) ** 2)
    for weight, gradient in zip(weights, tape.gradient(loss, weights)):
        weight.assign_sub(0.05 * gradient)
"""
WITH_KERAS = """
model = tf.keras.Sequential([tf.keras.layers.Dense(16, "tanh"), tf.keras.layers.Dense(1)])
optimizer = tf.keras.optimizers.SGD(0.05)
for step in range(1000):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((model(x) - t) ** 2)
    gradients = tape.gradient(loss, model.trainable_variables)
    optimizer.apply_gradients(zip(gradients, model.trainable_variables))
"""
MANY = """
many = [tf.Variable(tf.ones(8)) for _ in range(1000)]
with tf.GradientTape() as tape:
    loss = tf.add_n([tf.reduce_sum(v * v) for v in many])
gradients = tape.gradient(loss, many)
"""
MODEL = """
import numpy as np
xs = np.random.normal(size=(4096, 32)).astype("float32")
ys = xs[:, :1] * xs[:, 1:2]
layers = [tf.keras.layers.Dense(64, "relu") for _ in range(9)]
deep = tf.keras.Sequential([*layers, tf.keras.layers.Dense(1)])
deep.compile("adam", "mse")
"""
FIT = "history = deep.fit(xs, ys, epochs=2, verbose=0)"
ON_TENSORFLOW = f"""
import tensorflow as tf
{MODEL}
{FIT}
step, batch = tf.function(deep.train_step), (tf.constant(xs[:32]), tf.constant(ys[:32]))
"""
COMPILED_CELLS = {
    "TensorFlow: ten layers, 1,280 steps of fit": FIT.replace("epochs=2", "epochs=10"),
    "TensorFlow: ten layers, 256 steps of fit": FIT,
    "TensorFlow: 256 calls of a tf.function": "for _ in range(256): step(batch)",
    "TensorFlow: 256 of train_on_batch": "for _ in range(256): deep.train_on_batch(*batch)",
}
CELLS = {
    "2-16-1, 1,000 steps, assign_sub": BY_HAND,
    "2-16-1, 1,000 steps, Keras and SGD": WITH_KERAS,
    "ten layers, 256 steps of fit": FIT,
    "1,000 new variables, one gradient": MANY,
    "an unrelated cell after those": "pass",
}
BEFORE = {"pass": MANY}  # unloading empties the panel
ENGINES = {"numpy": (DATA + MODEL, CELLS), "tensorflow": (ON_TENSORFLOW, COMPILED_CELLS)}


def seconds(kernel: Any, code: str) -> float:
    start = time.perf_counter()
    reply = kernel.execute_interactive(code, output_hook=lambda message: None)["content"]
    if reply["status"] != "ok":
        sys.exit(f"{reply['ename']}: {reply['evalue']}")
    return time.perf_counter() - start


def show_panel(kernel: Any, is_open: bool) -> None:
    (comm,) = kernel.comm_info("tapelab.watch", reply=True)["content"]["comms"]
    message = kernel.session.msg("comm_msg", {"comm_id": comm, "data": {"showing": is_open}})
    kernel.shell_channel.send(message)
    seconds(kernel, "pass")


def compare(setup: str, cells: dict[str, str], rounds: int) -> None:
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "TF_CPP_MIN_LOG_LEVEL": "3"}
    with run_kernel(env=environment) as kernel:

        def one_round(code: str) -> list[float]:
            seconds(kernel, "%unload_ext tapelab")
            times = [seconds(kernel, code)]
            seconds(kernel, f"%load_ext tapelab\n{BEFORE.get(code, '')}")
            for is_open in (False, True):
                show_panel(kernel, is_open)
                times.append(seconds(kernel, code))
            return times

        seconds(kernel, f"%load_ext tapelab{setup}")
        for name, code in cells.items():
            times = [one_round(code) for _ in range(rounds)]
            before, closed, shown = map(min, zip(*times, strict=True))
            print(f"{name:44}{before * 1e3:8.1f} ms{closed / before:7.2f}×{shown / before:7.2f}×")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("rounds", nargs="?", type=int, default=15)
    parser.add_argument("--engine", choices=ENGINES, help="only this one")
    given = parser.parse_args()
    print(f"{'':44}{'not loaded':>11}{'closed':>8}{'open':>8}")
    for engine in [given.engine] if given.engine else ENGINES:
        compare(*ENGINES[engine], given.rounds)


if __name__ == "__main__":
    main()
