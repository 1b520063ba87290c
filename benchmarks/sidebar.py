"""What the sidebar costs: cells timed in a real kernel, with and without the extension.

    python benchmarks/sidebar.py [ROUNDS]

A cell is timed from its request until the kernel is idle, so the time includes every
update, which this script receives as the panel would. Rounds are interleaved and the
best is kept, so the ratios hold on a noisy machine.
"""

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
CELLS = {
    "2-16-1, 1,000 steps, assign_sub": BY_HAND,
    "2-16-1, 1,000 steps, Keras and SGD": WITH_KERAS,
    "1,000 new variables, one gradient": MANY,
    "an unrelated cell after those": "pass",
}


def seconds(kernel: Any, code: str) -> float:
    start = time.perf_counter()
    reply = kernel.execute_interactive(code, output_hook=lambda message: None)["content"]
    if reply["status"] != "ok":
        sys.exit(f"{reply['ename']}: {reply['evalue']}")
    return time.perf_counter() - start


def main(rounds: int) -> None:
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    with run_kernel(env=environment) as plain, run_kernel(env=environment) as loaded:
        seconds(plain, DATA)
        seconds(loaded, f"%load_ext tapelab{DATA}")
        print(f"{'':36}{'without':>10}{'with':>10}{'ratio':>8}")
        for name, code in CELLS.items():
            times = [(seconds(plain, code), seconds(loaded, code)) for _ in range(rounds)]
            before, after = map(min, zip(*times, strict=True))
            print(f"{name:36}{before * 1e3:7.1f} ms{after * 1e3:7.1f} ms{after / before:7.2f}×")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 25)
