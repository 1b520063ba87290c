"""What looking adds to the peak memory of a process that trains on real TensorFlow.

    python benchmarks/memory.py [NAME ...]

Each case runs in two fresh processes, once plainly and once recorded, with the text form and the
inspector's JSON made. A process that passes CAP is ended, so that the machine does not swap.
"""

import contextlib
import os
import resource
import subprocess
import sys
import textwrap
import time
from collections.abc import Callable

import psutil

CAP = 6 * 2**30
TARGET = 800  # MiB
ENVIRONMENT = os.environ | {"TF_CPP_MIN_LOG_LEVEL": "3"}
IMPORTS = "import keras, numpy as np, tensorflow as tf\nfrom keras import layers\n"
DENSE = """
hidden = [layers.Dense(units, "relu") for units in {units}]
model = keras.Sequential([keras.Input((784,)), *hidden, layers.Dense(10)])
x = np.random.normal(size=({rows}, 784)).astype("float32")
y = x[:, :10]
"""
TABLE = """
table = layers.Embedding({words}, 64)
pooled = [table, layers.GlobalAveragePooling1D(), layers.Dense(1)]
model = keras.Sequential([keras.Input((8,), dtype="int32"), *pooled])
x, y = np.random.randint(0, {words}, (320, 8)), np.random.normal(size=(320, 1)).astype("float32")
"""
STEP = """
model.compile("{optimizer}", "mse")
def step(x, y):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((model(x) - y) ** 2)
    gradients = tape.gradient(loss, model.trainable_variables)
    model.optimizer.apply_gradients(zip(gradients, model.trainable_variables))
    return loss
compiled_step = tf.function(step)
"""
FIT = "history = model.fit(x, y, verbose=0)\n"
LOOP = "for i in range(0, len(x), 32):\n    loss = {}(x[i : i + 32], y[i : i + 32])\n"
TRAININGS = {"fit": FIT, "compiled": LOOP.format("compiled_step"), "eager": LOOP.format("step")}
SMALL = DENSE.format(units=[512, 256], rows=128) + STEP.format(optimizer="adam")
LARGE = {
    "table": TABLE.format(words=200_000),  # 48 MiB
    "large-table": TABLE.format(words=500_000),  # 122 MiB
    "wide": DENSE.format(units=[3072, 3072], rows=320),  # 45 MiB
}

# The cells to run, given whether they are recorded.
Cells = Callable[[bool], list[str]]


def in_blocks(code: str, count: int = 1) -> Cells:
    shown = "str(rec), rec._repr_mimebundle_()\n"
    block = f"with tapelab.record() as rec:\n{textwrap.indent(code, '    ')}{shown}"
    return lambda recorded: ["import tapelab\n" + block * count if recorded else code * count]


def in_cells(codes: list[str]) -> Cells:
    taped = ["%load_ext tapelab", *(f"%%tape\n{code}" for code in codes)]
    return lambda recorded: taped if recorded else codes


CASES: dict[str, tuple[str, Cells]] = {
    "one-block": (SMALL, in_blocks(FIT * 20)),
    "twenty-blocks": (SMALL, in_blocks(FIT, 20)),
    "twenty-cells": (SMALL, in_cells([f"{FIT}# {number}" for number in range(20)])),
    "one-cell-twenty-times": (SMALL, in_cells([FIT] * 20)),
    "table-cell-five-times": (LARGE["table"] + STEP.format(optimizer="adam"), in_cells([FIT] * 5)),
} | {
    f"{name}-{way}-{optimizer}": (model + STEP.format(optimizer=optimizer), in_blocks(training))
    for name, model in LARGE.items()
    for way, training in TRAININGS.items()
    for optimizer in ("adam", "sgd")
}


def shell_that_runs(**names: object) -> Callable[[str], None]:
    """A function that runs a cell in this process, and makes its outputs as a notebook would."""
    from IPython.core.interactiveshell import InteractiveShell
    from IPython.utils.capture import capture_output

    shell = InteractiveShell.instance()
    shell.display_formatter.active_types = shell.display_formatter.format_types
    shell.push(names)

    def run(cell: str) -> None:
        with capture_output() as output:
            shell.run_cell(cell, store_history=True).raise_error()
        if "A bug in tapelab" in output.stderr:
            sys.exit(output.stderr)

    return run


def peak_here() -> int:
    """In MiB."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak >> (20 if sys.platform == "darwin" else 10)


def run_here(name: str, recorded: bool) -> None:
    """Print this process's peak, after the case has run in it."""
    run, (setup, cells) = shell_that_runs(), CASES[name]
    for cell in [IMPORTS + setup, *cells(recorded)]:
        run(cell)
    print(peak_here())


def peak_of(name: str, way: str) -> int:
    command = [sys.executable, __file__, way, name]
    child = psutil.Popen(command, env=ENVIRONMENT, stdout=subprocess.PIPE)
    while child.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            if child.memory_info().rss > CAP:
                child.kill()
        time.sleep(0.1)
    if child.returncode:
        sys.exit(f"{name} failed, or passed {CAP >> 30} GiB.")
    return int(child.stdout.read())


if __name__ == "__main__":
    if sys.argv[1:2] in (["--plain"], ["--recorded"]):
        run_here(sys.argv[2], sys.argv[1] == "--recorded")
    else:
        for name in sys.argv[1:] or CASES:
            plain, recorded = peak_of(name, "--plain"), peak_of(name, "--recorded")
            verdict = "" if recorded - plain <= TARGET else f", over the target of {TARGET}"
            print(f"{name}: {plain} MiB plainly, {recorded - plain} more{verdict}", flush=True)
