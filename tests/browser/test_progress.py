"""A long cell's curves and alerts in JupyterLab. The cell goes on until the test makes a file."""

from playwright.sync_api import expect

from support.axe import violations
from support.lab import SETUP

FIT = """%%tape --experiments 0
import os
class Steering(tf.keras.callbacks.Callback):
    def on_epoch_end(self, epoch, logs):
        if os.path.exists("{name}-spoil"):
            self.model.layers[0].bias.assign([np.nan])
        self.model.stop_training = os.path.exists("{name}-stop")
x = np.linspace(0, 1, 64, dtype="float32")[:, None]
model = tf.keras.Sequential([tf.keras.layers.Dense(1)])
model.compile("sgd", "mse")
print("before")
history = model.fit(x, 2 * x, epochs=10**6, verbose=0, callbacks=[Steering()])
print("after")"""
CELL = "jupyterapp.shell.currentWidget.content.widgets[1].model"


def start(lab, name):
    lab.open(lab.server.write(f"{name}.ipynb", SETUP, FIT.format(name=name)))
    lab.page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
    progress = lab.page.get_by_role("region", name="Training so far")
    expect(progress.get_by_role("img", name="loss, by step")).to_be_visible()
    return progress


def outputs(lab):
    return lab.page.evaluate(f"{CELL}.toJSON().outputs.map((one) => one.text ?? one.output_type)")


def test_curves_grow_a_nan_shows_and_nothing_is_left(reused_lab):
    lab = reused_lab
    progress = start(lab, "whole")
    title = progress.locator(".tl-plot-title")
    expect(title).not_to_have_text(title.text_content())
    expect(progress.locator(".tl-finding")).to_have_count(0)
    (lab.server.root / "whole-spoil").touch()
    expect(progress.locator(".tl-finding")).to_contain_text("The loss became NaN at step")
    assert outputs(lab) == ["before\n"]
    for theme in ("Dark", "Light"):
        lab.theme(theme)
        assert violations(progress) == []
    (lab.server.root / "whole-stop").touch()
    expect(lab.page.get_by_role("tab", name="Training")).to_be_visible()
    expect(progress).to_have_count(0)
    assert outputs(lab) == ["before\nafter\n", "display_data"]


def test_they_go_with_a_kernel_that_is_shut_down(reused_lab):
    progress = start(reused_lab, "killed")
    reused_lab.server.end_sessions()
    expect(progress).to_have_count(0)
