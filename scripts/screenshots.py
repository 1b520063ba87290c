"""Take the pictures in docs/images/ from a real JupyterLab."""

import sys
import tempfile
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).parent.parent
sys.path.insert(0, str(ROOT / "tests"))

from support.lab import Lab, Server, launch_chromium  # noqa: E402

IMAGES = ROOT / "docs" / "images"
SQUARES = "%%tape\nx = tf.Variable(3.0)\ny = x * x\nz = y * y"
NEURON = """%%tape
w = tf.Variable([0.5, -1.0])
b = tf.Variable(0.25)
h = tf.tanh(w * 2 + b)
loss = tf.reduce_sum(h)"""
DEEP = """%%tape --view flow
tf.keras.utils.set_random_seed(0)
Dense, x = tf.keras.layers.Dense, tf.random.normal([32, 4])
model = tf.keras.Sequential([*[Dense(8, "sigmoid") for _ in range(10)], Dense(1)])
optimizer = tf.keras.optimizers.SGD(0.02)
for step in range(4):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(model(x) - x[:, :1]))
    optimizer.apply_gradients(zip(tape.gradient(loss, model.weights), model.weights))"""
KERAS = """import keras, tensorflow as tf
keras.utils.set_random_seed(0)
x = np.random.normal(size=(64, 4)).astype("float32") * 40
y = (x[:, :1] > 0).astype("float32")
model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1, "sigmoid")])"""
FIT = """%%tape --view gradients
def focal_loss(y_true, y_pred):
    miss = tf.where(y_true > 0.5, 1 - y_pred, y_pred)
    return miss ** 0.5 * keras.ops.binary_crossentropy(y_true, y_pred)

model.compile("adam", loss=focal_loss)
history = model.fit(x, y, epochs=3, verbose=0)"""
PIXELS = """tf.keras.utils.set_random_seed(0)
x = np.random.uniform(0, 255, size=(640, 8)).astype("float32")
y = (x[:, 0] + x[:, 1] > x[:, 2] + x[:, 3]).astype("int32")
model = tf.keras.Sequential([
    tf.keras.layers.Input((8,)),
    tf.keras.layers.Dense(16, activation="tanh"),
    tf.keras.layers.Dense(2, activation="softmax"),
])
model.compile(tf.keras.optimizers.SGD(0.1), "sparse_categorical_crossentropy")"""
FIT_PIXELS = "%%tape\nhistory = model.fit(x, y, epochs=8, validation_split=0.2, verbose=0)"
MODEL = """tf.keras.utils.set_random_seed(0)
x = np.random.normal(size=(640, 8)).astype("float32")
y = (x[:, 0] * x[:, 1] + x[:, 2] > 0).astype("int32")
Dense = tf.keras.layers.Dense
model = tf.keras.Sequential([Dense(32, "relu"), Dense(32, "relu"), Dense(2, "softmax")])"""
TOO_FAST = """%%tape
model.compile(tf.keras.optimizers.Adam(1.0), "sparse_categorical_crossentropy")
history = model.fit(x, y, epochs=8, validation_split=0.2, verbose=0)"""


def take_a_training(lab: Lab) -> None:
    lab.run(MODEL, TOO_FAST, name="training.ipynb")
    lab.command("application:toggle-left-area")
    experiments = lab.inspector().locator(".tl-experiments").first
    experiments.screenshot(path=IMAGES / "experiments.png")
    lab.page.mouse.move(0, 0)
    top, end = lab.page.locator(".jp-CodeCell").nth(2).bounding_box(), experiments.bounding_box()
    clip = top | {"height": end["y"] + end["height"] - top["y"]}
    lab.page.screenshot(path=IMAGES / "training.png", clip=clip)
    lab.inspector().get_by_role("tab", name="Graph").click()
    lab.inspector().locator(".tl-panel:not([hidden])").screenshot(path=IMAGES / "layers.png")


def take_a_fix(lab: Lab) -> None:
    lab.run(PIXELS, FIT_PIXELS, name="fix.ipynb")
    lab.command("application:toggle-left-area")
    finding = lab.inspector().locator(".tl-finding").first
    finding.get_by_role("button", name="Try").click()
    finding.locator(".tl-curves").first.wait_for(timeout=240_000)
    lab.page.mouse.move(0, 0)
    finding.screenshot(path=IMAGES / "fix.png")


def take(lab: Lab) -> None:
    page = lab.page
    lab.run(SQUARES, name="first tape.ipynb")
    lab.command("application:toggle-left-area")
    page.evaluate("jupyterapp.shell.activateById('tapelab-sidebar')")
    expect(page.locator('#tapelab-sidebar [data-name="x"]')).to_contain_text("108")
    lab.inspector().get_by_label("Previous stage").click()
    page.mouse.move(0, 0)
    page.screenshot(path=IMAGES / "tapelab.png")
    lab.inspector().get_by_role("tab", name="Persistence").click()
    lab.inspector().screenshot(path=IMAGES / "persistence.png")

    page.set_viewport_size({"width": 1080, "height": 1400})
    lab.run(NEURON)
    lab.command("application:toggle-left-area")
    lab.inspector().get_by_label("Stage", exact=True).fill("10")
    page.evaluate("document.activeElement.blur()")
    lab.inspector().screenshot(path=IMAGES / "step.png")

    lab.run(DEEP, name="deep.ipynb")
    lab.command("application:toggle-left-area")
    lab.inspector().screenshot(path=IMAGES / "flow.png")

    take_a_training(lab)
    take_a_fix(lab)

    lab.run(KERAS, FIT, name="keras.ipynb")
    lab.command("application:toggle-left-area")
    lab.inspector().wait_for(timeout=120_000)
    page.locator(".jp-CodeCell").nth(2).screenshot(path=IMAGES / "keras.png")


if __name__ == "__main__":
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as home, sync_playwright() as playwright:
        server = Server(Path(home))
        try:
            size = {"width": 1420, "height": 690}
            browser = launch_chromium(playwright)
            take(Lab(browser.new_page(viewport=size, device_scale_factor=1.5), server))
        finally:
            server.stop()
