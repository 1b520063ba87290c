"""What tapelab costs on real TensorFlow, as ratios to the same cell run plainly.

    python benchmarks/tensorflow_cells.py [NAME ...]

Each cell runs in a real kernel, and is timed until its last output has arrived. The large
models get a fresh kernel for each run, so that its peak memory is that run's own.
"""

import json
import os
import statistics
import sys
import time
from typing import Any

from jupyter_client.manager import run_kernel

ENVIRONMENT = os.environ | {"TF_CPP_MIN_LOG_LEVEL": "3"}
LOAD = "%load_ext tapelab\n"
IMPORTS = "import keras, numpy as np, tensorflow as tf\nfrom keras import layers\n"
CNN = """
images = np.random.normal(size=(4096, 28, 28, 1)).astype("float32")
labels = np.random.randint(0, 10, 4096)
def cnn():
    return keras.Sequential([
        keras.Input((28, 28, 1)), layers.Conv2D(16, 3, activation="relu"), layers.MaxPooling2D(),
        layers.Conv2D(32, 3, activation="relu"), layers.MaxPooling2D(), layers.Flatten(),
        layers.Dropout(0.5), layers.Dense(10),
    ])
loss_of = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
"""
FIT = """model = cnn()
model.compile("adam", loss_of)
history = model.fit(images, labels, batch_size=32, epochs=4, verbose=0)
"""
# As many epochs as take a minute plainly, on this machine.
LONG_FIT = FIT.replace("epochs=4", "epochs={epochs}")
TINY_FIT = """x = np.random.normal(size=(3200, 2)).astype("float32")
model = keras.Sequential([keras.Input((2,)), layers.Dense(16, "tanh"), layers.Dense(1)])
model.compile("adam", "mse")
history = model.fit(x, x[:, :1] * x[:, 1:], epochs=100, verbose=0)
"""
EAGER = """model = keras.Sequential([layers.Flatten(), layers.Dense(32, "relu"), layers.Dense(10)])
optimizer = keras.optimizers.Adam()
for step in range(300):
    batch = slice(step * 8, step * 8 + 32)
    with tf.GradientTape() as tape:
        loss = loss_of(labels[batch], model(images[batch]))
    gradients = tape.gradient(loss, model.trainable_variables)
    optimizer.apply_gradients(zip(gradients, model.trainable_variables))
"""
BY_HAND = """x, t = tf.random.normal([32, 2]), tf.random.normal([32, 1])
shapes = [2, 16], [16], [16, 1], [1]
w1, b1, w2, b2 = weights = [tf.Variable(tf.random.normal(shape)) for shape in shapes]
for step in range(1000):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((tf.tanh(x @ w1 + b1) @ w2 + b2 - t) ** 2)
    for weight, gradient in zip(weights, tape.gradient(loss, weights)):
        weight.assign_sub(0.01 * gradient)
"""
RESNET = """model = keras.applications.ResNet50(weights=None)
x, y = tf.random.normal([2, 224, 224, 3]), tf.constant([1, 2])
"""
TRANSFORMER = """tokens = keras.Input((128,), dtype="int32")
h = layers.Embedding(5000, 256)(tokens)
for _ in range(4):
    h = layers.LayerNormalization()(h + layers.MultiHeadAttention(4, 64)(h, h))
    h = layers.LayerNormalization()(h + layers.Dense(256)(layers.Dense(1024, "gelu")(h)))
scores = layers.Dense(10, "softmax")(layers.GlobalAveragePooling1D()(h))
model = keras.Model(tokens, scores)
x, y = tf.random.uniform([8, 128], 0, 5000, tf.int32), tf.range(8)
"""
ONE_STEP = """with tf.GradientTape() as tape:
    loss = tf.reduce_mean(keras.losses.sparse_categorical_crossentropy(y, model(x, training=True)))
gradients = tape.gradient(loss, model.trainable_variables)
"""
ONE_COMPILED_STEP = """model.compile("sgd", "sparse_categorical_crossentropy")
loss = model.train_on_batch(x, y)
"""
PEAK = "import resource; print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"
LOOPS = {"fit": FIT, "tiny-fit": TINY_FIT, "eager": EAGER, "by-hand": BY_HAND}
STEPS = {
    "resnet": (RESNET, ONE_STEP),
    "resnet-compiled": (RESNET, ONE_COMPILED_STEP),
    "transformer": (TRANSFORMER, ONE_STEP),
}
ROUNDS = 5  # after one to warm up. Neighbours are compared, as a shared machine drifts
LONG_SECONDS, LONG_ROUNDS = 60, 3


def run(kernel: Any, code: str) -> tuple[float, list[dict[str, Any]]]:
    outputs: list[dict[str, Any]] = []
    start = time.perf_counter()
    reply = kernel.execute_interactive(code, output_hook=outputs.append)["content"]
    if reply["status"] != "ok":
        sys.exit(f"{reply['ename']}: {reply['evalue']}")
    shown = [m["content"] for m in outputs if m["msg_type"] in ("stream", "display_data")]
    if any("A bug in tapelab" in content.get("text", "") for content in shown):
        sys.exit(str(shown))
    return time.perf_counter() - start, shown


def in_turn(kernel: Any, plain: str, *others: str) -> list[float]:
    """All in one kernel, since two processes can differ by a tenth."""
    run(kernel, "%unload_ext tapelab")
    without = run(kernel, plain)[0]
    run(kernel, LOAD)
    return [without, *(run(kernel, code)[0] for code in others)]


def loop(name: str) -> None:
    code = LOOPS[name]
    with run_kernel(env=ENVIRONMENT) as kernel:
        run(kernel, LOAD + IMPORTS + CNN)
        times = [in_turn(kernel, code, code, "%%tape\n" + code) for _ in range(ROUNDS + 1)][1:]
    without = statistics.median(row[0] for row in times)
    beside, taped = (statistics.median(row[i] / row[0] for row in times) for i in (1, 2))
    print(
        f"{name}: {without:.2f} s plainly; {beside:.2f} x with the extension loaded; "
        f"{taped:.2f} x under %%tape"
    )


def long_fit(name: str) -> None:
    with run_kernel(env=ENVIRONMENT) as kernel:
        run(kernel, LOAD + IMPORTS + CNN + FIT)
        short, longer = (run(kernel, LONG_FIT.format(epochs=n))[0] for n in (1, 9))
        code = LONG_FIT.format(epochs=round(LONG_SECONDS * 8 / (longer - short)))
        times = [in_turn(kernel, code, "%%tape\n" + code) for _ in range(LONG_ROUNDS)]
    without = statistics.median(row[0] for row in times)
    taped = statistics.median(row[1] / row[0] for row in times)
    print(f"{name}: {without:.0f} s plainly; {taped:.2f} x under %%tape")


def step(name: str) -> None:
    model, code = STEPS[name]
    figures = []
    for load, magic in (("", ""), (LOAD, "%%tape\n")):
        with run_kernel(env=ENVIRONMENT) as kernel:
            run(kernel, load + IMPORTS + model)
            seconds, shown = run(kernel, magic + code)
            figures.append((seconds, int(run(kernel, PEAK)[1][0]["text"])))
    (plain, plain_peak), (taped, taped_peak) = figures
    size = len(json.dumps(shown, indent=1, ensure_ascii=False).encode())
    print(
        f"{name}: {plain:.1f} s plainly, {taped - plain:.1f} s more under %%tape; "
        f"{taped_peak / plain_peak:.2f} x the memory; an output of {size / 1e6:.2f} MB"
    )


if __name__ == "__main__":
    measures = dict.fromkeys(LOOPS, loop) | {"long-fit": long_fit} | dict.fromkeys(STEPS, step)
    for name in sys.argv[1:] or measures:
        measures[name](name)
