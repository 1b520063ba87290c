"""The Training tab, in a saved page and in JupyterLab."""

import numpy as np
import pytest
from playwright.sync_api import expect

from support.axe import violations
from tapelab.render.pages import offline_page
from tapelab.render.view_json.loops import loop_json
from tapelab.trace.training.history import History, StepFigures

BAD_BATCH = """
tf.keras.utils.set_random_seed(0)
x = np.random.default_rng(0).normal(size=(400, 4)).astype("float32")
y = x.sum(1, keepdims=True)
y[200] = 9999
model = tf.keras.Sequential([tf.keras.layers.Dense(8, "relu"), tf.keras.layers.Dense(1)])
model.compile(tf.keras.optimizers.Adam(0.01), "mse")
model.fit(x, y, batch_size=8, epochs=3, shuffle=False, validation_split=0.2, verbose=0)"""


def opened(page, tmp_path, view):
    (tmp_path / "run.html").write_text(offline_page(view), encoding="utf-8")
    page.goto((tmp_path / "run.html").as_uri())
    return page.locator(".tl-inspector")


def point_at(page, element):
    box = element.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


@pytest.mark.parametrize("is_dark", [False, True])
def test_a_saved_run_opens_on_its_findings_step_and_any_examined_one_can_be_picked(
    shell, page, tmp_path, is_dark
):
    shell.tape(BAD_BATCH, "--examine 999")
    inspector = opened(page, tmp_path, shell.view | {"opening": {"isDark": is_dark}})
    expect(inspector.locator(".tl-curve-name > :first-child")).to_have_text(
        ["loss", "gradient norm", "learning rate"]
    )
    expect(inspector.get_by_text("step 26: bad-batch")).to_be_visible()
    chosen, picker = (
        inspector.get_by_role("radio", checked=True),
        inspector.locator("option:checked"),
    )
    expect(chosen).to_have_accessible_name("step 26 (epoch 1, batch 26)")
    assert violations(inspector) == []

    chosen.press("ArrowLeft")
    expect(picker.first).to_contain_text("step 25 of 120 (epoch 1, batch 25)")
    expect(inspector.locator(".tl-flow-tab")).to_contain_text("The bars show step 25")
    point_at(page, inspector.locator(".tl-examined-ring[data-step='120']").first)
    expect(inspector.locator(".tl-tip")).to_contain_text("step 120 (epoch 3, batch 40): loss")
    page.mouse.down(), page.mouse.up()
    expect(picker.first).to_contain_text("step 120 of 120")

    inspector.get_by_role("tab", name="Gradients").click()
    expect(inspector.locator(".tl-unseen-in-brief")).to_contain_text("Step 999 was asked for")
    inspector.get_by_role("button", name="Why it was not seen").click()
    expect(inspector.locator(".tl-unseen")).to_be_focused()
    expect(inspector.locator(".tl-unseen")).to_contain_text("The training ended with step 120.")


def test_a_spike_among_100_000_steps_can_be_clicked_and_asked_for(shell, page, tmp_path):
    losses, history = np.random.default_rng(0).uniform(1, 2, 100_000), History()
    losses[[20_000, 61_006]], losses[90_000:] = (9, 6), np.nan
    for step, loss in enumerate(losses.tolist()):
        history.add(StepFigures(step, loss=loss))
    shell.tape("x = tf.Variable(1.0)\ny = x * x", "--view training")
    loop = loop_json(history, "a long run") | {"examined": []}
    inspector = opened(page, tmp_path, shell.view | {"loops": [loop]})
    expect(inspector.locator(".tl-not-finite-stretch")).to_have_text("NaN")
    expect(inspector.locator(".tl-loop")).to_contain_text("first at step 90,001")
    expect(inspector.get_by_role("img", name="loss, by step")).to_be_visible()
    area = inspector.locator(".tl-plot-cover").first
    box = area.bounding_box()
    area.click(position={"x": 0.61 * box["width"], "y": 0.35 * box["height"]})
    expect(inspector.get_by_label("Examine on the next run")).to_have_value("61007")
    inspector.get_by_role("button", name="Copy the option").click()
    expect(inspector.locator(".tl-request")).to_contain_text("--examine 61007 to the %%tape line")


def test_the_flow_comes_first_if_it_was_asked_for(shell, page, tmp_path):
    shell.tape(BAD_BATCH, "--view flow")
    inspector = opened(page, tmp_path, shell.view)
    flow, curves = (inspector.locator(part).bounding_box() for part in (".tl-flow", ".tl-loop"))
    assert flow["y"] < curves["y"]


def test_a_step_is_written_into_the_cell_and_examined_on_the_next_run(reused_lab):
    lab = reused_lab
    lab.run(f"%%tape --examine 5  # a fit{BAD_BATCH}")
    inspector = lab.inspector()
    top, curves = (inspector.locator(part).bounding_box() for part in (".tl-finding", ".tl-loop"))
    notebook = lab.page.locator(".jp-Notebook:visible").bounding_box()
    assert curves["y"] + curves["height"] - top["y"] < notebook["height"]
    field = inspector.get_by_label("Examine on the next run")
    field.fill("0")
    field.press("Enter")
    expect(inspector.locator(".tl-request .tl-refused")).to_contain_text("type a step such as 120")
    field.fill("2:7")
    field.press("Enter")
    expect(lab.page.locator(".cm-line", has_text="%%tape")).to_have_text(
        "%%tape --examine 2:7  # a fit"
    )
    lab.run_all()
    expect(inspector.get_by_role("radio", checked=True)).to_have_accessible_name(
        "step 47 (epoch 2, batch 7)"
    )
