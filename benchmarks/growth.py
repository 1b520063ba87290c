"""How the cost of %%tape grows with ten times the steps, the layers, the batch and the cells.

    python benchmarks/growth.py [numpy|tensorflow] [CASE ...]

Each case runs in two fresh processes, plainly and under %%tape. It prints what looking adds to
the processor time and to the peak memory. The case `endless` is one long `fit` that prints its
own memory as it goes, which must level off.
"""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass, replace

import psutil
from memory import peak_here, shell_that_runs

ENGINES = {"numpy": "from tapelab import tf", "tensorflow": "import tensorflow as tf"}
ENVIRONMENT = os.environ | {"TF_CPP_MIN_LOG_LEVEL": "3", "OPENBLAS_NUM_THREADS": "1"}
STEPS_PER_EPOCH = 50
DATA = """import numpy as np
x = np.random.default_rng(0).normal(size=({rows}, 32)).astype("float32")
y = x[:, :1] * x[:, 1:2]
"""
FIT = """tf.keras.utils.set_random_seed({seed})
hidden = [tf.keras.layers.Dense(64, "relu") for _ in range({layers} - 1)]
model = tf.keras.Sequential([tf.keras.Input((32,)), *hidden, tf.keras.layers.Dense(1)])
model.compile("adam", "mse")
history = model.fit(x, y, batch_size={batch}, epochs={epochs}, verbose=0, callbacks=callbacks)
"""
CALLBACKS = """class Memory(tf.keras.callbacks.Callback):
    def on_epoch_end(self, epoch, logs):
        note_memory(epoch + 1)
callbacks = [Memory()]
"""


@dataclass(frozen=True)
class Case:
    steps: int = 1_000
    layers: int = 3
    batch: int = 32
    cells: int = 1


BASE, FEW_CELLS = Case(), Case(steps=100, cells=3)
CASES = {
    "base": BASE,
    "steps": replace(BASE, steps=10_000),
    "layers": replace(BASE, layers=30),
    "batch": replace(BASE, batch=320),
    "few-cells": FEW_CELLS,
    "cells": replace(FEW_CELLS, cells=30),
    "endless": replace(BASE, steps=100_000),
}
NOTED_STEPS = (1_000, 10_000, 50_000, 100_000)


def run_here(engine: str, case: Case, is_taped: bool) -> None:
    memory: dict[int, int] = {}

    def note_memory(epochs: int) -> None:
        if (steps := epochs * STEPS_PER_EPOCH) in NOTED_STEPS:
            memory[steps] = psutil.Process().memory_info().rss >> 20

    run = shell_that_runs(note_memory=note_memory)
    data = DATA.format(rows=STEPS_PER_EPOCH * case.batch)
    run("%load_ext tapelab\n" * is_taped + f"{ENGINES[engine]}\n{data}{CALLBACKS}")
    began, epochs = time.process_time(), case.steps // STEPS_PER_EPOCH
    for seed in range(case.cells):
        run("%%tape\n" * is_taped + FIT.format(**vars(case), epochs=epochs, seed=seed))
    print(json.dumps([time.process_time() - began, peak_here(), memory]))


def measure(engine: str, name: str) -> None:
    commands = ([sys.executable, __file__, way, engine, name] for way in ("--plain", "--taped"))
    plain, taped = (json.loads(subprocess.check_output(c, env=ENVIRONMENT)) for c in commands)
    print(
        f"{engine}, {CASES[name]}: {plain[0]:.1f} s and {plain[1]} MiB plainly; "
        f"{taped[0] - plain[0]:.1f} s and {taped[1] - plain[1]} MiB more",
        flush=True,
    )
    if name == "endless":
        print(f"  MiB by step: {plain[2]} plainly, {taped[2]} under %%tape", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] in (["--plain"], ["--taped"]):
        run_here(sys.argv[2], CASES[sys.argv[3]], sys.argv[1] == "--taped")
    else:
        for engine in [x for x in sys.argv if x in ENGINES] or ENGINES:
            for name in [x for x in sys.argv if x in CASES] or CASES:
                measure(engine, name)
