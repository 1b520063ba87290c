"""The live inspector, in JupyterLab."""

import re
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from support.lab import Lab, Server

SQUARES = "%%tape\nx = tf.Variable(3.0)\ny = x * x\nz = y * y"
CUT = """%%tape
w, b = tf.Variable(2.0), tf.Variable([1.0, 2.0])
h = b * 3
loss = tf.reduce_sum(np.log(h) * w)"""
RNN = """%%tape
W, h = tf.Variable(0.9 * tf.eye(8)), tf.ones([1, 8])
dense = tf.keras.layers.Dense(2, "tanh", name="readout")
for t in range(300):
    h = tf.tanh(h @ W)
loss = tf.reduce_sum(dense(h))"""
JACOBIAN = """%%tape --view gradients
x = tf.Variable([[1.0, 2.0], [3.0, np.inf]])
with tf.GradientTape() as tape:
    y = x * x
J = tape.jacobian(y, x)"""
TRAINING = """%%tape
w = tf.Variable(5.0)
for step in range(50):
    with tf.GradientTape() as tape:
        loss = w * w
    w.assign_sub(0.05 * tape.gradient(loss, w))"""


@pytest.fixture
def lab(reused_lab):
    return reused_lab


def node(inspector, title):
    return inspector.locator(f'.tl-node[data-title="{title}"]')


def gradient(inspector, title):
    return node(inspector, title).locator(".tl-gradient .tl-figures")


def test_stepping_by_button_key_slider_and_play(lab):
    lab.run(SQUARES)
    inspector = lab.inspector()
    equation, line = inspector.locator(".tl-equation"), inspector.locator(".tl-code-line.tl-lit")
    inspector.get_by_label("First stage").click()
    expect(gradient(inspector, "x")).to_be_hidden()
    lab.page.keyboard.press("ArrowRight")
    expect(equation).to_contain_text("= 3 * 3")
    inspector.get_by_label("Stage", exact=True).fill("4")
    expect(equation).to_contain_text("∂z/∂y")
    expect(line).to_contain_text("z = y * y")
    expect(gradient(inspector, "x")).to_be_hidden()
    inspector.get_by_label("Next stage").click()
    expect(equation).to_contain_text("= 18 · 3 + 18 · 3= 108")
    expect(line).to_contain_text("y = x * x")
    expect(inspector.locator(".tl-arrow.tl-lit")).to_have_count(2)
    expect(inspector.locator(".tl-terms tbody tr")).to_have_count(2)
    inspector.get_by_label("First stage").click()
    inspector.get_by_label("Play").click()
    expect(inspector.locator(".tl-counter")).to_have_text("6 stages")
    expect(gradient(inspector, "x")).to_be_visible()


def test_details_pan_zoom_and_fit(lab):
    lab.run(SQUARES)
    inspector = lab.inspector()
    y = node(inspector, "y = x * x")
    y.click()
    expect(inspector.locator(".tl-details")).to_contain_text("Mul · line 3")
    start = y.bounding_box()
    inspector.get_by_label("Zoom out").click()
    assert y.bounding_box()["width"] == pytest.approx(start["width"] / 1.25, rel=0.02)
    zoomed = y.bounding_box()
    y.hover()
    lab.page.mouse.down()
    lab.page.mouse.move(zoomed["x"] + zoomed["width"] / 2 + 60, zoomed["y"] + 20, steps=4)
    lab.page.mouse.up()
    assert y.bounding_box()["x"] == pytest.approx(zoomed["x"] + 60, abs=2)
    inspector.get_by_label("Fit").click()
    assert y.bounding_box()["x"] == pytest.approx(start["x"], abs=2)


def test_a_finding_its_row_and_its_paths(lab):
    lab.run(CUT)
    inspector = lab.inspector()
    expect(inspector.locator(".tl-finding")).to_contain_text("line 4 turned h into a numpy array")
    expect(inspector.locator('.tl-arrow[data-style="cut"]')).to_have_text("numpy")
    inspector.get_by_role("tab", name="Graph").press("ArrowRight")
    expect(inspector.locator('.tl-row[data-name="b"] .tl-none')).to_have_text("None")
    expect(inspector.locator(".tl-remarks")).to_contain_text("numpy array")
    inspector.locator('.tl-row[data-name="w"]').click()
    expect(node(inspector, "w")).to_be_visible()
    expect(inspector.locator(".tl-arrow.tl-lit")).to_have_count(2)
    expect(node(inspector, "b")).to_have_class(re.compile("tl-aside"))


def ask_what_if(inspector):
    node(inspector, "x").click()
    inspector.get_by_label("What if x were").fill("1.5")
    expect(gradient(inspector, "x")).to_have_text("13.5")
    expect(inspector.locator(".tl-tangent")).to_have_count(1)
    node(inspector, "y = x * x").click()
    inspector.get_by_text("Make this the target").click()
    expect(gradient(inspector, "x")).to_have_text("3")
    inspector.get_by_text("Back to the real run").click()
    expect(gradient(inspector, "x")).to_have_text("108")


def test_what_if_and_its_refusal(lab):
    lab.run(SQUARES, "%%tape\nv = tf.Variable(1.0)\nu = v * v if v > 0 else -v")
    ask_what_if(lab.inspector())
    branching = lab.inspector(1)
    node(branching, "v").click()
    branching.get_by_label("What if v were").fill("-1")
    expect(branching.locator(".tl-banner")).to_contain_text("line 3 would go the other way")
    expect(gradient(branching, "v")).to_have_text("2")


def test_the_widget_serves_where_the_extension_is_absent(page, tmp_path):
    server = Server(tmp_path, disabled=["tapelab"])
    try:
        lab = Lab(page, server)
        lab.run(SQUARES)
        ask_what_if(lab.inspector())
        assert not page.evaluate("jupyterapp.isPluginActivated('tapelab:renderer')")
    finally:
        server.stop()


def test_the_extension_spares_the_kernel_its_widgets(lab):
    lab.run("pass")
    lab.wait_until_idle()
    check = "import sys; assert 'ipywidgets' not in sys.modules"
    statuses = lab.page.evaluate(
        """async (cells) => {
            const { kernel } = jupyterapp.shell.currentWidget.sessionContext.session;
            const run = (code) => kernel.requestExecute({ code }).done;
            const replies = await Promise.all(cells.map(run));
            return replies.map((reply) => reply.content.status);
        }""",
        [SQUARES, check],
    )
    assert statuses == ["ok", "ok"]


def test_loops_and_layers_fold_and_open(lab):
    lab.run(RNN)
    inspector = lab.inspector()
    expect(inspector.locator(".tl-plot:visible")).to_contain_text("Norm of the gradient at h")
    folded = inspector.locator(".tl-node").count()
    inspector.locator(".tl-frame text", has_text="×300").click()
    expect(inspector.locator(".tl-trail")).to_contain_text("for t in range(300)")
    assert folded < inspector.locator(".tl-node").count() <= 60
    inspector.get_by_role("button", name="Whole graph").click()
    node(inspector, "dense(h)").press("Enter")
    expect(inspector.locator(".tl-node", has_text="Tanh")).to_be_visible()


def test_a_jacobian_has_labels_blocks_and_numbers_on_hover(lab):
    lab.run(JACOBIAN)
    matrix = lab.inspector().get_by_label("matrix of ∂y/∂x")
    expect(matrix).to_contain_text("y[1,0]")
    expect(matrix.locator(".tl-block")).to_have_count(2)
    expect(matrix.locator(".tl-not-finite")).to_have_count(4)
    matrix.locator("rect").nth(5).hover()
    expect(lab.inspector().locator(".tl-tip")).to_have_text("∂y[0,1]/∂x[0,1]: 4")


def test_a_training_loop_has_curves_and_a_picker(lab):
    lab.run(TRAINING)
    inspector = lab.inspector()
    expect(inspector.locator(".tl-loop .tl-plot")).to_have_count(2)
    inspector.get_by_label("Tape and call").select_option(index=0)
    expect(gradient(inspector, "w")).to_have_text("10")


def test_downloads(lab, tmp_path):
    lab.run(SQUARES.replace("z =", "损失 ="))
    saved = {}
    for form in ("SVG", "PNG", "DOT", "HTML"):
        with lab.page.expect_download() as download:
            lab.inspector().get_by_label("Download").select_option(form)
        saved[form] = tmp_path / download.value.suggested_filename
        download.value.save_as(saved[form])
    assert "损失 = y * y" in "".join(ElementTree.parse(saved["SVG"]).getroot().itertext())
    assert saved["PNG"].read_bytes().startswith(b"\x89PNG")
    assert saved["DOT"].read_text(encoding="utf-8").startswith("digraph")
    lab.page.context.set_offline(True)
    lab.page.goto(saved["HTML"].as_uri())
    lab.inspector().get_by_label("Previous stage").click()
    expect(lab.inspector().locator(".tl-equation")).to_contain_text("∂损失/∂x")
